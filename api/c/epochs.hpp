// The epochs that are open on one window. A C++ program holds them in its own objects, but a C
// program names only the window and the rank.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <oriel/detail/window_calls.hpp>
#include <span>
#include <vector>

#include "dataplane/progress/biased_lock.hpp"

namespace oriel::c {

/// Any thread may call it. A call that the state does not allow throws, and changes nothing. The
/// mutex is never held while waiting for a peer, and operations do not take it.
class Epochs {
 public:
  using Name = detail::EpochName;

  Epochs(detail::WindowState* window, int ranks) : window_(window), locks_(ranks) {
    locked_.reserve(ranks);
  }

  /// The epoch that covers an operation on `rank`, or an empty name.
  [[nodiscard, gnu::always_inline]] Name find(Rank rank) const noexcept {
    if (!has_rank(rank)) return {};
    Name name = locks_[rank].name();
    if (name.state == nullptr) name = window_wide_.name();
    name.rank = rank;
    return name;
  }
  /// The same, but it throws `invalid_rank` or `no_epoch`.
  [[nodiscard]] Name covering(Rank rank) const {
    check_rank(rank);
    const Name name = find(rank);
    if (name.state == nullptr) refuse_access(rank);
    return name;
  }
  /// Call it after each accepted operation. A fence's epoch that has none may give way to another
  /// kind.
  void note_operation() noexcept {
    if (!is_used_.load(std::memory_order_relaxed)) is_used_.store(true, std::memory_order_relaxed);
  }
  void flush_all(detail::Reach reach, Deadline deadline);

  void lock(Rank rank, Lock mode, Promise promises, Deadline deadline);
  void unlock(Rank rank, Deadline deadline);
  void lock_all(Acquire acquire, Promise promises, Deadline deadline);
  void unlock_all(Deadline deadline);
  void start(std::span<const Rank> targets, Promise promises);
  void complete(Deadline deadline);
  void fence(Promise promises, Deadline deadline);

  void post(std::span<const Rank> origins, Promise promises);
  bool test_exposure(Deadline until);
  void wait_exposure(Deadline deadline);

  /// Ends a fence's epoch, which is collective. Throws `epoch_open` if there is any other.
  void close(Deadline deadline);

 private:
  static constexpr std::uint32_t unclaimed = ~0U;

  /// An epoch's name, published for threads that do not hold the mutex.
  class Slot {
   public:
    [[nodiscard]] Name name() const noexcept {
      auto* state = state_.load(std::memory_order_acquire);  // pairs with the store in `set`
      return {state, serial_.load(std::memory_order_relaxed)};
    }
    void set(Name name) noexcept {
      serial_.store(name.serial, std::memory_order_relaxed);
      state_.store(name.state, std::memory_order_release);
    }
    /// Needs the mutex.
    Name take() noexcept {
      const Name taken = name();
      if (taken.state != nullptr) state_.store(nullptr, std::memory_order_relaxed);
      return taken;
    }

    /// The rank's index in `locked_`, from before the epoch begins until it has ended. Needs the
    /// mutex.
    std::uint32_t index = unclaimed;

   private:
    std::atomic<std::uint32_t> serial_ = 0;
    std::atomic<detail::MappedEpoch*> state_ = nullptr;
  };

  /// `fencing` is a thread inside a fence; `fenced` is the epoch that follows one.
  enum class Access { none, locks, lock_all, started, fencing, fenced };
  enum class Exposure { none, posted, awaited };

  [[nodiscard]] bool has_rank(Rank rank) const noexcept {
    return static_cast<std::size_t>(rank) < locks_.size();
  }
  void check_rank(Rank rank) const {
    if (!has_rank(rank)) refuse_rank(rank);
  }
  [[noreturn]] void refuse_rank(Rank rank) const;
  [[noreturn]] static void refuse_access(Rank rank);

  // These need the mutex.
  Access enter(Access access, const char* call);
  void leave(Access next) noexcept;
  void release_lock(Rank rank, Access next) noexcept;

  template <class Begin>
  void begin_window_wide(Access access, const char* call, Begin begin);
  void end_window_wide(Access access, Errc if_none, const char* call, Deadline deadline);
  template <class Await>
  bool await_exposure(Await await);

  detail::WindowState* window_;
  std::vector<Slot> locks_;            // by rank
  Slot window_wide_;                   // of `lock_all`, `start` or a fence
  std::atomic<bool> is_used_ = false;  // since the last fence

  dataplane::BiasedMutex mutex_;
  Access access_ = Access::none;
  std::vector<Rank> locked_;  // whose slots are claimed
  Name fence_;                // stays open beneath other epochs, until the next fence
  Exposure exposure_ = Exposure::none;
};

}  // namespace oriel::c
