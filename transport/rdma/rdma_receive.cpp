// An RDMA connection's receiving side: frames in order, from the receive queue and the eager ring.
#include "transport/rdma/rdma_connection.hpp"
#include "transport/rdma/rdma_poller.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

/// `frame` must be long enough to hold one.
Footer footer_of(Bytes frame) noexcept {
  return *reinterpret_cast<const Footer*>(frame.last(sizeof(Footer)).data());
}

}  // namespace

// What arrived before the link failed is delivered first.
std::size_t RdmaConnection::receive() {
  take_arrivals();
  if (link_.error() != success) is_paused_ = false;
  std::size_t count = 0;
  bool is_reading = reader_.advance();
  for (; count < drivers::burst_size && error() == success && !is_reading && !is_paused_; ++count) {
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
    release_ring();
  } else if (link_.error() != success) {
    link_.mark_ready();
  }
  if (owes_acknowledgement_ |= expected_ - reported_ >= window / 4; owes_acknowledgement_) wake();
  return count;
}

// Acknowledgements take effect at once, even while an RDMA read holds up the frames that bear them.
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

// An acknowledgement from the ring may be older than one from the receive queue.
bool RdmaConnection::on_acknowledgement(Sequence acknowledged) noexcept {
  if (precedes(next_, acknowledged)) return false;
  if (!precedes(acknowledged_, acknowledged)) return true;
  acknowledged_ = acknowledged;
  if (offered_.release(acknowledged)) transport().note_progress();
  return true;
}

// Returns whether it has finished with the frame. `expected_` advances only after delivery, since a
// reply that acknowledged the frame would let the peer reuse its slot or its remote buffer.
bool RdmaConnection::on_frame(Bytes frame, pools::Fragment* fragment) {
  const Footer footer = footer_of(frame);
  frame = frame.first(frame.size() - sizeof(Footer));
  is_deferred_ = false;
  const bool is_valid = footer.version == wire_version && footer.sequence == expected_ &&
                        footer.size <= frame.size() &&
                        (fragment != nullptr || footer.kind == RdmaFrame::runs) &&
                        on_acknowledgement(footer.acknowledged) &&
                        on_body(footer.kind, frame.last(footer.size), fragment);
  if (!is_valid) reject_frame();
  if (!is_deferred_) ++expected_;
  return !is_deferred_;
}

bool RdmaConnection::on_body(RdmaFrame kind, Bytes body, pools::Fragment* fragment) {
  constexpr unsigned least_rate_for_ring = 16;
  constexpr unsigned max_rate = 1 << 16;
  switch (kind) {
    case RdmaFrame::runs:
      if (body.size() + sizeof(Footer) <= pools::EagerRing::slot_size &&
          small_frame_rate_ < max_rate && ++small_frame_rate_ >= least_rate_for_ring &&
          ring_ == nullptr && link_.places_in_order() &&
          (ring_ = poller_.take_ring(small_frame_rate_)) != nullptr) {
        ring_control_ = RdmaFrame::ring_offer;
        wake();
      }
      return deliver(body, fragment);
    case RdmaFrame::remote_buffer: {
      if (body.size() < sizeof descriptor_) return false;
      std::memcpy(&descriptor_, body.last(sizeof descriptor_).data(), sizeof descriptor_);
      remote_buffer_size_ = descriptor_.size;
      const bool is_valid = deliver(body.first(body.size() - sizeof descriptor_), nullptr);
      remote_buffer_size_ = 0;
      if (!is_deferred_) reader_.cancel();
      owes_acknowledgement_ |= !is_deferred_;
      return is_valid;
    }
    case RdmaFrame::ring_offer: {
      const auto* place = take<WirePlace>(body);
      if (place != nullptr) remote_ring_ = place->place();
      return place != nullptr;
    }
    case RdmaFrame::ring_revoke:
      remote_ring_.reset();
      owes_ring_return_ = true;
      wake();
      return true;
    case RdmaFrame::ring_return:
      if (!has_revoked_ring_) return false;
      release_ring();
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
  if (to.size() > remote_buffer_size_) {
    reject_frame();
    return false;
  }
  is_deferred_ = !reader_.fetch(descriptor_, to);
  return !is_deferred_;
}

void RdmaConnection::release_ring() noexcept {
  if (ring_ != nullptr) poller_.free_ring(*std::exchange(ring_, nullptr));
  ring_control_.reset();
  has_revoked_ring_ = false;
}

}  // namespace oriel::transport
