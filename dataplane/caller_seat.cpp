#include "dataplane/caller_seat.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>

#include "pools/eal.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

// DPDK's virtual devices raise no interrupt, so a sleeper wakes by timer. After a long silence it
// wakes less often, which keeps an idle rank's cost down.
Duration nap_after(Duration silence) {
  if (silence < 250ms) return 500us;
  return 4ms;
}

// Since Linux 6.12 a thread that asks for short slices preempts a busy one when it wakes, rather
// than waiting out that one's slice. Earlier kernels ignore the request.
void ask_for_short_slices() {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = std::chrono::nanoseconds(100us).count();
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

CallerSeat::CallerSeat(Engine& engine, bool with_standby) : engine_(engine) {
  if (!with_standby) return;
  pools::with_signals_blocked([this] { standby_ = std::thread(&CallerSeat::stand_by, this); });
}

CallerSeat::~CallerSeat() {
  if (!standby_.joinable()) return;
  {
    const std::lock_guard lock(stop_mutex_);
    stopping_ = true;
  }
  stop_signal_.notify_one();
  standby_.join();
}

// Spins while an answer is likely, then yields, then sleeps. It spins hardly at all while its
// yields show that another thread needs the core, since that one may be the peer.
bool CallerSeat::Turn::pause(Pace& pace, bool moved) {
  constexpr Duration yield_until = 2ms;
  const Duration spin_until = seat_.core_is_shared_ ? 2us : 50us;
  pace.now = Clock::now();
  if (pace.now >= pace.until) return false;
  if (moved) pace.last_moved = pace.now;
  const Duration silence = pace.now - pace.last_moved;
  const bool spins = silence < spin_until && !seat_.lock_.is_wanted();
  pace.spins = spins ? Pace::most_spins : 0;
  if (spins) return true;

  seat_.lock_.unlock(flag_);
  if (silence < yield_until) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::min({nap_after(silence), silence / 8, pace.until - pace.now}));
  }
  flag_ = seat_.lock_.lock();
  const Time before = std::exchange(pace.now, Clock::now());
  if (silence < yield_until) seat_.core_is_shared_ = pace.now - before > 5us;
  return true;
}

void CallerSeat::stand_by() {
  ::pthread_setname_np(::pthread_self(), "oriel-standby");
  ask_for_short_slices();
  std::uint32_t polls_seen = polls_.load(std::memory_order_relaxed);
  Time last_active = Clock::now();
  std::unique_lock lock(stop_mutex_);
  for (Time now = last_active; !stop_signal_.wait_until(lock, now + nap_after(now - last_active),
                                                        [&] { return stopping_; });) {
    lock.unlock();
    const std::uint32_t polls = polls_.load(std::memory_order_relaxed);
    const std::uint32_t news = polls - std::exchange(polls_seen, polls);
    // A poll or two in a whole nap come from a thread that is itself asleep in a wait.
    const bool active = news == 0 ? fill_in() : news > 2;
    now = Clock::now();
    if (active) last_active = now;
    lock.lock();
  }
}

// Stays a little after the last frame, for the rest of an exchange and for delayed
// acknowledgements, and goes as soon as the program is back. Returns whether any frame moved.
bool CallerSeat::fill_in() {
  constexpr Duration linger = 120us;
  constexpr Duration longest_stay = 2ms;
  const std::uint32_t polls = polls_.load(std::memory_order_relaxed);
  lock_.lock_as_stranger();
  const Time start = Clock::now();
  const bool moved = engine_.poll(start);
  for (Time now = start, last_moved = start; moved && now - last_moved < linger &&
                                             now - start < longest_stay && !lock_.is_wanted() &&
                                             polls == polls_.load(std::memory_order_relaxed);) {
    now = Clock::now();
    if (engine_.poll(now)) last_moved = now;
  }
  lock_.unlock(nullptr);
  return moved;
}

}  // namespace oriel::dataplane
