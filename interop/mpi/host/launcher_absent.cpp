// In place of `launcher_pmix.cpp`, in a build without PMIx.
#include "interop/mpi/host/launcher.hpp"

namespace oriel::mpi {

std::unique_ptr<LauncherStore> LauncherStore::announce() { return nullptr; }

}  // namespace oriel::mpi
