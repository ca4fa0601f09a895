// Making and freeing windows, and attaching memory to them.
#include <algorithm>
#include <limits>

#include "interop/mpi/node/init.hpp"
#include "interop/mpi/window/placement.hpp"

namespace oriel::mpi {
namespace {

struct WindowArguments {
  int flavour;
  MPI_Aint size = 0;
  MPI_Aint unit = 1;
  void* base = nullptr;
};

/// What each rank tells the others.
struct RankArguments {
  Window::Part part;
  MemoryHints hints;
  std::uint64_t node;  ///< The id of the node that it would use, or 0.
};

void check_intracommunicator(MPI_Comm communicator) {
  int is_inter = 1;
  if (communicator != MPI_COMM_NULL) check_host(PMPI_Comm_test_inter(communicator, &is_inter));
  if (is_inter != 0) refuse(MPI_ERR_COMM, "a window needs an intracommunicator");
}

// Every rank checks every rank's arguments, so that all fail together and none is left waiting.
std::vector<RankArguments> exchange(MPI_Comm communicator, int ranks, const RankArguments& mine) {
  constexpr MPI_Aint max_size = MPI_Aint{1} << 62;  // so that padding cannot overflow
  std::vector<RankArguments> all(ranks);
  check_host(PMPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE,
                            communicator));
  for (const auto& [part, hints, node] : all) {
    if (part.size < 0) refuse(MPI_ERR_SIZE, "some rank's size is negative");
    if (part.size > max_size) refuse(MPI_ERR_NO_MEM, "some rank's size is too great");
    if (part.unit <= 0) refuse(MPI_ERR_DISP, "some rank's displacement unit is not positive");
    if (hints.alignment == 0) refuse_alignment();
  }
  return all;
}

bool is_mapped(const Window& window) {
  for (int rank = 0; rank < std::ssize(window.parts); ++rank) {
    int path = ORIEL_SOFTWARE;
    check(oriel_window_path(window.oriel, rank, &path));
    if (path != ORIEL_MAPPED) return false;
  }
  return true;
}

void join(Window& window, MPI_Comm communicator, Window::Part part, const MemoryHints& own_hints) {
  window.node = MpiNode::find_covering(window.group);
  const std::uint64_t node = window.node ? window.node->id() : 0;
  std::vector<MemoryHints> hints;
  for (const RankArguments& one :
       exchange(communicator, window.group.size(), {part, own_hints, node})) {
    window.parts.push_back(one.part);
    hints.push_back(one.hints);
    if (one.node != node) window.node = nullptr;
  }
  if (!window.node) window.node = MpiNode::make(communicator);
  expect_windows();
  open_window(window, communicator, hints);
  if (!is_mapped(window)) expect_traffic();
}

MPI_Win make_handle() {
  static const auto allocate_in_host = ORIEL_HOST(MPI_Win_allocate);
  static std::mutex mutex;  // since making one is a collective
  const std::lock_guard lock(mutex);
  MPI_Win handle = MPI_WIN_NULL;
  void* nothing = nullptr;
  check_host(allocate_in_host(0, 1, MPI_INFO_NULL, self_communicator(), &nothing, &handle));
  check_host(PMPI_Win_set_errhandler(handle, MPI_ERRORS_ARE_FATAL));
  check_host(PMPI_Win_set_name(handle, ""));
  return handle;
}

MPI_Win make_in_oriel(const WindowArguments& arguments, MPI_Info info, MPI_Comm communicator,
                      void* place_for_base) {
  check_intracommunicator(communicator);
  Window window;
  window.base = arguments.base;
  window.size = arguments.size;
  window.unit =
      static_cast<int>(std::min<MPI_Aint>(arguments.unit, std::numeric_limits<int>::max()));
  window.flavour = arguments.flavour;
  window.mutable_state = std::make_unique<Window::MutableState>(Hints(info, arguments.flavour));
  window.group = HostGroup::of(communicator);
  join(window, communicator, {arguments.size, arguments.unit},
       place_for_base != nullptr ? MemoryHints::of(info) : MemoryHints());
  if (place_for_base != nullptr) *static_cast<void**>(place_for_base) = window.base;
  MPI_Win handle = window.handle = make_handle();
  windows->add(handle, std::move(window));
  return handle;
}

template <class... Arguments>
int make(const Call<Arguments...>& call, const WindowArguments& arguments, MPI_Info info,
         MPI_Comm communicator, void* place_for_base, MPI_Win* made) {
  bool belongs_to_host = false;
  const int code = on_communicator(communicator, call.name, [&] {
    required(made) = MPI_WIN_NULL;
    belongs_to_host = !is_for_oriel(communicator);
    if (!belongs_to_host) *made = make_in_oriel(arguments, info, communicator, place_for_base);
  });
  if (!belongs_to_host) return code;
  has_host_windows = true;
  return call.pass_to(host_definition(call.name));
}

// The program's callbacks may still read the window's memory and its predefined attributes.
void delete_attributes(const Window& window) {
  std::unique_lock lock(window.mutable_state->mutex);
  const std::set<int> keys = std::exchange(window.mutable_state->attribute_keys, {});
  lock.unlock();
  for (const int key : keys) check_host(ORIEL_HOST(MPI_Win_delete_attr)(window.handle, key));
}

void check_dynamic(const Window& window) {
  if (window.flavour != MPI_WIN_FLAVOR_DYNAMIC)
    refuse(MPI_ERR_RMA_FLAVOR, "the window is not dynamic");
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types

/// The three calls that make a window of a given size, with a displacement unit of type `Unit`.
#define ORIEL_MAKERS(Create, Allocate, Allocate_shared, Unit)                                   \
  ORIEL_DEFINE(Create)                                                                          \
  (void* base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm communicator, MPI_Win* made) { \
    return make(Call(__func__, base, size, unit, info, communicator, made),                     \
                {MPI_WIN_FLAVOR_CREATE, size, unit, base}, info, communicator, nullptr, made);  \
  }                                                                                             \
  ORIEL_DEFINE(Allocate)                                                                        \
  (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm communicator, void* base, MPI_Win* made) { \
    return make(Call(__func__, size, unit, info, communicator, base, made),                     \
                {MPI_WIN_FLAVOR_ALLOCATE, size, unit}, info, communicator, base, made);         \
  }                                                                                             \
  ORIEL_DEFINE(Allocate_shared)                                                                 \
  (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm communicator, void* base, MPI_Win* made) { \
    return make(Call(__func__, size, unit, info, communicator, base, made),                     \
                {MPI_WIN_FLAVOR_SHARED, size, unit}, info, communicator, base, made);           \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_MAKERS(MPI_Win_create, MPI_Win_allocate, MPI_Win_allocate_shared, int)
#if MPI_VERSION >= 4
ORIEL_MAKERS(MPI_Win_create_c, MPI_Win_allocate_c, MPI_Win_allocate_shared_c, MPI_Aint)
#endif

ORIEL_DEFINE(MPI_Win_create_dynamic)(MPI_Info info, MPI_Comm communicator, MPI_Win* made) {
  return make(Call(__func__, info, communicator, made), {MPI_WIN_FLAVOR_DYNAMIC}, info,
              communicator, nullptr, made);
}

ORIEL_DEFINE(MPI_Win_free)(MPI_Win* handle) {
  static const auto free_in_host = ORIEL_HOST(MPI_Win_free);
  std::shared_ptr<MpiNode> node;  // keeps the node until the window has gone
  MPI_Win host_memory = MPI_WIN_NULL;
  const int code = on_window(handle != nullptr ? *handle : MPI_WIN_NULL, Call(__func__, handle),
                             [&](Window& window) {
                               delete_attributes(window);
                               check(oriel_window_free(&window.oriel, ORIEL_FOREVER));
                               node = window.node;
                               host_memory = window.host_memory;
                             });
  if (!node) return code;
  windows->erase(*handle);  // before the host can reuse the handle
  if (host_memory != MPI_WIN_NULL) free_in_host(&host_memory);
  return free_in_host(handle);
}

// A region's index is its address.
ORIEL_DEFINE(MPI_Win_attach)(MPI_Win handle, void* base, MPI_Aint size) {
  return on_window(handle, Call(__func__, handle, base, size), [&](Window& window) {
    check_dynamic(window);
    if (size < 0) refuse(MPI_ERR_SIZE, "the size is negative");
    if (size > 0)
      return check(
          oriel_window_attach(window.oriel, reinterpret_cast<std::uintptr_t>(base), base, size));
    const std::lock_guard lock(window.mutable_state->mutex);
    window.mutable_state->empty_regions.insert(base);
  });
}

ORIEL_DEFINE(MPI_Win_detach)(MPI_Win handle, const void* base) {
  return on_window(handle, Call(__func__, handle, base), [&](Window& window) {
    check_dynamic(window);
    if (const std::lock_guard lock(window.mutable_state->mutex);
        window.mutable_state->empty_regions.extract(base))
      return;
    const int code = oriel_window_detach(window.oriel, reinterpret_cast<std::uintptr_t>(base));
    if (code == ORIEL_NOT_ATTACHED) refuse(MPI_ERR_BASE, "no region was attached at that address");
    check(code);
  });
}
