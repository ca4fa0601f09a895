// What the standby thread sleeps on while the program is away.
#pragma once

#include <sys/timerfd.h>

#include <atomic>

#include "dataplane/progress/backoff.hpp"
#include "dataplane/progress/wire_set.hpp"

namespace oriel::dataplane {

/// A program that returns must keep its frames from waking the standby, and have it resume its
/// naps. Waking it for that would cost the program's first operation two context switches. So the
/// program takes the wires out of the set, and starts a timer in it. Changes need the engine.
class StandbyWatch {
 public:
  /// Throws `out_of_memory`.
  StandbyWatch()
      : timer_(base::check_descriptor_call(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                                           "timerfd_create")),
        set_(timer_.get()) {}

  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }

  /// For the standby. Watches what `wires` lists, and says in `own` how to sleep on that.
  void start(const transport::Wakeups& wires, transport::Wakeups& own) {
    if (!is_on_.exchange(true, std::memory_order_relaxed)) set_timer({});
    own.needs_polling = !set_.watch(wires) || wires.needs_polling;
    own.add_descriptor(set_.get());
    own.add_deadline(wires.deadline);
  }
  /// For the program. The standby's sleep ends after one nap's time.
  void stop() noexcept {
    if (is_on()) [[unlikely]]
      stop_now();
  }

 private:
  [[gnu::cold, gnu::noinline]] void stop_now() noexcept {
    is_on_.store(false, std::memory_order_relaxed);
    set_.forget();
    set_timer(nap_time);
  }
  // It also clears an expiry. Zero stops the timer.
  void set_timer(std::chrono::nanoseconds delay) const noexcept {
    const itimerspec setting{{}, {0, delay.count()}};
    ::timerfd_settime(timer_.get(), 0, &setting, nullptr);
  }

  std::atomic<bool> is_on_ = false;
  base::Descriptor timer_;
  WireSet set_;
};

}  // namespace oriel::dataplane
