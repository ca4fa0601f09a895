// Keeps a forked child from holding, or acting on, what belongs to its parent.
//
// A peer learns of a death when the dead process's socket, UDP port or RDMA device closes, and a
// successor waits for its claims to go. The kernel closes a file only with its last holder, so a
// child that has not called `exec` would keep them all. Handlers for `fork` make it let go.
#pragma once

#include <functional>
#include <memory>

#include "base/descriptor.hpp"

namespace oriel::drivers {

/// Tells whether its owner was made in this process, or copied into it by `fork`. A copy must be
/// leaked: its threads are gone, and its shared memory is still the parent's.
class ForkStamp {
 public:
  ForkStamp() noexcept;
  [[nodiscard]] bool is_inherited() const noexcept { return made_in_ != generation; }

 private:
  friend class ForkHandlers;
  static inline unsigned generation = 0;  // changes only in a new child, which has one thread

  unsigned made_in_ = generation;
};

/// Owns the descriptor that `open` returns, and closes it in every forked child. No fork comes
/// between the two. `open` must not block, and its failure leaves `errno` set.
base::Descriptor close_on_fork(const std::function<int()>& open) noexcept;

/// Runs `open`, in which a library opens an RDMA device, a VFIO or UIO device, or AF_XDP sockets.
/// While the result lasts, a forked child gets neither those files nor their mappings.
[[nodiscard]] std::shared_ptr<void> close_devices_on_fork(const std::function<void()>& open);

}  // namespace oriel::drivers
