#include "transport/datagram/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace oriel::transport {
namespace {

using Microseconds = std::chrono::duration<float, std::micro>;

constexpr float loss_rate_gain = 1.0F / 64;

// A smaller window tolerates more queueing, so a flow below its fair share gains on the others.
Microseconds target_queueing(float window) noexcept {
  return Microseconds(10 + 15 / std::sqrt(window));
}

}  // namespace

void Congestion::start(std::size_t initial_window, std::size_t max_window) noexcept {
  is_on_ = true;
  limit_ = std::min(initial_window, max_window);
  window_ = static_cast<float>(limit_);
  max_window_ = static_cast<float>(max_window);
}

// The minimum expires, since the route may change to a longer one.
void Congestion::on_rtt_sample(Duration rtt, Time now) noexcept {
  // An engine is told the time once for several polls, so it cannot tell shorter delays apart.
  constexpr Duration resolution = std::chrono::microseconds(20);
  if (now >= period_ends_) {
    period_ends_ = now + std::chrono::seconds(5);
    min_rtt_ = std::exchange(period_min_rtt_, Duration::max());
  }
  latest_rtt_ = std::max(rtt, resolution);
  period_min_rtt_ = std::min(period_min_rtt_, latest_rtt_);
  min_rtt_ = std::min(min_rtt_, latest_rtt_);
}

// With only a few frames in flight and no loss, none is timed, so small operations cause no extra
// ACKs. The peer delays its ACK until a quarter of its credit is used, which a smaller congestion
// window may never reach: such a window asks for about four ACKs in each round.
[[gnu::noinline]] bool Congestion::on_frame_sent(const SendWindow& window, std::size_t peer_credit,
                                                 Time now) noexcept {
  constexpr std::size_t few = 4;
  const std::size_t in_flight = window.in_flight() + 1;
  loss_rate_ -= loss_rate_ * loss_rate_gain;
  round_.used_window |= 2 * in_flight >= limit_;
  if (!timed_ && (in_flight >= std::min(few, limit_) || round_.has_loss)) {
    timed_ = {window.next(), window.outstanding() > sack_bits, now};
  } else if (limit_ >= peer_credit || 4 * in_flight < limit_ || 4 * ++since_ack_request_ < limit_) {
    return false;
  }
  since_ack_request_ = 0;
  return true;
}

void Congestion::on_retransmitted(Sequence sequence, Time now) noexcept {
  loss_rate_ -= loss_rate_ * loss_rate_gain;
  if (timed_ && timed_->sequence == sequence) end_round(now);
}

[[gnu::noinline]] void Congestion::on_ack(const FrameHeader& header, const SendWindow& window,
                                          Time resumed_at, Time now) noexcept {
  if (!timed_ || (!is_sacked(timed_->sequence, header.acknowledged, header.sack) &&
                  !window.is_acknowledged(timed_->sequence))) {
    return;
  }
  // If either side stopped polling, or the ACK waited for a gap to fill, the delay need not be the
  // network's. An older sample is then no evidence of a queue either.
  if ((header.flags & after_poll_gap) != 0 || resumed_at > timed_->sent_at ||
      (timed_->is_beyond_sack && round_.has_loss)) {
    latest_rtt_ = std::min(latest_rtt_, min_rtt_);
  } else {
    round_.has_sample = true;
    on_rtt_sample(now - timed_->sent_at, now);
  }
  round_.is_marked = (header.flags & ecn_echo) != 0;
  end_round(now);
}

void Congestion::on_lost(std::size_t frames) noexcept {
  if (frames == 0 || !is_on()) return;
  loss_rate_ += static_cast<float>(frames) * loss_rate_gain;
  round_.has_loss = true;
}

// Consecutive timeouts count as one loss: the peer may only have stopped polling.
void Congestion::on_timeout(Time now) noexcept {
  if (!is_on() || !std::exchange(has_heard_, false)) return;
  on_lost(1);
  end_round(now);
}

bool Congestion::on_tick(Time now) noexcept {
  if (!is_paused() || now < pause_ends_) return false;
  limit_ = 1;
  return true;
}

void Congestion::end_round(Time now) noexcept {
  constexpr float min_window = 1.0F / 32;
  constexpr Microseconds max_pause(5000);
  window_ = std::clamp(next_window(), min_window, max_window_);
  round_ = {};
  timed_.reset();
  if (window_ < 1) {
    const Microseconds pause = std::min(Microseconds(latest_rtt_) * (1 / window_ - 1), max_pause);
    pause_ends_ = now + std::chrono::duration_cast<Duration>(pause);
    limit_ = 0;
    return;
  }
  const float whole = std::floor(window_ + carried_);
  carried_ += window_ - whole;
  limit_ = static_cast<std::size_t>(whole);
}

// Loss alone is not congestion, or a noisy link would starve: it counts together with queueing, or
// when there is more of it than noise explains. Decreases are deep enough to drain the queue now
// and then, so that a flow that started behind a standing queue sees the true minimum RTT.
float Congestion::next_window() const noexcept {
  constexpr float loss_factor = 0.7F;
  constexpr float heavy_loss_rate = 0.05F;
  constexpr float min_window_without_queue = 8;
  constexpr float min_decrease = 0.2F;
  constexpr float max_decrease = 0.5F;
  constexpr Microseconds noise(8);
  const Microseconds queueing = latest_rtt_ - std::min(min_rtt_, latest_rtt_);
  const bool has_queue = queueing > noise;

  if (round_.has_loss && has_queue) return loss_factor * window_;
  if (round_.has_loss && (!round_.has_sample || loss_rate_ > heavy_loss_rate)) {
    return std::max(loss_factor * window_, std::min(window_, min_window_without_queue));
  }
  const Microseconds excess = queueing - target_queueing(window_);
  if (round_.has_sample && excess.count() > 0) {
    const float decrease = min_decrease + 0.8F * (excess / Microseconds(latest_rtt_));
    return window_ * (1 - std::min(decrease, max_decrease));
  }
  if (round_.is_marked) return window_ * (1 - min_decrease);
  if (!round_.used_window) return window_;
  // Additive increase makes competing flows converge. With no queue, the window grows faster.
  if (round_.has_sample && has_queue) return window_ + 1.0F / 32;
  return window_ + std::max(std::sqrt(window_), window_) / 16;
}

}  // namespace oriel::transport
