// A lock that costs its usual holder two plain stores.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "base/list.hpp"

namespace oriel::dataplane {

/// Identifies the calling thread among live ones, in one instruction.
inline const void* this_thread() noexcept { return __builtin_thread_pointer(); }

/// A thread that takes the mutex many times in a row becomes the *bias owner*, and from then on
/// locks by raising a flag. Any other thread takes the mutex, revokes the bias, and waits for the
/// flag to fall. That handshake needs a fence on both sides, and the revoking side pays for both
/// with `membarrier`. On a kernel without `membarrier` the lock is never biased.
class BiasedLock {
 public:
  /// A revocation costs about as much as taking the mutex this many times.
  static constexpr unsigned streak_to_bias = 128;

  /// Each thread has its own flag, so that one that has lost the bias cannot lower another's. Only
  /// that thread knows that it is not about to raise its flag, so it keeps the flag until it exits.
  struct Flag {
    std::atomic<const void*> thread = nullptr;
    std::atomic<bool> raised = false;
    base::ListHook hook;  ///< Among the process's flags that have a thread.
  };

  BiasedLock() noexcept;
  ~BiasedLock();

  /// Locks if this thread is the bias owner. Otherwise returns null.
  [[gnu::always_inline]] Flag* try_lock_biased() noexcept {
    Flag* flag = bias_owner_.load(std::memory_order_acquire);  // pairs with `grant_bias`
    if (flag == nullptr || flag->thread.load(std::memory_order_relaxed) != this_thread())
      return nullptr;
    flag->raised.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // a full fence, under `membarrier`
    if (bias_owner_.load(std::memory_order_relaxed) == flag) [[likely]]
      return flag;
    lower(*flag);
    return nullptr;
  }
  /// Pairs with the acquiring load in `lock_mutex`.
  static void lower(Flag& flag) noexcept { flag.raised.store(false, std::memory_order_release); }

  /// Returns what `unlock` needs.
  Flag* lock() noexcept {
    Flag* flag = try_lock_biased();
    if (flag == nullptr) lock_mutex(true);
    return flag;
  }
  /// For a thread that must never become the bias owner.
  void lock_unbiased() noexcept { lock_mutex(false); }
  void unlock(Flag* flag) noexcept { flag != nullptr ? lower(*flag) : unlock_mutex(); }

  /// Whether the calling thread holds it, in either way. For slow paths.
  [[nodiscard]] bool is_held_by_this_thread() const noexcept;
  /// For the holder: whether it is the bias owner.
  [[nodiscard]] bool is_biased() const noexcept {
    return bias_owner_.load(std::memory_order_relaxed) != nullptr;
  }
  [[nodiscard]] bool is_wanted() const noexcept {
    return waiting_.load(std::memory_order_relaxed) != 0;
  }

 private:
  void lock_mutex(bool may_bias) noexcept;
  void unlock_mutex() noexcept;
  void grant_bias() noexcept;

  std::atomic<Flag*> bias_owner_ = nullptr;
  std::atomic<unsigned> waiting_ = 0;
  std::array<Flag, 32> flags_;
  std::mutex mutex_;
  bool has_membarrier_;
  bool was_biased_ = false;
  std::atomic<const void*> holder_ = nullptr;  // of the mutex
  const void* last_holder_ = nullptr;
  unsigned streak_ = 0;
};

/// The same, for the standard library's guards.
class BiasedMutex {
 public:
  void lock() noexcept { held_by_ = lock_.lock(); }
  void unlock() noexcept { lock_.unlock(held_by_); }

 private:
  BiasedLock::Flag* held_by_ = nullptr;
  BiasedLock lock_;
};

}  // namespace oriel::dataplane
