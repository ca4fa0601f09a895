// The round trip of a path without queues.
#pragma once

#include <algorithm>
#include <utility>

#include "base/basics.hpp"

namespace oriel::transport {

/// The least sample of the last five to ten seconds. It expires, since the route may change to a
/// longer one.
class MinRtt {
 public:
  /// `Duration::max()` before the first sample.
  [[nodiscard]] Duration get() const noexcept { return std::min(earlier_, current_); }

  void on_sample(Duration rtt, Time now) noexcept {
    if (now >= period_ends_) {
      period_ends_ = now + std::chrono::seconds(5);
      earlier_ = std::exchange(current_, Duration::max());
    }
    current_ = std::min(current_, rtt);
  }

 private:
  Duration earlier_ = Duration::max();
  Duration current_ = Duration::max();
  Time period_ends_;
};

}  // namespace oriel::transport
