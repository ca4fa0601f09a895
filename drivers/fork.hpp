// Keeps a forked child from holding, or acting on, its parent's resources.
//
// A peer learns that a process has died when its socket, UDP port or RDMA device closes, and a
// restarted rank waits for its file locks to be released. The kernel closes a file only when its
// last holder does, so a child that has not called `exec` would keep them all open.
// `pthread_atfork` handlers close them in the child.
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

/// Owns the descriptor that `open` returns, and closes it in every forked child. It holds off
/// `fork` meanwhile, so `open` must not block. On failure `errno` is set.
base::Descriptor close_on_fork(const std::function<int()>& open) noexcept;

/// Runs `open`, in which a library opens an RDMA device, a VFIO or UIO device, or AF_XDP sockets.
/// While the result lasts, a forked child gets neither those files nor their mappings.
[[nodiscard]] std::shared_ptr<void> close_devices_on_fork(const std::function<void()>& open);

}  // namespace oriel::drivers
