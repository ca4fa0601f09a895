// How many frames one connection may have in a network that others share.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>

#include "base/basics.hpp"

namespace oriel::transport {

/// A window that is set once for each round trip, from the delay, marks and losses that it met.
/// Below one frame it paces: one frame, and then a pause.
class Congestion {
 public:
  /// What one timed frame showed.
  struct Round {
    std::optional<Duration> delay;  ///< Nothing if it was lost, or late.
    bool is_late = false;           ///< For a reason that need not be the network's.
    bool is_marked = false;         ///< By a switch, with ECN.
    bool has_loss = false;
    bool filled_window = false;
  };

  /// Until this, there is no limit. The window stays within `most` frames.
  void start(std::size_t first, std::size_t most) noexcept;

  [[nodiscard]] bool is_on() const noexcept { return most_ != 0; }
  /// Zero during a pause.
  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] bool is_paused() const noexcept { return limit_ == 0; }

  /// Each frame sent counts once, and again if it seems lost.
  void count_sent() noexcept { loss_share_ -= loss_share_ * loss_gain; }
  void count_lost(std::size_t frames) noexcept {
    loss_share_ += static_cast<float>(frames) * loss_gain;
  }

  /// Takes a round trip into the least that the path has shown.
  void measure(Duration delay, Time now) noexcept;
  void on_round(const Round& round, Time now) noexcept;
  /// Returns whether a pause has just ended.
  bool on_tick(Time now) noexcept;

 private:
  static constexpr float loss_gain = 1.0F / 64;

  [[nodiscard]] float next_window(const Round& round) const noexcept;

  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  float most_ = 0;
  float window_ = 0;
  float carried_ = 0;  // the fractions of a frame that earlier limits left out
  float loss_share_ = 0;
  Duration delay_{};
  Duration base_ = Duration::max();  // the least delay of this era and the last
  Duration least_of_era_ = Duration::max();
  Time era_ends_;
  Time pause_ends_;
};

}  // namespace oriel::transport
