#include "transport/datagram/path/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace oriel::transport {
namespace {

// An engine is told the time once for several polls, so it cannot tell shorter delays apart.
constexpr Duration rtt_resolution = std::chrono::microseconds(20);
// How much longer than a short frame a full one may take with no queue: two hops at 1 Gbit/s. On a
// slower link the rest looks like a queue that never drains, and `Cubic` takes over.
constexpr Duration serialization = std::chrono::microseconds(25);

}  // namespace

Congestion::Congestion(const Config& config, Time now) noexcept
    : gso_frames_(config.gso_frames),
      limit_(config.window),
      delay_(static_cast<float>(limit_), config.host_jitter),
      cubic_(static_cast<float>(limit_)),
      buffer_share_(static_cast<float>(limit_)),
      long_path_(DelayControl::longest_path + config.host_jitter) {
  min_rtt_.on_sample(std::max(config.least_rtt, rtt_resolution), now);
}

int Congestion::bulk_allowance(std::size_t in_flight, int burst) const noexcept {
  const int limit = static_cast<int>(limit_);
  const int room = std::min({limit - static_cast<int>(in_flight), tokens(), burst});
  const int worthwhile = std::min({burst, limit / 4, is_loss_based_ ? pacer_.quantum() : burst});
  return room >= worthwhile ? room : 0;
}

// The peer delays its ACK for a number of frames that a small window may never reach, so a window
// that is in use asks for about four ACKs in each round.
[[gnu::noinline]] bool Congestion::on_frame_sent(const SendWindow& window, bool is_full,
                                                 Time now) noexcept {
  const std::size_t in_flight = window.in_flight() + 1;
  is_loss_based_ ? pacer_.on_sent() : delay_.on_sent();
  most_in_flight_ = std::max(most_in_flight_, in_flight);
  // From three quarters of the window on, `bulk_allowance` may wait for an ACK.
  if (in_flight < std::min(gso_frames_, limit_ - limit_ / 4) && !was_full_ && !round_.has_loss &&
      !is_loss_based_) {
    return false;
  }
  // While the window is full, a round starts with the first frame that its ACK lets go, which meets
  // the standing queue and not its own burst. A pacer that is too slow keeps few frames in flight,
  // and only a new sample can mend it.
  if (!timed_ && (was_full_ || in_flight >= std::min(few_frames, limit_) || round_.has_loss ||
                  tokens() < pacer_.depth() / 2)) {
    timed_ = {window.next(), is_full, now};
  } else if (4 * in_flight < limit_ || 4 * ++since_ack_request_ < limit_) {
    return false;
  }
  since_ack_request_ = 0;
  return true;
}

void Congestion::on_retransmitted(Sequence sequence, Time now) noexcept {
  is_loss_based_ ? pacer_.on_sent() : delay_.on_sent();
  if (timed_ && timed_->sequence == sequence) end_round(now);
}

[[gnu::noinline]] void Congestion::on_ack(const FrameHeader& header, const LossRecovery& recovery,
                                          Time resumed_at, Time now) noexcept {
  has_heard_ = true;
  const bool is_marked = (header.flags & ecn_echo) != 0;
  if (is_loss_based_) {
    pacer_.refill(now);
    if (is_marked) decrease_cubic(header.acknowledged, 0, recovery.window(), now);
  }
  if (!timed_ || !recovery.has_arrived(timed_->sequence)) return;

  // A credit that has fallen is backpressure, which says nothing of the path.
  if (header.credit >= header.buffer_share) credit_ = std::max<float>(header.credit, 1);
  buffer_share_ = std::max<float>(header.buffer_share, 1);
  const Duration rtt = std::max(now - timed_->sent_at, rtt_resolution);
  previous_rtt_ = latest_rtt_ != Duration() ? latest_rtt_ : rtt;
  latest_rtt_ = rtt;
  min_rtt_.on_sample(rtt, now);
  if (timed_->is_full) min_full_rtt_.on_sample(rtt, now);
  // A window below one frame means many senders, which must all agree on where the queue starts.
  const Duration allowance = delay_.window() < 1 ? Duration() : serialization;
  const Duration unloaded = std::min({rtt, min_full_rtt_.get(), min_rtt_.get() + allowance});
  // If either side stopped polling, the delay need not be the network's. An older sample is then no
  // evidence of a queue either.
  round_.has_sample = (header.flags & after_poll_gap) == 0 && resumed_at <= timed_->sent_at;
  round_.rtt = round_.has_sample ? latest_rtt_ : unloaded;
  round_.queueing = round_.rtt - unloaded;
  round_.is_marked = is_marked;
  is_peer_backlogged_ = (header.flags & is_backlogged) != 0;
  end_round(now);
}

