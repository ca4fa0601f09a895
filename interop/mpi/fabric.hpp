// Oriel's nodes beneath an MPI program, and the progress that each library makes for the other.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "errors.hpp"

namespace oriel::mpi {

/// A node, and the requests that are under way on it. There is one for `MPI_COMM_WORLD`, and one
/// for each window that has ranks from outside it.
class Fabric {
 public:
  /// Collective.
  explicit Fabric(MPI_Comm communicator);
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric();

  [[nodiscard]] oriel_node* node() const noexcept { return node_; }
  /// Collective. The caller frees it.
  oriel_group* group_for(MPI_Comm communicator);

  /// Gives a request of the host's that completes when Oriel's does. Its failure goes to `window`.
  MPI_Request follow(oriel_request request, MPI_Win window);
  /// Returns whether a frame moved.
  bool poll() noexcept;

 private:
  oriel_node* node_ = nullptr;
  oriel_queue* queue_ = nullptr;
  std::atomic<std::size_t> followed_ = 0;
};

/// Null if `MPI_Init` has passed the layer by.
inline Fabric* world_fabric = nullptr;
/// From the first window on, since even a freed one's last frames may have to be sent again.
inline std::atomic<bool> needs_polls = false;

/// This process alone, with errors returned and no message ever sent.
MPI_Comm own_communicator();
/// Lets the host make progress.
void poke_host() noexcept;
/// For `MPI_Finalize`, after the last poke.
void release_host() noexcept;
/// Polls every fabric, as `Fabric::poll` does.
bool poll_oriel() noexcept;

/// Calls `test(is_over)` until it sets that or fails, and polls Oriel in between.
template <class Test>
int wait_in_host(Test test) {
  // The host's test may be a system call, so Oriel gets more of the turns while it has traffic.
  constexpr int busy_polls = 32;
  constexpr unsigned busy_rounds = 64;
  constexpr unsigned rounds_before_yielding = 512;
  for (unsigned idle = busy_rounds;; ++idle) {
    int is_over = 0;
    if (const int code = test(is_over); code != MPI_SUCCESS || is_over != 0) return code;
    for (int left = idle < busy_rounds ? busy_polls : 1; left > 0; --left) {
      if (poll_oriel()) idle = 0;
    }
    if (idle > rounds_before_yielding) std::this_thread::yield();
  }
}

/// The same for one of the host's requests.
inline int wait_in_host(MPI_Request& request, MPI_Status* status) {
  return wait_in_host([&](int& is_over) { return PMPI_Test(&request, &is_over, status); });
}

/// Makes a blocking call out of `start(arguments..., &request)`.
template <class Start, class... Arguments>
int start_and_wait(MPI_Status* status, Start start, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  const int code = start(arguments..., &request);
  if (code != MPI_SUCCESS) return code;
  return !needs_polls ? PMPI_Wait(&request, status) : wait_in_host(request, status);
}

}  // namespace oriel::mpi
