// Keeps a page that the kernel cannot back from ending the process with SIGBUS.
#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <csignal>
#include <functional>

#include "base/basics.hpp"
#include "base/list.hpp"

namespace oriel::pools {

/// Most shared memory is reserved before use, so that a limit is an error there. That is not enough
/// for a file on a copy-on-write disk, which needs a new block whenever a page is written again,
/// nor for a segment whose pages another process decides on.
///
/// While a guard lasts, a fault in its range puts another page in that place, and the access goes
/// on. The owner must then stop relying on the range, so it checks `has_faulted` after its work.
///
/// The first guard installs a handler for SIGBUS, which passes all other signals on.
class FaultGuard : boost::noncopyable {
 public:
  /// Maps something over `page`, and returns whether it could. It runs in the signal handler, so it
  /// may only make system calls.
  using Replace = std::function<bool(MutableBytes page)>;

  FaultGuard(MutableBytes range, Replace replace);
  ~FaultGuard();

  [[nodiscard]] bool has_faulted() const noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);  // the accesses before it stay there
    return has_faulted_.load(std::memory_order_relaxed);
  }

 private:
  struct Registry;

  static Registry& registry();
  static void on_signal(int number, siginfo_t* cause, void* context) noexcept;
  static bool replace_page_at(const void* address) noexcept;

  MutableBytes range_;
  Replace replace_;
  std::atomic<bool> has_faulted_ = false;
  base::ListHook hook_;
};

}  // namespace oriel::pools
