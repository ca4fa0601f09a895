// An RDMA connection's receiving side: frames in order from both ways, and the ring's loan.
#include "transport/rdma/rdma_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

/// `frame` is at least that long.
Footer footer_of(Bytes frame) noexcept {
  return *reinterpret_cast<const Footer*>(frame.last(sizeof(Footer)).data());
}

}  // namespace

// What arrived before the link failed is delivered first.
std::size_t RdmaConnection::receive() {
  take_arrivals();
  if (link_.error() != success) is_shut_ = false;
  std::size_t count = 0;
  bool is_reading = borrower_.advance();
  for (; count < drivers::burst_size && error() == success && !is_reading && !is_shut_; ++count) {
    if (!waiting_.empty() && footer_of(waiting_.front()->bytes()).sequence == expected_) {
      is_reading = !on_frame(waiting_.front()->bytes(), waiting_.front());
      if (is_reading) break;
      waiting_.pop_front();
    } else if (ring_ != nullptr && ring_->holds(expected_)) {
      on_frame(ring_->slot(expected_), nullptr);
      ring_->release(expected_ - 1);
    } else {
      break;
    }
  }
  frames_received_ += count;
  if (link_.error() != success && count == 0) fail(link_.error());
  if (error() != success) {
    waiting_.clear();
    give_up_ring();
  } else if (link_.error() != success) {
    link_.mark_ready();
  }
  if (owes_acknowledgement_ |= expected_ - reported_ >= window / 4; owes_acknowledgement_) wake();
  return count;
}

// Credit counts at once, even while a loan holds up the frames that bring it.
void RdmaConnection::take_arrivals() {
  while (!link_.arrivals.empty()) {
    pools::FragmentPtr frame = link_.arrivals.pop_front();
    if (error() != success) continue;
    if (frame->size() < sizeof(Footer) ||
        !on_acknowledgement(footer_of(frame->bytes()).acknowledged)) {
      reject_frame();
    } else if (footer_of(frame->bytes()).kind != RdmaFrame::acknowledgement) {
      waiting_.push_back(std::move(frame));
    }
  }
}

// One from the ring may be older than one from the receive queue.
bool RdmaConnection::on_acknowledgement(Sequence acknowledged) noexcept {
  if (precedes(next_, acknowledged)) return false;
  if (!precedes(acknowledged_, acknowledged)) return true;
  acknowledged_ = acknowledged;
  if (lender_.take_back(acknowledged)) transport().note_progress();
  return true;
}

// Returns whether it is done with the frame. It counts only afterwards: a reply that acknowledged
// it would free its slot, or end its loan.
bool RdmaConnection::on_frame(Bytes frame, pools::Fragment* fragment) {
  const Footer footer = footer_of(frame);
  frame = frame.first(frame.size() - sizeof(Footer));
  is_deferred_ = false;
  const bool is_sound = footer.version == wire_version && footer.sequence == expected_ &&
                        footer.size <= frame.size() &&
                        (fragment != nullptr || footer.kind == RdmaFrame::runs) &&
                        on_acknowledgement(footer.acknowledged) &&
                        on_body(footer.kind, frame.last(footer.size), fragment);
  if (!is_sound) reject_frame();
  if (!is_deferred_) ++expected_;
  return !is_deferred_;
}

bool RdmaConnection::on_body(RdmaFrame kind, Bytes body, pools::Fragment* fragment) {
  constexpr unsigned heat_for_a_ring = 16;
  constexpr unsigned most_heat = 1 << 16;
  switch (kind) {
    case RdmaFrame::runs:
      if (body.size() + sizeof(Footer) <= pools::EagerRing::slot_size && heat_ < most_heat &&
          ++heat_ >= heat_for_a_ring && ring_ == nullptr && link_.places_in_order() &&
          (ring_ = transport().links().take_ring(heat_)) != nullptr) {
        ring_news_ = RdmaFrame::ring_offer;
        wake();
      }
      return deliver(body, fragment);
    case RdmaFrame::loan: {
      if (body.size() < sizeof loan_) return false;
      std::memcpy(&loan_, body.last(sizeof loan_).data(), sizeof loan_);
      const bool is_sound = deliver(body.first(body.size() - sizeof loan_), nullptr);
      loan_ = {};
      if (!is_deferred_) borrower_.recall();
      owes_acknowledgement_ |= !is_deferred_;
      return is_sound;
    }
    case RdmaFrame::ring_offer: {
      const auto* place = take<WirePlace>(body);
      if (place != nullptr) peers_ring_ = place->place();
      return place != nullptr;
    }
    case RdmaFrame::ring_recall:
      peers_ring_.reset();
      owes_ring_return_ = true;
      wake();
      return true;
    case RdmaFrame::ring_return:
      if (!has_recalled_ring_) return false;
      give_up_ring();
      return true;
    case RdmaFrame::close:
      mark_peer_left();
      fail(Errc::peer_lost);
      return true;
    case RdmaFrame::acknowledgement:
      break;
  }
  return false;
}

bool RdmaConnection::fetch(MutableBytes to) noexcept {
  if (to.size() > loan_.size) {
    reject_frame();
    return false;
  }
  is_deferred_ = !borrower_.take(loan_, to);
  return !is_deferred_;
}

void RdmaConnection::give_up_ring() noexcept {
  if (ring_ != nullptr) transport().links().give_back(*std::exchange(ring_, nullptr));
  ring_news_.reset();
  has_recalled_ring_ = false;
}

}  // namespace oriel::transport
