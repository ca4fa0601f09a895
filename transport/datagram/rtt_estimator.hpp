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
  static constexpr Duration min_rto = std::chrono::microseconds(250);
  static constexpr Duration max_rto = std::chrono::milliseconds(50);

  void on_sample(Duration sample) noexcept {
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
  [[nodiscard]] Duration rto(unsigned backoffs) const noexcept {
    const Duration first = std::max(min_rto, smoothed_ + 4 * variation_ + max_ack_delay);
    return std::min(max_rto, first * (1 << std::min(backoffs, 8U)));
  }

 private:
  Duration smoothed_ = std::chrono::milliseconds(1);
  Duration variation_{};
  bool has_sample_ = false;
};

}  // namespace oriel::transport
