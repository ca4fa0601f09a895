#include "transport/datagram/loss_recovery.hpp"

#include <algorithm>
#include <utility>

namespace oriel::transport {

Scoreboard& LossRecovery::scoreboard() {
  if (!scoreboard_) scoreboard_ = Scoreboard::make(window_, heap_);
  return *scoreboard_;
}

LossRecovery::Findings LossRecovery::on_ack(const FrameHeader& header,
                                            std::span<const SackBlock> blocks, Time now) {
  Findings findings;
  scoreboard().on_ack(header, blocks, rtt_.recent(), now, findings);
  on_plain_ack(header, now);
  if (!blocks.empty()) backoffs_ = 0;
  if (timed_frame_ && has_arrived(*timed_frame_)) take_sample(now);
  // More than a round trip is likelier to be a gap in this side's polling.
  reordering_ = std::max(reordering_, std::min(findings.reordering, rtt_.recent()));
  return detect_losses(findings, now);
}

void LossRecovery::on_ack_after_timeout(const FrameHeader& header) noexcept {
  const bool had_probed = std::exchange(has_probed_, false);
  if ((header.flags & acks_retransmission) != 0) {
    backoffs_ = 0;
  } else if (had_probed) {
    rtt_.on_spurious_timeout();
  }
}

// The reordering window starts at RACK's quarter of a round trip, and widens to twice what the path
// is seen to need. Each loss narrows it a little, so that it follows a path that has settled.
Duration LossRecovery::reordering_window() const noexcept {
  return std::max(rtt_.recent() / 4, 2 * reordering_);
}

Time LossRecovery::next_timeout() const noexcept {
  const std::optional<Time> overtaken =
      scoreboard_ ? scoreboard_->first_overtaken_at() : std::nullopt;
  return std::min(retransmit_timer_.deadline(),
                  overtaken ? *overtaken + reordering_window() : Time::max());
}

LossRecovery::Findings LossRecovery::detect_losses(Findings findings, Time now) {
  scoreboard_->detect_losses(reordering_window(), now, findings);
  if (findings.lost != 0) reordering_ -= reordering_ / 32;
  if (scoreboard_->empty()) scoreboard_.reset();
  return findings;
}

void LossRecovery::on_retransmitted(SentFrame& frame, Rail rail, Time now) {
  // The timer waits for the oldest frame, whose new copy needs a round trip of its own.
  if (frame.sequence == window_.oldest()) retransmit_timer_.stop();
  if (timed_frame_ == frame.sequence) timed_frame_.reset();
  scoreboard_->on_retransmitted(frame, rail, now);
}

void LossRecovery::lose_rail(Rail rail) {
  if (window_.outstanding() != 0) scoreboard().lose_rail(rail);
}

// The timed frame may be waiting for a peer that has stopped polling, which is no round trip. But
// before the first sample, it is likelier that the path is longer than the first guess.
std::size_t LossRecovery::on_timeout() {
  if (rtt_.smoothed() != Duration()) timed_frame_.reset();
  has_probed_ = true;
  return scoreboard().on_timeout(backoffs_ > 1);
}

}  // namespace oriel::transport
