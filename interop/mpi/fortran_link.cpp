// Keeps the layer in a Fortran program that is linked with it.
//
// Such a program names none of the C calls, and a linker that works `--as-needed` drops a library
// of which nothing is named. So the layer has the one call that every program makes.
#include "host.hpp"

namespace oriel::mpi {
namespace {

// The binding is out of sight if the program has loaded it with `RTLD_LOCAL`.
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
