#include "api/c/epochs.hpp"

#include "api/window/epochs.hpp"
#include "base/scope_exit.hpp"

namespace oriel::c {

using base::ScopeExit;
using detail::raise;
using Guard = std::scoped_lock<dataplane::BiasedMutex>;

void Epochs::refuse_rank(Rank rank) const {
  raise(Errc::invalid_rank, fmt::format("rank {} in a window of {} ranks", rank, locks_.size()));
}

void Epochs::refuse_access(Rank rank) {
  raise(Errc::no_epoch, fmt::format("access to rank {}", rank));
}

Epochs::Access Epochs::enter(Access access, const char* call) {
  const bool is_free = access_ == Access::none ||
                       (access_ == Access::locks && access == Access::locks) ||
                       (access_ == Access::fenced &&
                        (access == Access::fencing || !is_used_.load(std::memory_order_relaxed)));
  if (!is_free) raise(Errc::epoch_open, call);
  window_wide_.take();
  return std::exchange(access_, access);
}

void Epochs::leave(Access next) noexcept {
  access_ = next;
  if (next == Access::fenced) window_wide_.set(fence_);
}

void Epochs::release_lock(Rank rank, Access next) noexcept {
  const Rank last = locked_[locks_[rank].index] = locked_.back();
  locks_[last].index = locks_[rank].index;
  locks_[rank].index = unclaimed;
  locked_.pop_back();
  if (locked_.empty()) leave(next == Access::locks ? Access::none : next);
}

void Epochs::lock(Rank rank, Lock mode, Promise promises, Deadline deadline) {
  check_rank(rank);
  std::unique_lock guard(mutex_);
  if (locks_[rank].index != unclaimed)
    raise(Errc::epoch_open, fmt::format("a second lock on {}", rank));
  const Access before = enter(Access::locks, "lock");
  locks_[rank].index = static_cast<std::uint32_t>(locked_.size());
  locked_.push_back(rank);
  guard.unlock();
  try {
    locks_[rank].set(detail::lock(window_, rank, mode, promises, deadline));
  } catch (...) {
    guard.lock();
    release_lock(rank, before);
    throw;
  }
}

void Epochs::unlock(Rank rank, Deadline deadline) {
  check_rank(rank);
  std::unique_lock guard(mutex_);
  const Name name = locks_[rank].take();
  guard.unlock();
  if (name.state == nullptr) raise(Errc::not_locked, fmt::format("unlock on rank {}", rank));
  const ScopeExit release{[&] {
    guard.lock();
    release_lock(rank, Access::none);
  }};
  detail::end_epoch(name, deadline);
}

template <class Begin>
void Epochs::begin_window_wide(Access access, const char* call, Begin begin) {
  std::unique_lock guard(mutex_);
  const Access before = enter(access, call);
  guard.unlock();
  try {
    window_wide_.set(begin());
  } catch (...) {
    guard.lock();
    leave(before);
    throw;
  }
}

void Epochs::end_window_wide(Access access, Errc if_none, const char* call, Deadline deadline) {
  std::unique_lock guard(mutex_);
  const Name name = access_ == access ? window_wide_.take() : Name();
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
    is_used_.store(false, std::memory_order_relaxed);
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
  if (const Name name = window_wide_.name(); name.state != nullptr) {
    return detail::flush(name, reach, deadline);
  }
  std::unique_lock guard(mutex_);
  const std::vector<Rank> locked = locked_;
  guard.unlock();
  if (locked.empty()) raise(Errc::no_epoch, "flush");
  std::optional<Error> first_failure;
  for (const Rank rank : locked) {
    const Name name = locks_[rank].name();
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
