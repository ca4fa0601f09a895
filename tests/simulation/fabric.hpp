// One switch with a link to each rank, whose output ports have small buffers.
#pragma once

#include <map>
#include <random>

#include "tests/simulation/frame.hpp"

namespace oriel::simulation {

struct Links {
  double bytes_per_microsecond = 1250;  ///< 10 Gbit/s.
  std::size_t buffer_bytes = 48'000;
  std::size_t marking_bytes = ~std::size_t{0};  ///< A frame that finds more queued gets ECN's mark.
  int uplink_speedup = 1;  ///< How much faster than the switch's ports the senders' links are.
};

class Fabric {
 public:
  explicit Fabric(const Links& links) : links_(links) {}

  /// The frame reaches the switch once its sender's link has carried it.
  void send(Frame frame, Time now);
  /// Switches the frames that have come by `now`, and gives them by when they leave their ports.
  std::multimap<Time, Frame> advance(Time now);

  [[nodiscard]] std::size_t dropped() const { return dropped_; }

 private:
  [[nodiscard]] Duration time_for(std::size_t bytes) const;

  Links links_;
  std::map<Rank, Time> sending_until_;
  std::map<Rank, Time> port_busy_until_;
  std::multimap<Time, Frame> approaching_;
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a run must repeat
  std::size_t dropped_ = 0;
};

}  // namespace oriel::simulation
