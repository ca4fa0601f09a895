// Joins Oriel's job in `MPI_Init` and leaves it in `MPI_Finalize`, without involving the ranks that
// have not loaded the layer.
#include "interop/mpi/node/init.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <vector>

#include "interop/mpi/host/handle_table.hpp"
#include "interop/mpi/host/launcher.hpp"
#include "interop/mpi/node/node.hpp"
#include "interop/mpi/node/progress.hpp"

namespace oriel::mpi {
namespace {

/// The ranks of the world that are known to lack the layer, if there are any.
NoDestructor<HostGroup> without_layer;

// Exits if the layer was built for another MPI than the program's. The program's MPI comes first in
// the link order, so it answers the query. Its handle types may differ from ours, but this call
// takes no handle.
void check_right_host() {
#ifdef OPEN_MPI
  constexpr bool is_for_open_mpi = true;
#else
  constexpr bool is_for_open_mpi = false;
#endif
  static std::array<char, 1 << 16> version;
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  const std::string_view message(version.data());
  if (message.starts_with("Open MPI") == is_for_open_mpi) return;
  std::fprintf(stderr, "oriel: %s is for %s, but this program uses '%.*s'; give it %s\n",
               is_for_open_mpi ? "liboriel-openmpi.so" : "liboriel-mpich.so",
               is_for_open_mpi ? "Open MPI" : "MPICH",
               static_cast<int>(message.find_first_of(",\n")), message.data(),
               is_for_open_mpi ? "liboriel-mpich.so" : "liboriel-openmpi.so");
  std::exit(EXIT_FAILURE);
}

int leave_job(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  MpiNode::free_all();
  stop_progress();
  *without_layer = HostGroup();
  return MPI_SUCCESS;
}

// The layer shuts down from the delete callback of an attribute of `MPI_COMM_SELF`. `MPI_Finalize`
// deletes those in reverse order, so the program's own callbacks run first and may still free
// windows.
void attach_to_host() {
  static std::once_flag once;
  std::call_once(once, [] {
    self_communicator();
    start_progress();
    int key = MPI_KEYVAL_INVALID;
    check_host(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_job, &key, nullptr));
    check_host(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
    check_host(PMPI_Comm_free_keyval(&key));
  });
}

// The first rank with the layer reads every key and tells the others, so the launcher's work is
// linear. Its message is the first between each pair of ranks, so it cannot match a receive of the
// program's.
std::vector<int> ranks_without_layer(const LauncherStore& store, int own_rank, int size) {
  int first = 0;
  while (first < own_rank && !store.has_layer(first)) ++first;
  std::vector<char> has_layer(size);
  if (first == own_rank) {
    for (int rank = first; rank < size; ++rank)
      has_layer[rank] = rank == first || store.has_layer(rank) ? 1 : 0;
    for (int rank = first + 1; rank < size; ++rank) {
      if (has_layer[rank] != 0)
        check_host(PMPI_Send(has_layer.data(), size, MPI_CHAR, rank, 0, MPI_COMM_WORLD));
    }
  } else {
    check_host(
        PMPI_Recv(has_layer.data(), size, MPI_CHAR, first, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }
  std::vector<int> ranks;
  for (int rank = 0; rank < size; ++rank) {
    if (has_layer[rank] == 0) ranks.push_back(rank);
  }
  return ranks;
}

void join_all_but(const std::vector<int>& absent) {
  if (absent.empty()) return void(MpiNode::make(MPI_COMM_WORLD));
  const HostGroup world = HostGroup::of(MPI_COMM_WORLD);
  const auto select = [&](auto how) {
    MPI_Group made = MPI_GROUP_NULL;
    check_host(how(world.get(), static_cast<int>(absent.size()), absent.data(), &made));
    return HostGroup(made);
  };
  *without_layer = select(PMPI_Group_incl);
  MPI_Comm members = MPI_COMM_NULL;
  check_host(PMPI_Comm_create_group(MPI_COMM_WORLD, select(PMPI_Group_excl).get(), 0, &members));
  MpiNode::make(members);
  check_host(PMPI_Comm_free(&members));
}

// Where the launcher cannot say who has the layer, the first window makes the node.
template <class StartHost>
int start_job(StartHost start_host) noexcept {
  check_right_host();
  int is_started = 0;
  PMPI_Initialized(&is_started);
  const auto store = is_started == 0 ? LauncherStore::announce() : nullptr;
  if (const int code = start_host()) return code;
  return on_communicator(MPI_COMM_WORLD, "MPI_Init", [&] {
    attach_to_host();
    int rank = 0;
    int size = 0;
    check_host(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    check_host(PMPI_Comm_size(MPI_COMM_WORLD, &size));
    if (size == 1) return join_all_but({});
    if (store && store->is_complete()) join_all_but(ranks_without_layer(*store, rank, size));
  });
}

}  // namespace

bool is_for_oriel(MPI_Comm communicator) {
  int is_started = 0;
  check_host(PMPI_Initialized(&is_started));
  if (is_started == 0) return false;
  attach_to_host();
  return without_layer->get() == MPI_GROUP_NULL || communicator == MPI_COMM_NULL ||
         without_layer->overlap(HostGroup::of(communicator)) == 0;
}

}  // namespace oriel::mpi

using namespace oriel::mpi;

ORIEL_DEFINE(MPI_Init)(int* argc, char*** argv) {
  return start_job([=] { return ORIEL_HOST(MPI_Init)(argc, argv); });
}

ORIEL_DEFINE(MPI_Init_thread)(int* argc, char*** argv, int wanted, int* provided) {
  return start_job([=] { return ORIEL_HOST(MPI_Init_thread)(argc, argv, wanted, provided); });
}
