#include "dataplane/progress/biased_lock.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <thread>

namespace oriel::dataplane {
namespace {

bool membarrier(int command) { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

/// The flags that threads have, in all of the process's locks. A thread's are freed as it ends.
///
/// That is done by a key's destructor, because the C library aborts if it has no memory to register
/// that of a `thread_local`.
class FlagOwners {
 public:
  using Flag = BiasedLock::Flag;

  /// Never destroyed, since threads and locks may outlive `main`.
  static FlagOwners& instance() noexcept {
    alignas(FlagOwners) static std::array<std::byte, sizeof(FlagOwners)> storage;
    static auto* const owners = new (storage.data()) FlagOwners;
    return *owners;
  }

  /// Gives this thread a free one of `flags`. Null if there is none.
  Flag* claim(std::span<Flag> flags) noexcept {
    const std::scoped_lock guard(mutex_);
    const auto free =
        std::ranges::find(flags, false, [](Flag& flag) { return flag.hook.is_linked(); });
    if (free == flags.end() || !has_key_ || ::pthread_setspecific(key_, this) != 0) return nullptr;
    free->thread.store(this_thread(), std::memory_order_relaxed);
    owned_.push_back(*free);
    return &*free;
  }
  void forget(std::span<Flag> flags) noexcept {
    const std::scoped_lock guard(mutex_);
    for (Flag& flag : flags) flag.hook.unlink();
  }
  /// After this, an exiting thread calls nothing in this library. It takes no lock, since a forked
  /// child runs it too.
  void shut_down() noexcept {
    if (has_key_.exchange(false)) ::pthread_key_delete(key_);
  }

 private:
  static void on_thread_end(void* self) noexcept {
    auto& owners = *static_cast<FlagOwners*>(self);
    const std::scoped_lock guard(owners.mutex_);
    owners.owned_.remove_and_dispose_if(
        [](const Flag& flag) {
          return flag.thread.load(std::memory_order_relaxed) == this_thread();
        },
        [](Flag* flag) { flag->thread.store(nullptr, std::memory_order_relaxed); });
  }

  std::mutex mutex_;
  base::List<Flag, &Flag::hook> owned_;
  pthread_key_t key_{};
  std::atomic<bool> has_key_ = ::pthread_key_create(&key_, on_thread_end) == 0;
};

// A program may unload the library before its threads end.
[[gnu::destructor]] void shut_down_flag_owners() { FlagOwners::instance().shut_down(); }

}  // namespace

BiasedLock::BiasedLock() noexcept
    : has_membarrier_(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {}

BiasedLock::~BiasedLock() {
  if (was_biased_) FlagOwners::instance().forget(flags_);
}

void BiasedLock::lock_mutex(bool may_bias) noexcept {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  if (Flag* flag = bias_owner_.load(std::memory_order_relaxed)) {
    bias_owner_.store(nullptr, std::memory_order_relaxed);
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    while (flag->raised.load(std::memory_order_acquire)) std::this_thread::yield();
  }
  waiting_.fetch_sub(1, std::memory_order_relaxed);
  streak_ = may_bias && last_holder_ == this_thread() ? streak_ + 1 : 0;
  last_holder_ = this_thread();
  holder_.store(this_thread(), std::memory_order_relaxed);
}

void BiasedLock::unlock_mutex() noexcept {
  if (streak_ == streak_to_bias && has_membarrier_) grant_bias();
  holder_.store(nullptr, std::memory_order_relaxed);
  mutex_.unlock();
}

// Only this thread's own stores can make it true, so they need no ordering.
bool BiasedLock::is_held_by_this_thread() const noexcept {
  return holder_.load(std::memory_order_relaxed) == this_thread() ||
         std::ranges::any_of(flags_, [](const Flag& flag) {
           return flag.thread.load(std::memory_order_relaxed) == this_thread() &&
                  flag.raised.load(std::memory_order_relaxed);
         });
}

void BiasedLock::grant_bias() noexcept {
  streak_ = 0;  // if no flag is free, the next streak tries again
  const auto own = std::ranges::find(flags_, this_thread(), [](const Flag& flag) {
    return flag.thread.load(std::memory_order_relaxed);
  });
  was_biased_ = true;
  bias_owner_.store(own != flags_.end() ? &*own : FlagOwners::instance().claim(flags_),
                    std::memory_order_release);
}

}  // namespace oriel::dataplane
