#include "dataplane/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

namespace oriel::dataplane {
namespace {

// A withdrawal costs about as much as this many turns of the mutex.
constexpr unsigned streak_to_favour = 128;

bool membarrier(int command) { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

BiasedLock::BiasedLock() noexcept
    : has_membarrier_(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {}

void BiasedLock::lock_mutex(bool may_be_favoured) noexcept {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  if (Flag* flag = favourite_.load(std::memory_order_relaxed)) {
    favourite_.store(nullptr, std::memory_order_relaxed);
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    while (flag->raised.load(std::memory_order_acquire)) std::this_thread::yield();
  }
  waiting_.fetch_sub(1, std::memory_order_relaxed);
  streak_ = may_be_favoured && last_holder_ == this_thread() ? streak_ + 1 : 0;
  last_holder_ = this_thread();
}

void BiasedLock::unlock_mutex() noexcept {
  if (streak_ == streak_to_favour && has_membarrier_) favour();
  mutex_.unlock();
}

void BiasedLock::favour() noexcept {
  for (Flag& flag : flags_) {
    if (flag.thread == nullptr) flag.thread = this_thread();
    if (flag.thread == this_thread()) return favourite_.store(&flag, std::memory_order_release);
  }
}

}  // namespace oriel::dataplane
