// The delay-based congestion window, which keeps queues short on a short path.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "base/basics.hpp"

namespace oriel::transport {

/// Sets a window, in frames, from the queueing delay, ECN marks and losses of each round trip. It
/// may fall below one frame, so that any number of senders can share a port.
class DelayControl {
 public:
  struct Round {
    Duration rtt{};
    Duration queueing{};
    bool has_sample = false;  ///< If not, those two are from an earlier round.
    bool is_marked = false;   ///< By a switch, with ECN.
    bool has_loss = false;
    bool used_window = false;  ///< At least half of it, so the sender is not application-limited.
  };

  /// A path with a longer round trip has more jitter than the queues that this tries to measure.
  static constexpr Duration longest_path = std::chrono::microseconds(150);

  /// Up to `host_jitter` of a round trip's excess is not the network's.
  DelayControl(float initial_window, Duration host_jitter) noexcept
      : window_(initial_window), host_jitter_(host_jitter) {}

  [[nodiscard]] float window() const noexcept { return window_; }
  /// Whether the delay has stayed through so many decreases that it cannot be this flow's queue:
  /// a loss-based flow is filling the buffer, or the link is too slow for this controller.
  [[nodiscard]] bool is_outcompeted() const noexcept { return rounds_over_target_ >= 16; }
  void restart(float window) noexcept {
    window_ = window;
    rounds_over_target_ = 0;
  }

  void on_sent() noexcept { loss_rate_ -= loss_rate_ * loss_rate_gain; }
  void on_lost(std::size_t frames) noexcept {
    loss_rate_ += static_cast<float>(frames) * loss_rate_gain;
  }
  void on_round(const Round& round, float max_window) noexcept {
    constexpr float min_window = 1.0F / 32;
    if (round.has_sample) {
      const bool is_slow_link = window_ < 1 && round.rtt >= longest_path + host_jitter_;
      rounds_over_target_ = excess(round).count() > 0 || is_slow_link ? rounds_over_target_ + 1 : 0;
    }
    window_ = std::clamp(next_window(round), min_window, max_window);
  }

 private:
  using Microseconds = std::chrono::duration<float, std::micro>;
  static constexpr float loss_rate_gain = 1.0F / 64;

  // A smaller window tolerates more queueing, so a flow below its fair share gains on the others.
  [[nodiscard]] Microseconds excess(const Round& round) const noexcept {
    return round.queueing - host_jitter_ - Microseconds(10 + 15 / std::sqrt(window_));
  }

  // Loss alone is not congestion, or a noisy link would starve: it counts together with queueing,
  // or when there is more of it than noise explains. Decreases are deep enough to drain the queue
  // now and then, so that a flow that started behind a standing queue sees the true minimum RTT.
  [[nodiscard]] float next_window(const Round& round) const noexcept {
    constexpr float loss_factor = 0.7F;
    constexpr float heavy_loss_rate = 0.05F;
    constexpr float min_window_without_queue = 8;
    constexpr float min_decrease = 0.2F;
    constexpr float max_decrease = 0.5F;
    constexpr Duration noise = std::chrono::microseconds(8);

    if (round.has_loss && round.queueing > noise) return loss_factor * window_;
    if (round.has_loss && (!round.has_sample || loss_rate_ > heavy_loss_rate)) {
      return std::max(loss_factor * window_, std::min(window_, min_window_without_queue));
    }
    if (round.has_sample && excess(round).count() > 0) {
      const float least = (window_ < 1 ? 1.5F : 1) * min_decrease;
      const float decrease = least + 0.8F * (excess(round) / Microseconds(round.rtt));
      return window_ * (1 - std::min(decrease, max_decrease));
    }
    // Senders that are down to pauses are many, and would all leave the port idle at once.
    if (round.is_marked) return window_ * (1 - (window_ < 1 ? 0.75F : 1) * min_decrease);
    if (!round.used_window) return window_;
    // Additive increase makes competing flows converge. With no queue, the window grows faster.
    if (round.has_sample && round.queueing > noise + host_jitter_) return window_ + 1.0F / 32;
    return window_ + std::max(std::sqrt(window_), window_) / 16;
  }

  float window_;
  float loss_rate_ = 0;  // a moving average over the frames sent
  Duration host_jitter_;
  unsigned rounds_over_target_ = 0;
};

}  // namespace oriel::transport
