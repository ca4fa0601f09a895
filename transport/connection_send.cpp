// A connection's sending side: numbering, keeping and resending frames.
#include "transport/checksum.hpp"
#include "transport/connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using pools::Fragment;
using pools::FragmentPool;
using pools::FragmentPtr;

void Connection::wake() noexcept { transport_.wake(*this); }

void Connection::schedule(Source& source) noexcept {
  if (!source.scheduled.is_linked()) sources_.push_back(source);
  wake();
}

FragmentPtr Connection::admit_frame() noexcept {
  // Peers that have stopped polling must not hold the whole pool between them.
  constexpr std::size_t window_when_short = 8;
  FragmentPool& pool = transport_.pool();
  const std::size_t in_flight = window_.in_flight();
  if (in_flight >= peer_credit_ || (in_flight >= window_when_short && pool.low())) return nullptr;
  return pool.take_max(pools::Purpose::data);
}

void Connection::send_frame(FragmentPtr frame, const Attachment& attachment) noexcept {
  FragmentPtr kept = keep_for_resending(*frame, attachment);
  stamp(*frame, std::exchange(next_kind_, FrameKind::data), window_.next(), frame->tail());
  transport_.transmitter().stage(*path_.driver, std::move(frame));
  if (!measured_frame_ && transport_.stamp_next_poll(*this)) measured_frame_ = window_.next();
  window_.push(std::move(kept));
  --bulk_budget_;
}

// A small frame is kept as an eager copy, which frees the large buffer and spares the port a locked
// instruction on a shared count. Memory that cannot be attached after all is copied in.
FragmentPtr Connection::keep_for_resending(Fragment& frame, const Attachment& attachment) noexcept {
  FragmentPool& pool = transport_.pool();
  FragmentPtr kept = frame.size() <= FragmentPool::eager_capacity ? pool.take_eager() : nullptr;
  Bytes attached = attachment.bytes;
  if (!attached.empty()) {
    if (FragmentPtr user = kept ? pool.take_user(attached) : nullptr) {
      frame.chain(std::move(user));
      ++transport_.counters().frames_attached;
    } else {
      copy_bytes(frame.data() + frame.size(), attached);
      frame.resize(frame.size() + attached.size());
      attached = {};
      kept.reset();
    }
  }
  if (kept) {
    // Both buffers are long enough, and a fixed length needs no call.
    std::memcpy(kept->data() + sizeof(FrameHeader), frame.data() + sizeof(FrameHeader),
                FragmentPool::eager_capacity - sizeof(FrameHeader));
  } else {
    kept = frame.share();
  }
  kept->built_size = static_cast<std::uint16_t>(frame.size());
  kept->attached = attached.data();
  kept->attached_size = static_cast<std::uint16_t>(attached.size());
  kept->borrower = attachment.borrower;
  return kept;
}

// Every frame also carries the acknowledgement that is owed.
void Connection::stamp(Fragment& frame, FrameKind kind, Sequence sequence,
                       Bytes attached) noexcept {
  auto* header = new (frame.data()) FrameHeader{0,
                                                wire_version,
                                                kind,
                                                static_cast<std::uint16_t>(wire_.receive_frames),
                                                kind == FrameKind::hello ? 0 : outbound_token_,
                                                sequence,
                                                reorder_.expected(),
                                                reorder_.selective()};
  header->crc = frame_crc(frame.bytes(), attached);
  frame.route = path_.route;
  if (kind == FrameKind::hello) return;
  owed_ = Owed::nothing;
  unacknowledged_ = 0;
  acknowledge_at_.reset();
}

// Always a copy: the port may still hold the original, and may hold this one after the
// acknowledgement has given attached memory back to its owner.
void Connection::resend(const Fragment& kept) noexcept {
  FragmentPtr frame =
      transport_.pool().take_copy(kept.as_built(), {kept.attached, kept.attached_size});
  if (!frame) return;
  stamp(*frame, FrameKind::urgent_data, kept.sequence, {});
  transport_.transmitter().stage(*path_.driver, std::move(frame));
  ++transport_.counters().frames_resent;
  measured_frame_.reset();  // its acknowledgement no longer shows a round trip
}

void Connection::send_control(FrameKind kind, Bytes body) noexcept {
  const FrameHeader blank{};
  FragmentPtr frame = transport_.pool().take_copy(std::as_bytes(std::span(&blank, 1)), body);
  if (!frame) return;
  stamp(*frame, kind, 0, {});
  transport_.transmitter().stage(*path_.driver, std::move(frame));
}

bool Connection::service() {
  if (state_ == State::ended) [[unlikely]] {
    report_loss();
    return false;
  }
  bulk_budget_ = drivers::burst_size;
  if (outbox_.queued_frames() != 0) [[unlikely]]
    outbox_.drain();
  if (!sources_.empty()) pump_sources();
  if (outbox_.can_attach()) outbox_.seal();
  if (owed_ == Owed::now) send_control(FrameKind::acknowledgement);
  return bulk_budget_ <= 0 || state_ == State::ended;
}

// The source that went first goes last next time.
void Connection::pump_sources() {
  decltype(sources_) waiting;
  waiting.swap(sources_);
  Source& first = waiting.front();
  while (!waiting.empty()) {
    Source& source = waiting.front();
    waiting.pop_front();
    sources_.push_back(source);
    source.pump();
  }
  if (!sources_.empty() && &sources_.front() == &first) {
    sources_.splice(sources_.end(), sources_, sources_.begin());
  }
}

}  // namespace oriel::transport
