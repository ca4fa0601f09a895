// Joins Oriel's job in `MPI_Init`, and leaves it in `MPI_Finalize`.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "fabric.hpp"

namespace oriel::mpi {
namespace {

// The program's own MPI comes first among the libraries, so it answers. Its handles may be of
// another type than ours, and this call takes none.
void check_right_host() {
#ifdef OPEN_MPI
  constexpr bool is_for_open_mpi = true;
#else
  constexpr bool is_for_open_mpi = false;
#endif
  static std::array<char, 1 << 16> version;
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  const std::string_view words(version.data());
  if (words.starts_with("Open MPI") == is_for_open_mpi) return;
  std::fprintf(stderr, "oriel: %s is for %s, but this program uses '%.*s'; give it %s\n",
               is_for_open_mpi ? "liboriel-openmpi.so" : "liboriel-mpich.so",
               is_for_open_mpi ? "Open MPI" : "MPICH", static_cast<int>(words.find_first_of(",\n")),
               words.data(), is_for_open_mpi ? "liboriel-mpich.so" : "liboriel-openmpi.so");
  std::exit(EXIT_FAILURE);
}

int leave_job(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  delete world_fabric;
  world_fabric = nullptr;
  release_host();
  return MPI_SUCCESS;
}

// `MPI_Finalize` deletes the first attribute of `MPI_COMM_SELF` last, so the program's own
// callbacks may still free windows.
int join_job(int started) {
  if (started != MPI_SUCCESS) return started;
  return on_communicator(MPI_COMM_WORLD, "MPI_Init", [] {
    world_fabric = new Fabric(MPI_COMM_WORLD);
    int key = MPI_KEYVAL_INVALID;
    check_host(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_job, &key, nullptr));
    check_host(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
    check_host(PMPI_Comm_free_keyval(&key));
  });
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

int MPI_Init(int* count, char*** words) {
  check_right_host();
  return join_job(PMPI_Init(count, words));
}

int MPI_Init_thread(int* count, char*** words, int wanted, int* provided) {
  check_right_host();
  return join_job(PMPI_Init_thread(count, words, wanted, provided));
}
