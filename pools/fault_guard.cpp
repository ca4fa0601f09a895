#include "pools/fault_guard.hpp"

#include <unistd.h>

#include <boost/align/align_down.hpp>
#include <cerrno>
#include <mutex>
#include <utility>

namespace oriel::pools {

// The handler may take the mutex: it does so only for a fault of its own thread, and no thread
// touches a mapping that can fault while it holds the mutex.
struct FaultGuard::Registry {
  void pass_on(int number, siginfo_t* cause, void* context) noexcept;

  std::mutex mutex;
  base::List<FaultGuard, &FaultGuard::hook_> guards;
  bool is_installed = false;
  struct sigaction earlier_action {};
  std::atomic_flag has_one_shot_run;  // a handler with SA_RESETHAND
};

// Does what the kernel would have done with the earlier action. A fault comes again when its
// handler returns, so one that is meant to run once would otherwise run for ever.
void FaultGuard::Registry::pass_on(int number, siginfo_t* cause, void* context) noexcept {
  const struct sigaction& earlier = earlier_action;
  const bool is_ignored = earlier.sa_handler == SIG_IGN;
  if (is_ignored && cause->si_code <= SI_USER) return;  // a process sent it, so it is no fault
  if (is_ignored || earlier.sa_handler == SIG_DFL ||
      ((earlier.sa_flags & SA_RESETHAND) != 0 && has_one_shot_run.test_and_set())) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  ::pthread_sigmask(SIG_BLOCK, &earlier.sa_mask, nullptr);  // until this signal's return
  (earlier.sa_flags & SA_SIGINFO) != 0 ? earlier.sa_sigaction(number, cause, context)
                                       : earlier.sa_handler(number);
}

// Never destroyed, since a node may be a static object.
FaultGuard::Registry& FaultGuard::registry() {
  static Registry& registry = *new Registry;
  return registry;
}

FaultGuard::FaultGuard(MutableBytes range, Replace replace)
    : range_(range), replace_(std::move(replace)) {
  const std::lock_guard lock(registry().mutex);
  registry().guards.push_back(*this);
  if (std::exchange(registry().is_installed, true)) return;
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  ::sigaction(SIGBUS, &action, &registry().earlier_action);
}

FaultGuard::~FaultGuard() {
  const std::lock_guard lock(registry().mutex);
  hook_.unlink();
}

bool FaultGuard::replace_page_at(const void* address) noexcept {
  const std::size_t page_size = ::getpagesize();
  const std::lock_guard lock(registry().mutex);
  for (FaultGuard& guard : registry().guards) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                               reinterpret_cast<std::uintptr_t>(guard.range_.data());
    if (offset >= guard.range_.size()) continue;
    guard.has_faulted_ = true;
    return guard.replace_(
        {guard.range_.data() + boost::alignment::align_down(offset, page_size), page_size});
  }
  return false;
}

void FaultGuard::on_signal(int number, siginfo_t* cause, void* context) noexcept {
  const int error_before = errno;
  const bool is_replaced = cause->si_code == BUS_ADRERR && replace_page_at(cause->si_addr);
  errno = error_before;
  if (is_replaced) return;
  registry().pass_on(number, cause, context);
}

}  // namespace oriel::pools
