#include "api/c/epochs.hpp"

#include "api/window/epochs.hpp"
#include "base/scope_exit.hpp"

namespace oriel::c {

using base::ScopeExit;
using detail::raise;
using Guard = std::scoped_lock<dataplane::BiasedMutex>;

// A C program's inline code reads these two structs through their C views.
#define ORIEL_SAME_FIELD(Struct, View, field)                       \
  static_assert(sizeof(Struct) == sizeof(View) &&                   \
                offsetof(Struct, field) == offsetof(View, field) && \
                sizeof(decltype(Struct::field)) == sizeof(decltype(View::field)))
ORIEL_SAME_FIELD(detail::MappedTarget, oriel_detail_target, bytes);
ORIEL_SAME_FIELD(detail::MappedTarget, oriel_detail_target, base);
ORIEL_SAME_FIELD(detail::MappedTarget, oriel_detail_target, unit);
ORIEL_SAME_FIELD(detail::MappedTarget, oriel_detail_target, needs_polling);
ORIEL_SAME_FIELD(detail::MappedEpoch, oriel_detail_epoch, serial);
// NOLINTNEXTLINE(bugprone-sizeof-expression): the size of the pointer is meant
ORIEL_SAME_FIELD(detail::MappedEpoch, oriel_detail_epoch, targets);
#undef ORIEL_SAME_FIELD

void Epochs::refuse_rank(Rank rank) const {
  raise(Errc::invalid_rank, fmt::format("rank {} in a window of {} ranks", rank, locks_.size()));
}

void Epochs::refuse_access(Rank rank) const {
  check_rank(rank);
  raise(Errc::no_epoch, fmt::format("access to rank {}", rank));
}

[[gnu::always_inline]] inline Epochs::Access Epochs::enter(Access access, const char* call) {
  const bool is_free = access_ == Access::none ||
                       (access_ == Access::locks && access == Access::locks) ||
                       (access_ == Access::fenced &&
                        (access == Access::fencing ||
                         !std::atomic_ref(published_.is_used).load(std::memory_order_relaxed)));
  if (!is_free) raise(Errc::epoch_open, call);
  take(published_.window_wide);
  return std::exchange(access_, access);
}

void Epochs::leave(Access next) noexcept {
  access_ = next;
  if (next == Access::fenced) publish(published_.window_wide, fence_);
}

void Epochs::refuse_second_lock(Rank rank) {
  raise(Errc::epoch_open, fmt::format("a second lock on {}", rank));
}

inline Epochs::Access Epochs::claim_lock(Rank rank) {
  const Guard guard(mutex_);
  if (claims_[rank] != unclaimed) refuse_second_lock(rank);
  const Access before = enter(Access::locks, "lock");
  claims_[rank] = lock_count_;
  locked_[lock_count_++] = rank;
  return before;
}

inline void Epochs::release_lock(Rank rank, Access next) noexcept {
  const Guard guard(mutex_);
  const std::uint32_t index = std::exchange(claims_[rank], unclaimed);
  if (index != --lock_count_) claims_[locked_[index] = locked_[lock_count_]] = index;
  if (lock_count_ == 0) leave(next == Access::locks ? Access::none : next);
}

void Epochs::lock(Rank rank, Lock mode, Promise promises, Deadline deadline) {
  check_rank(rank);
  const Access before = claim_lock(rank);
  try {
    publish(locks_[rank], detail::lock(window_, rank, mode, promises, deadline));
  } catch (...) {
    release_lock(rank, before);
    throw;
  }
}

void Epochs::unlock(Rank rank, Deadline deadline) {
  check_rank(rank);
  mutex_.lock();
  const Name name = take(locks_[rank]);
  mutex_.unlock();
  if (name.state == nullptr) raise(Errc::not_locked, fmt::format("unlock on rank {}", rank));
  const ScopeExit release{[&] { release_lock(rank, Access::none); }};
  detail::end_epoch(name, deadline);
}

template <class Begin>
void Epochs::begin_window_wide(Access access, const char* call, Begin begin) {
  std::unique_lock guard(mutex_);
  const Access before = enter(access, call);
  guard.unlock();
  try {
    publish(published_.window_wide, begin());
  } catch (...) {
    guard.lock();
    leave(before);
    throw;
  }
}

void Epochs::end_window_wide(Access access, Errc if_none, const char* call, Deadline deadline) {
  std::unique_lock guard(mutex_);
  const Name name = access_ == access ? take(published_.window_wide) : Name();
  guard.unlock();
  if (name.state == nullptr) raise(if_none, call);
  const ScopeExit release{[&] {
    guard.lock();
    leave(Access::none);
  }};
  detail::end_epoch(name, deadline);
}

void Epochs::lock_all(Acquire acquire, Promise promises, Deadline deadline) {
  begin_window_wide(Access::lock_all, "lock_all",
                    [&] { return detail::lock_all(window_, acquire, promises, deadline); });
}

void Epochs::unlock_all(Deadline deadline) {
  end_window_wide(Access::lock_all, Errc::not_locked, "unlock_all", deadline);
}

void Epochs::start(std::span<const Rank> targets, Promise promises) {
  begin_window_wide(Access::started, "start",
                    [&] { return detail::start_access(window_, targets, promises); });
}

void Epochs::complete(Deadline deadline) {
  end_window_wide(Access::started, Errc::no_epoch, "complete", deadline);
}

// The `fencing` state gives this thread sole use of `fence_` without the mutex.
void Epochs::fence(Promise promises, Deadline deadline) {
  detail::check_fence_promises(promises);
  std::unique_lock guard(mutex_);
  enter(Access::fencing, "fence");
  guard.unlock();
  const ScopeExit settle{[&] {
    guard.lock();
    std::atomic_ref(published_.is_used).store(false, std::memory_order_relaxed);
    leave(fence_.state != nullptr ? Access::fenced : Access::none);
  }};
  if (fence_.state != nullptr) return detail::next_fence(fence_, promises, deadline);
  fence_ = detail::first_fence(window_, promises, deadline);
}

void Epochs::close(Deadline deadline) {
  std::unique_lock guard(mutex_);
  if (exposure_ != Exposure::none || (access_ != Access::none && access_ != Access::fenced)) {
    raise(Errc::epoch_open, "freeing a window or setting its options");
  }
  const bool is_fenced = fence_.state != nullptr;
  guard.unlock();
  if (is_fenced) fence(Promise::no_succeed, deadline);
}

void Epochs::flush_all(detail::Reach reach, Deadline deadline) {
  if (const Name name = read(published_.window_wide); name.state != nullptr) {
    return detail::flush(name, reach, deadline);
  }
  std::unique_lock guard(mutex_);
  const std::vector<Rank> locked(locked_.begin(), locked_.begin() + lock_count_);
  guard.unlock();
  if (locked.empty()) raise(Errc::no_epoch, "flush");
  std::optional<Error> first_failure;
  for (const Rank rank : locked) {
    const Name name = read(locks_[rank]);
    try {
      detail::flush({name.state, name.serial, rank}, reach, deadline);
    } catch (const Error& failure) {
      // `no_epoch` means that another thread is still taking that lock, or has just released it.
      if (!first_failure && failure.code() != Errc::no_epoch) first_failure = failure;
    }
  }
  if (first_failure) throw Error(*first_failure);
}

void Epochs::post(std::span<const Rank> origins, Promise promises) {
  const Guard guard(mutex_);
  if (exposure_ != Exposure::none) raise(Errc::epoch_open, "post");
  detail::post(window_, origins, promises);
  exposure_ = Exposure::posted;
}

template <class Await>
bool Epochs::await_exposure(Await await) {
  std::unique_lock guard(mutex_);
  if (exposure_ != Exposure::posted) raise(Errc::no_epoch, "wait for an exposure");
  exposure_ = Exposure::awaited;
  guard.unlock();
  bool has_ended = true;  // as it has if `await` throws
  const ScopeExit settle{[&] {
    guard.lock();
    exposure_ = has_ended ? Exposure::none : Exposure::posted;
  }};
  has_ended = await();
  return has_ended;
}

bool Epochs::test_exposure(Deadline until) {
  return await_exposure([&] { return detail::test_exposure(window_, until); });
}

void Epochs::wait_exposure(Deadline deadline) {
  await_exposure([&] {
    detail::wait_exposure(window_, deadline);
    return true;
  });
}

}  // namespace oriel::c
