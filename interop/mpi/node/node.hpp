// The Oriel node that serves an MPI program's windows, and its outstanding requests.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "interop/mpi/host/errors.hpp"
#include "interop/mpi/host/host.hpp"

namespace oriel::mpi {

/// A node's ranks are fixed when it is made. Usually `MPI_Init` makes one for all ranks that have
/// the layer, and that is the only one. A window that no node covers makes another.
///
/// A node within `MPI_COMM_WORLD` lasts until `MPI_Finalize`. One that spans several jobs is freed
/// with its last window, since the jobs may then disconnect.
class MpiNode : public std::enable_shared_from_this<MpiNode> {
 public:
  /// Collective.
  static std::shared_ptr<MpiNode> make(MPI_Comm communicator);
  /// The oldest node that a window on `group` may use, or null.
  static std::shared_ptr<MpiNode> find_covering(const HostGroup& group);
  /// Collective over each node that lasts until `MPI_Finalize`.
  static void free_all() noexcept;

  /// What a poll may do besides moving frames.
  enum class Completion { deferred, now };
  /// Polls every node, unless another thread is doing so. Returns whether a frame moved.
  /// `Completion::now` also completes the host's requests, and so calls the host.
  static bool poll_all(Completion completion) noexcept;
  /// Whether any generalized request is still incomplete.
  static bool has_requests() noexcept { return all_requests.load(std::memory_order_relaxed) != 0; }

  /// Public only for `std::make_shared`.
  explicit MpiNode(MPI_Comm communicator);
  ~MpiNode() { leave(); }

  [[nodiscard]] oriel_node* handle() const noexcept { return node_; }
  /// The same on all of its ranks, and never 0. Ranks choose among nodes, and leave them, in the
  /// order of their ids, since nodes that threads make at once may be ready in another order on
  /// each rank.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  /// Collective. The caller frees it.
  oriel_group* group_for(MPI_Comm communicator);

  /// Returns a generalized request that completes when `request` does. A failure goes to the error
  /// handler of `window`.
  MPI_Request wrap_request(oriel_request request, MPI_Win window);

 private:
  void complete_requests() noexcept;
  void leave() noexcept;

  static inline std::atomic<std::size_t> all_requests = 0;

  HostGroup members_;
  bool is_within_world_;
  std::uint64_t id_;
  oriel_node* node_ = nullptr;
  oriel_queue* queue_ = nullptr;
  std::atomic<std::size_t> requests_ = 0;
};

}  // namespace oriel::mpi
