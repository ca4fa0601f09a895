#include "transport/datagram/scoreboard.hpp"

#include <algorithm>
#include <bit>

namespace oriel::transport {
namespace {

using SentStatus = SentFrame::Status;

}  // namespace

static_assert(sizeof(Scoreboard) <= pools::RecyclingHeap::block_size);

Scoreboard::Scoreboard(SendWindow& window, std::pmr::polymorphic_allocator<> allocator)
    : window_(window),
      entries_(allocator),
      sacked_(allocator),
      first_(window.oldest()),
      scanned_(first_),
      latest_arrived_{Order{first_}, Order{first_}},
      resent_(allocator),
      overtaken_(allocator),
      lost_(allocator) {}

Scoreboard::Entry& Scoreboard::entry(Sequence sequence) {
  while (entries_.size() <= sequence - first_) {
    SentFrame* frame = empty() ? window_.find(first_) : SendWindow::after(*entries_.back().frame);
    entries_.push_back({frame, {frame->sequence + 1}});
  }
  return entries_[sequence - first_];
}

Scoreboard::Entry* Scoreboard::find(const Transmission& transmission) noexcept {
  if (precedes(transmission.sequence, first_)) return nullptr;
  Entry& sent = entries_[transmission.sequence - first_];
  return sent.frame->status == SentStatus::in_flight && sent.order.resend == transmission.resend
             ? &sent
             : nullptr;
}

void Scoreboard::on_ack(const FrameHeader& header, std::span<const SackBlock> blocks, Duration rtt,
                        Time now, Findings& findings) {
  while (first_ != header.acknowledged) {
    if (!empty()) {
      on_arrived(entries_.front(), header, rtt, now, findings);
      entries_.pop_front();
    }
    if (++first_ % SackBlock::frames == 0 && !sacked_.empty()) sacked_.pop_front();
  }
  // Constant reordering keeps a scoreboard for ever, and a number that fell half of the sequence
  // space behind would seem to be ahead.
  if (precedes(scanned_, first_)) scanned_ = first_;
  for (Order& latest : latest_arrived_) {
    if (precedes(latest.next, first_)) latest = {first_};
  }
  if (!window_.has_lost()) lost_.clear();

  const Sequence base = SackBlock::start_of(first_);
  for (const SackBlock& block : blocks) {
    const Sequence offset = block.first - base;
    if (offset >= window_.next() - base || offset % SackBlock::frames != 0) continue;
    const std::size_t index = offset / SackBlock::frames;
    if (index >= sacked_.size()) sacked_.resize(index + 1);
    for (std::uint64_t news = block.arrived & ~sacked_[index]; news != 0; news &= news - 1) {
      const int bit = std::countr_zero(news);
      const Sequence sequence = block.first + bit;
      if (sequence - first_ >= window_.next() - first_) continue;
      on_arrived(entry(sequence), header, rtt, now, findings);
      sacked_[index] |= std::uint64_t{1} << bit;
    }
  }
}

// A retransmission keeps its frame's number, so the ACK does not say which copy arrived. One that
// comes in under half a round trip must be for an earlier copy. For the retransmission to overtake
// others, the ACK must also say that some retransmission has arrived.
void Scoreboard::on_arrived(Entry& arrived, const FrameHeader& ack, Duration rtt, Time now,
                            Findings& findings) noexcept {
  SentFrame& frame = *arrived.frame;
  if (frame.status == SentStatus::sacked) return;
  const bool was_resent = arrived.order.resend != 0;
  const bool is_early = now - arrived.resent_at < rtt / 2;
  const bool is_resend =
      was_resent && (ack.flags & acks_retransmission) != 0 && (arrived.is_probe || !is_early);

  if (arrived.overtaken_at != Time() && !arrived.is_probe && (!was_resent || is_early)) {
    findings.reordering = std::max({findings.reordering, now - arrived.overtaken_at, Duration(1)});
    if (was_resent || frame.status == SentStatus::lost) ++findings.not_lost;
  }
  const Order order = is_resend ? arrived.order : Order{frame.sequence + 1};
  for (const Rail rail : {Rail{0}, Rail{1}}) {
    // A probe left a whole timeout after the others, which is more than rails differ by.
    const bool is_comparable = rail == frame.rail || (is_resend && arrived.is_probe);
    if (is_comparable && latest_arrived_[rail].is_before(order)) latest_arrived_[rail] = order;
  }
  window_.set_status(frame, SentStatus::sacked);
}

bool Scoreboard::overtake(Entry& sent, Time now) {
  if (!sent.order.is_before(latest_arrived_[sent.frame->rail])) return false;
  overtaken_.push_back({sent.frame->sequence, sent.order.resend});
  sent.overtaken_at = now;
  return true;
}

void Scoreboard::detect_losses(Duration reordering_window, Time now, Findings& findings) {
  const Order latest = latest_arrived_[latest_arrived_[0].is_before(latest_arrived_[1]) ? 1 : 0];
  for (; Order{scanned_ + 1}.is_before(latest); ++scanned_) {
    Entry& sent = entry(scanned_);
    if (find({scanned_, 0}) != nullptr && !overtake(sent, now)) break;
  }
  for (; !resent_.empty(); resent_.pop_front()) {
    Entry* sent = find(resent_.front());
    if (sent != nullptr && !overtake(*sent, now)) break;
  }
  for (; !overtaken_.empty(); overtaken_.pop_front()) {
    Entry* sent = find(overtaken_.front());
    if (sent == nullptr) continue;
    if (now - sent->overtaken_at < reordering_window) break;
    declare_lost(*sent);
    sent->is_probe = false;
    if (findings.lost++ == 0 || precedes(findings.next_when_lost, sent->order.next)) {
      findings.next_when_lost = sent->order.next;
    }
  }
}

// A frame that is lost again has held up the cumulative ACK for longest, so it goes first.
void Scoreboard::declare_lost(Entry& sent) {
  const Sequence sequence = sent.frame->sequence;
  sent.order.resend != 0 ? lost_.push_front(sequence) : lost_.push_back(sequence);
  window_.set_status(*sent.frame, SentStatus::lost);
}

// The newest frame in flight is a tail loss probe: its ACK exposes any other losses, so a peer that
// was only slow costs one retransmission and not a whole window. The oldest goes too once there is
// reason to miss it, since it is the one frame that a receiver with no room still takes.
std::size_t Scoreboard::on_timeout(bool is_repeated) {
  const auto probe_with = [this](Entry& sent) {
    lost_.push_front(sent.frame->sequence);
    window_.set_status(*sent.frame, SentStatus::lost);
    sent.is_probe = true;
  };
  const bool misses_oldest = is_repeated || window_.in_flight() != window_.outstanding();
  entry(window_.next() - 1);
  const auto newest = std::find_if(entries_.rbegin(), entries_.rend(), [](const Entry& sent) {
    return sent.frame->status == SentStatus::in_flight;
  });
  const bool has_newest = newest != entries_.rend();
  if (has_newest) probe_with(*newest);
  if (has_newest && (!misses_oldest || &*newest == &entries_.front())) return 1;
  probe_with(entries_.front());
  return has_newest ? 2 : 1;
}

void Scoreboard::lose_rail(Rail rail) {
  entry(window_.next() - 1);
  for (Entry& sent : entries_) {
    if (sent.frame->status != SentStatus::in_flight || sent.frame->rail != rail) continue;
    declare_lost(sent);
    sent.overtaken_at = Time();
  }
}

SentFrame& Scoreboard::next_lost() noexcept {
  for (;; lost_.pop_front()) {
    if (precedes(lost_.front(), first_)) continue;
    SentFrame& frame = *entries_[lost_.front() - first_].frame;
    if (frame.status == SentStatus::lost) return frame;
  }
}

void Scoreboard::on_retransmitted(SentFrame& frame, Rail rail, Time now) {
  Entry& sent = entry(frame.sequence);
  sent.order = {window_.next(), ++resends_};
  sent.resent_at = now;
  resent_.push_back({frame.sequence, resends_});
  frame.rail = rail;
  window_.set_status(frame, SentStatus::in_flight);
}

}  // namespace oriel::transport
