// What the layer knows of a window.
//
// Its handle is that of an empty window of the host's, on this process alone. So the host keeps the
// name, the program's attributes and the error handler, and converts the handle for Fortran.
#pragma once

#include <set>

#include "fabric.hpp"
#include "handle_table.hpp"
#include "hints.hpp"

namespace oriel::mpi {

struct Window {
  struct Part {
    MPI_Aint size;
    MPI_Aint unit;
  };
  /// What threads may change.
  struct Changing {
    explicit Changing(Hints first) : hints(std::move(first)) {}

    /// Whether the last epoch to begin was a fence's or a start's.
    std::atomic<bool> is_active = false;
    std::atomic<unsigned> calls = 0;
    std::mutex mutex;
    Hints hints;
    std::set<int> attribute_keys;
    std::multiset<const void*> empty_regions;  ///< Oriel attaches none.
  };

  /// A program may spin on a window, waiting for a rank that needs the host's progress here.
  void poke_host_now_and_then() const noexcept {
    const unsigned calls = changing->calls.load(std::memory_order_relaxed) + 1;
    changing->calls.store(calls, std::memory_order_relaxed);
    if (calls % 1024 == 0) [[unlikely]]
      poke_host();
  }

  /// Its displacement unit is one byte everywhere.
  oriel_window* oriel = nullptr;
  std::vector<Part> parts;
  std::unique_ptr<Changing> changing;
  Fabric* fabric = nullptr;
  std::unique_ptr<Fabric> own_fabric;
  MPI_Win handle = MPI_WIN_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  /// The memory of a shared window, where Oriel's wire shares none.
  MPI_Win host_memory = MPI_WIN_NULL;
  MPI_Comm sharers = MPI_COMM_NULL;  ///< Where they meet before they free that.

  // The predefined attributes.
  void* base = nullptr;
  MPI_Aint size = 0;
  int unit = 1;
  int flavour = MPI_WIN_FLAVOR_CREATE;
  int model = MPI_WIN_UNIFIED;
};

inline Lasting<HandleTable<MPI_Win, Window>> windows;

/// Runs the body of a call on a window, whose handler gets its errors.
template <class Body>
[[gnu::always_inline]] inline int on_window(MPI_Win handle, const char* call, Body body) noexcept {
  Window* window = windows->find(handle);
  if (window == nullptr) [[unlikely]]
    return report_on_communicator(MPI_COMM_WORLD, call,
                                  {MPI_ERR_WIN, "no such window was made in C"});
  try {
    body(*window);
    return MPI_SUCCESS;
  } catch (...) {
    return report_on_window(handle, call, current_fault());
  }
}

}  // namespace oriel::mpi
