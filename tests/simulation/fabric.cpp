#include "tests/simulation/fabric.hpp"

namespace oriel::simulation {
namespace {

/// Ethernet's preamble, header, checksum and gap, IPv4 and UDP.
constexpr std::size_t framing = 66;

}  // namespace

Duration Fabric::time_for(std::size_t bytes) const {
  return std::chrono::nanoseconds(
      static_cast<long>(1000 * static_cast<double>(bytes) / links_.bytes_per_microsecond));
}

// Ranks are polled in a fixed order, which must not decide who gets the last of a buffer.
void Fabric::send(Frame frame, Time now) {
  Time& until = sending_until_[frame.from];
  if (until < now) until = now + std::chrono::nanoseconds(random_() % 2000);
  until += time_for(frame.bytes.size() + framing) / links_.uplink_speedup;
  approaching_.emplace(until, std::move(frame));
}

std::multimap<Time, Frame> Fabric::advance(Time now) {
  std::multimap<Time, Frame> leaving;
  while (!approaching_.empty() && approaching_.begin()->first <= now) {
    auto arrival = approaching_.extract(approaching_.begin());
    Frame& frame = arrival.mapped();
    Time& until = port_busy_until_[frame.to];
    const Duration queued = std::max(until - arrival.key(), Duration());
    const Duration own = time_for(frame.bytes.size() + framing);
    if (queued + own > time_for(links_.buffer_bytes)) {
      ++dropped_;
      continue;
    }
    frame.is_marked = queued > time_for(std::min(links_.marking_bytes, links_.buffer_bytes));
    arrival.key() = until = arrival.key() + queued + own;
    leaving.insert(std::move(arrival));
  }
  return leaving;
}

}  // namespace oriel::simulation
