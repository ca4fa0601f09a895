#include "dataplane/progress/wire_sleep.hpp"

#include "dataplane/progress/backoff.hpp"
#include "dataplane/progress/wire_set.hpp"

namespace oriel::dataplane {

WireSleep::WireSleep() {
  wakeups_.descriptors.reserve(most_descriptors_in_a_node);
  wakeups_.add_descriptor(interrupt_.get());
}

transport::Wakeups& WireSleep::prepare() noexcept {
  wakeups_.clear();
  wakeups_.add_descriptor(interrupt_.get());
  return wakeups_;
}

WireSleep::Cause WireSleep::sleep(Time now, Duration idle_time, Time latest) noexcept {
  Duration longest = std::max(std::min(latest, wakeups_.deadline), now) - now;
  if (wakeups_.needs_polling) longest = std::min(longest, polling_interval(idle_time));
  return wait(wakeups_.descriptors.size(), longest);
}

WireSleep::Cause WireSleep::nap(Duration longest) noexcept { return wait(1, longest); }

WireSleep::Cause WireSleep::wait(std::size_t descriptors, Duration longest) noexcept {
  const auto count = std::chrono::nanoseconds(std::max(longest, Duration())).count();
  const timespec timeout{count / 1'000'000'000, count % 1'000'000'000};
  const int ready = ::ppoll(wakeups_.descriptors.data(), descriptors, &timeout, nullptr);
  withdraw_invitation();
  if (ready <= 0) return Cause::timeout;
  if (wakeups_.descriptors.front().revents == 0) return Cause::wire;
  interrupt_.lower();
  return Cause::interrupt;
}

}  // namespace oriel::dataplane
