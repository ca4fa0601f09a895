// Turns round-trip time (RTT) samples into the retransmission timeout (RTO).
#pragma once

#include <algorithm>
#include <chrono>

#include "base/basics.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// The smoothed RTT and RTT variation of RFC 6298, with its gains.
class RttEstimator {
 public:
  static constexpr Duration least_timeout = std::chrono::microseconds(250);
  static constexpr Duration longest_timeout = std::chrono::milliseconds(50);

  void measure(Duration sample) noexcept {
    if (!has_sample_) {
      smoothed_ = sample;
      variation_ = sample / 2;
      has_sample_ = true;
      return;
    }
    variation_ += (std::chrono::abs(sample - smoothed_) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  /// Zero until there has been a sample.
  [[nodiscard]] Duration smoothed() const noexcept { return has_sample_ ? smoothed_ : Duration(); }

  /// The RTO, doubled `backoffs` times.
  [[nodiscard]] Duration timeout(unsigned backoffs) const noexcept {
    const Duration first = std::max(least_timeout, smoothed_ + 4 * variation_ + max_ack_delay);
    return std::min(longest_timeout, first * (1 << std::min(backoffs, 8U)));
  }

 private:
  Duration smoothed_ = std::chrono::milliseconds(1);
  Duration variation_{};
  bool has_sample_ = false;
};

}  // namespace oriel::transport
