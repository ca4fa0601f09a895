// The epochs that are open on one window. A C++ program holds them in its own objects, but a C
// program names only the window and the rank.
#pragma once

#include <oriel/detail/c_inline.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <oriel/detail/window_calls.hpp>
#include <span>
#include <vector>

#include "dataplane/progress/biased_lock.hpp"

namespace oriel::c {

/// The C++ form of a name that oriel/detail/c_inline.h has found.
inline detail::EpochName name_of(oriel_detail_name name, Rank rank = detail::every_rank) noexcept {
  return {reinterpret_cast<detail::MappedEpoch*>(name.state), name.serial, rank};
}

/// Any thread may call it. A call that the state does not allow throws, and changes nothing. The
/// mutex is never held while waiting for a peer, and operations do not take it.
class Epochs {
 public:
  using Name = detail::EpochName;

  /// Keeps the open epochs in `published`, where operations find them with no lock.
  Epochs(detail::WindowState* window, int ranks, oriel_detail_window& published)
      : window_(window),
        published_(published),
        locks_(ranks),
        claims_(ranks, unclaimed),
        locked_(ranks) {
    published.ranks = locks_.size();
    published.locks = locks_.data();
  }

  /// For an operation that no epoch covers. Throws `invalid_rank` or `no_epoch`.
  [[noreturn]] void refuse_access(Rank rank) const;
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
  using Slot = oriel_detail_name;

  static constexpr std::uint32_t unclaimed = ~0U;

  static Name read(const Slot& slot) noexcept { return name_of(oriel_detail_load_name(&slot)); }
  static void publish(Slot& slot, Name name) noexcept {
    std::atomic_ref(slot.serial).store(name.serial, std::memory_order_relaxed);
    // Pairs with `oriel_detail_load_name`.
    std::atomic_ref(slot.state)
        .store(reinterpret_cast<oriel_detail_epoch*>(name.state), std::memory_order_release);
  }
  /// Needs the mutex.
  static Name take(Slot& slot) noexcept {
    const Name taken = read(slot);
    if (taken.state != nullptr)
      std::atomic_ref(slot.state).store(nullptr, std::memory_order_relaxed);
    return taken;
  }

  /// `fencing` is a thread inside a fence; `fenced` is the epoch that follows one.
  enum class Access { none, locks, lock_all, started, fencing, fenced };
  enum class Exposure { none, posted, awaited };

  void check_rank(Rank rank) const {
    if (static_cast<std::size_t>(rank) >= published_.ranks) refuse_rank(rank);
  }
  [[noreturn]] void refuse_rank(Rank rank) const;
  [[noreturn]] static void refuse_second_lock(Rank rank);

  // These need the mutex.
  Access enter(Access access, const char* call);
  void leave(Access next) noexcept;

  /// Returns the access that was open before.
  Access claim_lock(Rank rank);
  void release_lock(Rank rank, Access next) noexcept;

  template <class Begin>
  void begin_window_wide(Access access, const char* call, Begin begin);
  void end_window_wide(Access access, Errc if_none, const char* call, Deadline deadline);
  template <class Await>
  bool await_exposure(Await await);

  detail::WindowState* window_;
  oriel_detail_window& published_;
  std::vector<Slot> locks_;  // by rank

  dataplane::BiasedMutex mutex_;
  Access access_ = Access::none;
  /// By rank, its index in `locked_`, from before its epoch begins until that has ended.
  std::vector<std::uint32_t> claims_;
  std::vector<Rank> locked_;  // its first `lock_count_` are the ranks that have claims
  std::uint32_t lock_count_ = 0;
  Name fence_;  // stays open beneath other epochs, until the next fence
  Exposure exposure_ = Exposure::none;
};

}  // namespace oriel::c
