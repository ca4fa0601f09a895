// A window's group and info, and its neighbours' memory.
#include "interop/mpi/window/placement.hpp"

namespace oriel::mpi {
namespace {

int own_rank(const Window& window) {
  int rank = 0;
  check_host(PMPI_Group_rank(window.group.get(), &rank));
  return rank;
}

// As MPI 4.1 has it: a part that this process cannot address is empty, and only a dynamic window
// has no parts to ask about.
template <class Unit>
int query_shared(const char* call, MPI_Win handle, int rank, MPI_Aint* size, Unit* unit,
                 void* base) {
  return on_window(handle, Call(call, handle, rank, size, unit, base), [&](const Window& window) {
    if (window.flavour == MPI_WIN_FLAVOR_DYNAMIC)
      refuse(MPI_ERR_RMA_FLAVOR, "the window is dynamic");
    const bool is_shared = window.flavour == MPI_WIN_FLAVOR_SHARED;
    if (rank == MPI_PROC_NULL) rank = is_shared ? window.first_rank() : own_rank(window);
    if (rank < 0 || rank >= std::ssize(window.parts))
      refuse(MPI_ERR_RANK, "the window has no such rank");
    required(size) = is_shared || rank == own_rank(window) ? window.parts[rank].size : 0;
    required(unit) = static_cast<Unit>(window.parts[rank].unit);
    void*& address = required(static_cast<void**>(base)) = nullptr;
    if (*size != 0) address = is_shared ? shared_address(window, rank) : window.base;
  });
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

ORIEL_DEFINE(MPI_Win_shared_query)
(MPI_Win handle, int rank, MPI_Aint* size, int* unit, void* base) {
  return query_shared(__func__, handle, rank, size, unit, base);
}
#if MPI_VERSION >= 4
ORIEL_DEFINE(MPI_Win_shared_query_c)
(MPI_Win handle, int rank, MPI_Aint* size, MPI_Aint* unit, void* base) {
  return query_shared(__func__, handle, rank, size, unit, base);
}
#endif

// The union is a group that the caller can free.
ORIEL_DEFINE(MPI_Win_get_group)(MPI_Win handle, MPI_Group* group) {
  return on_window(handle, Call(__func__, handle, group), [&](const Window& window) {
    check_host(PMPI_Group_union(window.group.get(), MPI_GROUP_EMPTY, &required(group)));
  });
}

ORIEL_DEFINE(MPI_Win_set_info)(MPI_Win handle, MPI_Info info) {
  return on_window(handle, Call(__func__, handle, info), [&](const Window& window) {
    const std::lock_guard lock(window.mutable_state->mutex);
    window.mutable_state->hints.update(info);
  });
}

ORIEL_DEFINE(MPI_Win_get_info)(MPI_Win handle, MPI_Info* info) {
  return on_window(handle, Call(__func__, handle, info), [&](const Window& window) {
    const std::lock_guard lock(window.mutable_state->mutex);
    required(info) = window.mutable_state->hints.as_info();
  });
}
