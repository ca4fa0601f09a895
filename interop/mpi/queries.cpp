// A window's attributes, group and info, and its neighbours' memory.
#include <algorithm>

#include "window.hpp"

namespace oriel::mpi {
namespace {

template <class Unit>
int query_shared(const char* call, MPI_Win handle, int rank, MPI_Aint* size, Unit* unit,
                 void* base) {
  return on_window(handle, call, [&](const Window& window) {
    if (window.flavour != MPI_WIN_FLAVOR_SHARED)
      refuse(MPI_ERR_RMA_FLAVOR, "the window is not shared");
    if (rank == MPI_PROC_NULL) {
      const auto first = std::ranges::find_if(window.parts, &Window::Part::size);
      rank = first != window.parts.end() ? static_cast<int>(first - window.parts.begin()) : 0;
    }
    if (rank < 0 || rank >= std::ssize(window.parts))
      refuse(MPI_ERR_RANK, "the window has no such rank");
    void*& address = required(static_cast<void**>(base));
    int host_unit = 0;
    window.host_memory != MPI_WIN_NULL
        ? check_host(PMPI_Win_shared_query(window.host_memory, rank, &required(size), &host_unit,
                                           &address))
        : check(oriel_window_shared(window.oriel, rank, &address));
    if (window.parts[rank].size == 0) address = nullptr;
    required(size) = window.parts[rank].size;
    required(unit) = static_cast<Unit>(window.parts[rank].unit);
  });
}

int note_attribute(const char* call, MPI_Win handle, int key, bool is_set) {
  return on_window(handle, call, [=](const Window& window) {
    const std::lock_guard lock(window.changing->mutex);
    std::set<int>& keys = window.changing->attribute_keys;
    is_set ? void(keys.insert(key)) : void(keys.erase(key));
  });
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

int MPI_Win_shared_query(MPI_Win handle, int rank, MPI_Aint* size, int* unit, void* base) {
  return query_shared(__func__, handle, rank, size, unit, base);
}
#if MPI_VERSION >= 4
int MPI_Win_shared_query_c(MPI_Win handle, int rank, MPI_Aint* size, MPI_Aint* unit, void* base) {
  return query_shared(__func__, handle, rank, size, unit, base);
}
#endif

// The host checks the arguments, and answers for the program's own keys.
int MPI_Win_get_attr(MPI_Win handle, int key, void* value, int* is_there) {
  const int code = PMPI_Win_get_attr(handle, key, value, is_there);
  Window* window = code == MPI_SUCCESS ? windows->find(handle) : nullptr;
  if (window == nullptr) return code;
  for (const auto& [predefined, answer] :
       std::initializer_list<std::pair<int, void*>>{{MPI_WIN_BASE, window->base},
                                                    {MPI_WIN_SIZE, &window->size},
                                                    {MPI_WIN_DISP_UNIT, &window->unit},
                                                    {MPI_WIN_CREATE_FLAVOR, &window->flavour},
                                                    {MPI_WIN_MODEL, &window->model}}) {
    if (key != predefined) continue;
    *static_cast<void**>(value) = answer;
    *is_there = 1;
  }
  return MPI_SUCCESS;
}

int MPI_Win_set_attr(MPI_Win handle, int key, void* value) {
  const int code = PMPI_Win_set_attr(handle, key, value);
  return code != MPI_SUCCESS ? code : note_attribute(__func__, handle, key, true);
}

int MPI_Win_delete_attr(MPI_Win handle, int key) {
  const int code = PMPI_Win_delete_attr(handle, key);
  return code != MPI_SUCCESS ? code : note_attribute(__func__, handle, key, false);
}

// The union is a group that the caller can free.
int MPI_Win_get_group(MPI_Win handle, MPI_Group* group) {
  return on_window(handle, __func__, [&](const Window& window) {
    check_host(PMPI_Group_union(window.group, MPI_GROUP_EMPTY, &required(group)));
  });
}

int MPI_Win_set_info(MPI_Win handle, MPI_Info info) {
  return on_window(handle, __func__, [&](const Window& window) {
    const std::lock_guard lock(window.changing->mutex);
    window.changing->hints.update(info);
  });
}

int MPI_Win_get_info(MPI_Win handle, MPI_Info* info) {
  return on_window(handle, __func__, [&](const Window& window) {
    const std::lock_guard lock(window.changing->mutex);
    required(info) = window.changing->hints.as_info();
  });
}
