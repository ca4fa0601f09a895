// Counts the peers that are sending bulk data to this side, which share its receive buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/basics.hpp"

namespace oriel::transport {

/// Time is cut into periods. A peer counts once in each, and the count covers the last two.
class SenderCount {
 public:
  /// What each peer keeps: the latest period in which it was counted.
  using Stamp = std::uint8_t;

  void on_bulk_frame(Stamp& stamp) noexcept {
    if (std::exchange(stamp, period_) != period_) ++current_;
  }
  void on_tick(Time now) noexcept {
    constexpr Duration length = std::chrono::milliseconds(10);
    if (now < period_ends_) return;
    previous_ = now < period_ends_ + length ? current_ : 0;
    current_ = 0;
    period_ends_ = now + length;
    ++period_;
  }

  /// Each sender's part of a buffer of `frames`. Several leave room for probes and for newcomers.
  [[nodiscard]] std::uint16_t share_of(std::uint16_t frames) const noexcept {
    const unsigned senders = std::max(current_, previous_);
    if (senders <= 1) return frames;
    return static_cast<std::uint16_t>(std::max(1U, 3U * frames / 4 / senders));
  }

 private:
  Time period_ends_;
  unsigned current_ = 0;
  unsigned previous_ = 0;
  Stamp period_ = 1;
};

}  // namespace oriel::transport
