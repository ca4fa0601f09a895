// The loss-based congestion window, for long paths and for links that TCP shares.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/basics.hpp"

namespace oriel::transport {

/// CUBIC (RFC 9438), with its constants, so that it takes the same share as a TCP flow does. The
/// window is in frames, and grows once in each round trip, which a pacer smooths out.
class Cubic {
 public:
  explicit Cubic(float initial_window) noexcept : window_(initial_window) {}

  [[nodiscard]] float window() const noexcept { return window_; }

  /// Ends a round trip of length `rtt` in which the window was in use.
  void on_round(Duration rtt, float max_window) noexcept {
    constexpr float reno_increase = 3 * (1 - decrease) / (1 + decrease);
    if (is_in_slow_start_) {
      window_ = std::min(2 * window_, max_window);
      return;
    }
    const float seconds = std::chrono::duration<float>(rtt).count();
    past_plateau_ += seconds;
    reno_window_ += reno_increase;
    const float ahead = past_plateau_ + seconds;
    const float target = std::max(plateau_ + scale * ahead * ahead * ahead, reno_window_);
    window_ = std::min(std::clamp(target, window_, 1.5F * window_), max_window);
  }

  /// For a loss or an ECN mark, once in a round trip at most.
  void on_congestion() noexcept {
    constexpr float min_window = 2;
    // Slow start has doubled the window since the path last held it.
    if (is_in_slow_start_) window_ *= decrease;
    is_in_slow_start_ = false;
    // A flow that did not get back to its plateau has new company, and makes room for it.
    plateau_ = window_ < plateau_ ? window_ * (1 + decrease) / 2 : window_;
    reno_window_ = window_ = std::max(min_window, decrease * window_);
    past_plateau_ = -std::cbrt((plateau_ - window_) / scale);
  }

 private:
  static constexpr float decrease = 0.7F;
  static constexpr float scale = 0.4F;  // frames per cubed second

  float window_;
  float plateau_ = 0;       // the window at which the curve is flat
  float past_plateau_ = 0;  // in seconds of sending; negative on the way there
  float reno_window_ = 0;   // what Reno would have, which is more on a short path
  bool is_in_slow_start_ = true;
};

}  // namespace oriel::transport