void Congestion::on_findings(const Scoreboard::Findings& findings, const SendWindow& window,
                             Time now) noexcept {
  if (!is_loss_based_) {
    delay_.on_lost(findings.lost);
    round_.has_loss |= findings.lost != 0;
    return;
  }
  if (findings.lost != 0) decrease_cubic(findings.next_when_lost, findings.lost, window, now);
  if (findings.not_lost == 0 || !decrease_ || decrease_->losses == 0) return;
  decrease_->losses -= std::min(decrease_->losses, findings.not_lost);
  if (decrease_->losses != 0) return;
  cubic_ = decrease_->before;
  follow_cubic(now);
}

// What happens to frames that were sent before the latest decrease is the same congestion.
void Congestion::decrease_cubic(Sequence next_when_sent, std::size_t losses,
                                const SendWindow& window, Time now) noexcept {
  if (decrease_ && (next_when_sent - decrease_->next - 1 >= window.next() - decrease_->next ||
                    now < decrease_->at + min_rtt_.get())) {
    decrease_->losses += decrease_->losses != 0 ? losses : 0;
    return;
  }
  decrease_ = {cubic_, window.next(), now, losses};
  cubic_.on_congestion();
  round_.has_loss = true;
  follow_cubic(now);
}

// Consecutive timeouts count as one loss: the peer may only have stopped polling. `Cubic` would be
// slow to make up for even one, so it waits for the probe to show a loss.
void Congestion::on_timeout(Time now) noexcept {
  if (is_loss_based_ || !std::exchange(has_heard_, false)) return;
  delay_.on_lost(1);
  round_.has_loss = true;
  end_round(now);
}

void Congestion::on_tick(Time now) noexcept {
  if (is_loss_based_) pacer_.refill(now);
  if (is_paused() && now >= pause_ends_) limit_ = 1;
}

void Congestion::end_round(Time now) noexcept {
  round_.used_window = 2 * most_in_flight_ >= limit_;
  was_full_ = most_in_flight_ >= std::max<std::size_t>(limit_, 2);
  choose_controller(now);
  if (is_loss_based_) {
    const Duration rtt = std::min(latest_rtt_, previous_rtt_);
    if (round_.used_window && !round_.has_loss) cubic_.on_round(rtt, max_cubic_window());
    follow_cubic(now);
  } else {
    delay_.on_round(round_, max_delay_window());
    follow_delay(now);
  }
  round_ = {round_.rtt, round_.queueing};
  most_in_flight_ = 0;
  timed_.reset();
}

// A flow cannot see its competitor leave, since `Cubic` keeps the queue full by itself. So it gives
// `DelayControl` another try, seldom enough that the rounds which that takes cost little.
void Congestion::choose_controller(Time now) noexcept {
  if (!is_loss_based_ && delay_.is_outcompeted()) {
    competes_until_ = now + std::max<Duration>(std::chrono::seconds(2), 500 * round_.rtt);
  }
  const bool is_long = latest_rtt_ != Duration() && min_rtt_.get() >= long_path_;
  const bool was_loss_based = std::exchange(is_loss_based_, is_long || now < competes_until_);
  if (was_loss_based && !is_loss_based_) delay_.restart(std::min(cubic_.window(), buffer_share_));
}

// The rate leaves some slack, so that the window and not the pacer sets the throughput. One long
// round trip, as when a host was busy, does not lower it.
void Congestion::follow_cubic(Time now) noexcept {
  constexpr float slack = 1.25F;
  constexpr float least_largest_burst = 64;
  limit_ = static_cast<std::size_t>(cubic_.window());
  pacer_.set_rate(slack * cubic_.window(), std::min(latest_rtt_, previous_rtt_),
                  std::max(least_largest_burst, buffer_share_ / 2));
  pacer_.refill(now);
}

void Congestion::follow_delay(Time now) noexcept {
  using Seconds = std::chrono::duration<float>;
  constexpr Seconds max_pause = std::chrono::milliseconds(5);
  const float window = delay_.window();
  if (window < 1) {
    const Seconds pause = std::min(Seconds(round_.rtt) * (1 / window - 1), max_pause);
    pause_ends_ = now + std::chrono::duration_cast<Duration>(pause);
    limit_ = 0;
    return;
  }
  const float whole = std::floor(window + carried_);
  carried_ += window - whole;
  limit_ = static_cast<std::size_t>(whole);
}

// A peer that cannot keep up is the bottleneck, and its buffer the queue. The window then falls
// gently towards this side's share of that buffer, and stops if the peer catches up.
float Congestion::max_cubic_window() const noexcept {
  return is_peer_backlogged_ ? std::min(credit_, std::max(buffer_share_, 0.9F * cubic_.window()))
                             : credit_;
}

// Frames beyond what the path holds wait in a queue, and a host that is slow to poll shows none to
// `DelayControl`. So the window exceeds this side's share of the peer's receive buffer only as far
// as the measured bandwidth-delay product calls for.
float Congestion::max_delay_window() const noexcept {
  if (!round_.used_window || latest_rtt_ == Duration()) return credit_;
  const float path_holds = static_cast<float>(most_in_flight_) *
                           (std::chrono::duration<float>(min_rtt_.get()) / latest_rtt_);
  return std::min(credit_, std::max(buffer_share_, 1.5F * path_holds));
}

}  // namespace oriel::transport
