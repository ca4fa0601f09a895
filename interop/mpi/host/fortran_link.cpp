// Keeps the layer in a Fortran program that is linked with it.
//
// Such a program references none of the C functions, and a linker with `--as-needed` drops a
// library that nothing references. So the layer defines the Fortran `MPI_Finalize`, which every
// program calls.
#include "interop/mpi/host/host.hpp"

namespace oriel::mpi {
namespace {

// The host's Fortran binding cannot be found if the program has loaded it with `RTLD_LOCAL`.
void finalize_from_fortran(const char* name, MPI_Fint* error) noexcept {
  if (void* binding = next_definition(name))
    return reinterpret_cast<void (*)(MPI_Fint*)>(binding)(error);
  const int code = PMPI_Finalize();
  if (error != nullptr) *error = code;
}

}  // namespace
}  // namespace oriel::mpi

// NOLINTBEGIN(readability-identifier-naming): the names are the Fortran compiler's
extern "C" void mpi_finalize_(MPI_Fint* error) {
  oriel::mpi::finalize_from_fortran(__func__, error);
}
extern "C" void mpi_finalize_f08_(MPI_Fint* error) {
  oriel::mpi::finalize_from_fortran(__func__, error);
}
// NOLINTEND(readability-identifier-naming)
