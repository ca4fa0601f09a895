// Turns measured round trips into the time to wait before a resend.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/basics.hpp"

namespace oriel::transport {

/// How long an acknowledgement waits for a frame to ride on.
inline constexpr Duration max_ack_delay = std::chrono::microseconds(50);

/// A smoothed mean and deviation, with the gains of RFC 6298.
class RttEstimator {
 public:
  static constexpr Duration least_timeout = std::chrono::microseconds(250);
  static constexpr Duration longest_timeout = std::chrono::milliseconds(50);

  void measure(Duration sample) noexcept {
    if (!measured_) {
      mean_ = sample;
      deviation_ = sample / 2;
      measured_ = true;
      return;
    }
    deviation_ += (std::chrono::abs(sample - mean_) - deviation_) / 4;
    mean_ += (sample - mean_) / 8;
  }

  /// Zero until there has been a sample.
  [[nodiscard]] Duration mean() const noexcept { return measured_ ? mean_ : Duration(); }

  /// Doubles with each timeout in a row.
  [[nodiscard]] Duration timeout(unsigned timeouts) const noexcept {
    const Duration first = std::max(least_timeout, mean_ + 4 * deviation_ + max_ack_delay);
    return std::min(longest_timeout, first * (1 << std::min(timeouts, 8U)));
  }

 private:
  Duration mean_ = std::chrono::milliseconds(1);
  Duration deviation_{};
  bool measured_ = false;
};

}  // namespace oriel::transport
