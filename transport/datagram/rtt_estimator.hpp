// Turns round-trip time (RTT) samples into the retransmission timeout (RTO).
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/basics.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// The smoothed RTT and RTT variation of RFC 6298, with its gains.
class RttEstimator {
 public:
  static constexpr Duration min_rto = std::chrono::microseconds(250);
  /// On a path of over 25 ms, the RTO may grow to two round trips instead.
  static constexpr Duration max_rto = std::chrono::milliseconds(50);

  /// Before the first sample, lengthens the guess to what a handshake took. One that took very long
  /// was only waiting for its peer to start.
  void on_handshake(Duration taken) noexcept {
    if (has_sample_ || taken <= smoothed_ || taken > max_rto) return;
    latest_ = smoothed_ = taken;
    variation_ = taken / 4;
  }
  void on_sample(Duration sample) noexcept {
    latest_ = sample;
    stretch_ = 1;
    if (!has_sample_) {
      smoothed_ = sample;
      variation_ = sample / 2;
      has_sample_ = true;
      return;
    }
    variation_ += (std::chrono::abs(sample - smoothed_) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  /// Doubles the RTO's upper bound until the next sample. Otherwise every frame on a longer path
  /// would be retransmitted, and so give none.
  void on_spurious_timeout() noexcept {
    if (stretch_ * max_rto < longest_rto) stretch_ *= 2;
  }

  /// Zero until there has been a sample.
  [[nodiscard]] Duration smoothed() const noexcept { return has_sample_ ? smoothed_ : Duration(); }

  /// An estimate that one long sample does not raise for long. Before the first it is a guess.
  [[nodiscard]] Duration recent() const noexcept { return std::min(smoothed_, latest_); }

  /// The RTO, doubled `backoffs` times.
  [[nodiscard]] Duration rto(unsigned backoffs) const noexcept {
    const Duration first = std::max(min_rto, smoothed_ + 4 * variation_ + max_ack_delay);
    const Duration most = std::min(std::max(2 * recent(), stretch_ * max_rto), longest_rto);
    return std::min(most, first * (1 << std::min(backoffs, 11U)));
  }

 private:
  static constexpr Duration longest_rto = 10 * max_rto;

  Duration smoothed_ = std::chrono::milliseconds(1);
  Duration latest_ = smoothed_;
  Duration variation_{};
  std::uint8_t stretch_ = 1;
  bool has_sample_ = false;
};

}  // namespace oriel::transport
