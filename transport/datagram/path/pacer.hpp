// Spreads a large window's frames over the round trip.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/basics.hpp"

namespace oriel::transport {

/// A token bucket, counted in frames. Without it, a sender that resumes would put its whole window
/// into a ring or a switch's buffer at once.
class Pacer {
 public:
  /// Lets `frames` go in each `period`. The bucket holds two milliseconds' worth, so that a sender
  /// that is polled late can catch up, but never more than `largest_burst`.
  void set_rate(float frames, Duration period, float largest_burst) noexcept {
    constexpr float least_burst = 16;
    per_second_ = frames / std::chrono::duration<float>(period).count();
    depth_ = std::max(least_burst, std::min(per_second_ / 500, largest_burst));
  }

  void refill(Time now) noexcept {
    const std::chrono::duration<float> elapsed = now - std::exchange(filled_at_, now);
    tokens_ = std::min(depth_, tokens_ + per_second_ * elapsed.count());
  }
  void on_sent() noexcept { tokens_ = std::max(tokens_ - 1, -depth_); }

  /// Negative after frames that did not wait for their tokens.
  [[nodiscard]] int tokens() const noexcept { return static_cast<int>(tokens_); }
  [[nodiscard]] int depth() const noexcept { return static_cast<int>(depth_); }
  /// How many tokens are worth waiting for.
  [[nodiscard]] int quantum() const noexcept { return depth() / 4; }
  /// When there will be that many, or `Time::max()` if there are.
  [[nodiscard]] Time next_quantum() const noexcept {
    if (tokens() >= quantum()) return Time::max();
    const std::chrono::duration<float> wait((static_cast<float>(quantum()) - tokens_) /
                                            per_second_);
    return filled_at_ + std::chrono::ceil<Duration>(wait);
  }

 private:
  float per_second_ = 0;
  float depth_ = 0;
  float tokens_ = 0;
  Time filled_at_;
};

}  // namespace oriel::transport
