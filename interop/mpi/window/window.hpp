// What the layer knows of a window.
//
// Its handle is that of an empty window of the host's, on this process alone. So the host keeps the
// name, the program's attributes and the error handler, and converts the handle for Fortran.
#pragma once

#include <algorithm>
#include <set>

#include "interop/mpi/host/handle_table.hpp"
#include "interop/mpi/node/node.hpp"
#include "interop/mpi/node/progress.hpp"
#include "interop/mpi/window/hints.hpp"

namespace oriel::mpi {

struct Window {
  struct Part {
    MPI_Aint size;
    MPI_Aint unit;
  };
  /// The state that changes after creation, perhaps from several threads.
  struct MutableState {
    explicit MutableState(Hints first) : hints(std::move(first)) {}

    /// Whether the latest epoch is an active-target one, opened by a fence or a start.
    std::atomic<bool> is_active = false;
    std::atomic<unsigned> calls = 0;
    std::mutex mutex;
    Hints hints;
    std::set<int> attribute_keys;
    std::multiset<const void*>
        empty_regions;  ///< Attached with size 0, which Oriel does not track.
  };

  /// A program may spin on a window, waiting for a rank that needs the host's progress here.
  void progress_host_periodically() const noexcept {
    const unsigned calls = mutable_state->calls.load(std::memory_order_relaxed) + 1;
    mutable_state->calls.store(calls, std::memory_order_relaxed);
    if (calls % 1024 == 0) [[unlikely]]
      progress_host();
  }

  /// The lowest rank whose part is not empty, or else 0.
  [[nodiscard]] int first_rank() const noexcept {
    const auto first = std::ranges::find_if(parts, &Part::size);
    return first != parts.end() ? static_cast<int>(first - parts.begin()) : 0;
  }

  /// Its displacement unit is one byte everywhere.
  oriel_window* oriel = nullptr;
  std::vector<Part> parts;
  std::unique_ptr<MutableState> mutable_state;
  std::shared_ptr<MpiNode> node;
  MPI_Win handle = MPI_WIN_NULL;
  HostGroup group;
  /// The memory of a shared window, where Oriel's wire shares none.
  MPI_Win host_memory = MPI_WIN_NULL;
  /// By rank, the bytes before its part in the memory that it has allocated. Empty means none.
  std::vector<MPI_Aint> padding;
  /// Whether Oriel's parts include that, and some more at their ends. Oriel then cannot check
  /// bounds.
  bool exposes_padding = false;

  // The predefined attributes.
  void* base = nullptr;
  MPI_Aint size = 0;
  int unit = 1;
  int flavour = MPI_WIN_FLAVOR_CREATE;
  int model = MPI_WIN_UNIFIED;
};

inline NoDestructor<HandleTable<MPI_Win, Window>> windows;
/// Whether the layer has passed the making of any window on to the host.
inline std::atomic<bool> has_host_windows = false;

/// `Site` differs for each MPI function, so that each has its own `in_host`.
template <class Site, class... Arguments>
[[gnu::noinline, gnu::cold]] int on_unknown_window(const char* name,
                                                   Arguments... arguments) noexcept {
  if (!has_host_windows)
    return report_on_communicator(MPI_COMM_WORLD, name, {MPI_ERR_WIN, "there is no such window"});
  static void* const in_host = host_definition(name);
  return Call(name, arguments...).pass_to(in_host);
}

/// Runs the body of a call on a window, whose handler gets its errors. A call on a window of the
/// host's is passed to the host. No two MPI functions may share a `Body` type: see
/// `on_unknown_window`.
template <class Body, class... Arguments>
[[gnu::always_inline]] inline int on_window(MPI_Win handle, const Call<Arguments...>& call,
                                            Body body) noexcept {
  Window* window = windows->find(handle);
  if (window == nullptr) [[unlikely]] {
    return std::apply(on_unknown_window<Body, Arguments...>,
                      std::tuple_cat(std::tuple(call.name), call.arguments));
  }
  try {
    body(*window);
    return MPI_SUCCESS;
  } catch (...) {
    return report_on_window(handle, call.name, current_error());
  }
}

}  // namespace oriel::mpi
