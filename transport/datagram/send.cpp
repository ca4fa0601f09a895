// A datagram connection's sending side: numbering, keeping and resending frames.
#include "transport/datagram/checksum.hpp"
#include "transport/datagram/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using pools::Fragment;
using pools::FragmentPool;
using pools::FragmentPtr;

std::byte* DatagramConnection::reserve_frame() noexcept {
  // Peers that have stopped polling must not hold the whole pool between them.
  constexpr std::size_t window_when_short = 8;
  FragmentPool& pool = transport().pool();
  const std::size_t in_flight = window_.in_flight();
  // Bulk fills the congestion window, so a small operation may then take one frame more.
  const std::size_t limit = congestion_.limit();
  if (window_.flying() >= limit &&
      (window_.flying() > limit || limit == 0 || !has_deferred_writers())) {
    return nullptr;
  }
  if (in_flight >= peer_credit_ ||
      (pool.low() && (in_flight >= window_when_short || transport().is_at_frame_quota()))) {
    return nullptr;
  }
  building_ = pool.take_max(pools::Purpose::data);
  return building_ ? building_->data() + sizeof(FrameHeader) : nullptr;
}

void DatagramConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  FragmentPtr frame = std::move(building_);
  frame->resize(sizeof(FrameHeader) + size);
  FragmentPtr kept = keep_for_resending(*frame, segment);
  if (congestion_.is_on()) clock_frame();
  stamp(*frame, std::exchange(next_kind_, FrameKind::data), window_.next(), frame->tail());
  const Rail rail = rails_ ? rails_->choose(frame->mbuf.pkt_len, window_) : 0;
  stage(rail, std::move(frame));
  if (!measured_frame_ && transport().stamp_next_poll(*this)) measured_frame_ = window_.next();
  window_.push(std::move(kept), rail);
  --bulk_budget_;
  ++frames_sent_;
}

// A small frame is kept as an eager copy, which frees the large buffer and spares the port a locked
// instruction on a shared count. Memory that cannot be attached after all is copied in.
FragmentPtr DatagramConnection::keep_for_resending(Fragment& frame,
                                                   const ZeroCopySegment& segment) noexcept {
  FragmentPool& pool = transport().pool();
  FragmentPtr kept = frame.size() <= FragmentPool::eager_capacity ? pool.take_eager() : nullptr;
  Bytes attached = segment.bytes;
  if (!attached.empty()) {
    if (FragmentPtr user = kept ? describe(attached) : nullptr) {
      frame.chain(std::move(user));
      ++transport().counters().frames_attached;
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
  kept->owner = segment.owner;
  return kept;
}

// Null if the wire cannot send from that memory, or the pool has no fragment for it.
FragmentPtr DatagramConnection::describe(Bytes attached) noexcept {
  FragmentPool& pool = transport().pool();
  if (wire_.pinned_memory == nullptr) return pool.take_user(attached);
  const auto address = wire_.pinned_memory->device_address(attached);
  FragmentPtr user = address ? pool.take_user(attached) : nullptr;
  if (user) rte_mbuf_iova_set(&user->mbuf, *address);
  return user;
}

// If the owner changes the memory before a NIC has read it, the frame fails its CRC and is resent.
void DatagramConnection::abandon_attached(const Fragment& kept) const noexcept {
  if (wire_.pinned_memory == nullptr) return;
  wire_.pinned_memory->abandon({kept.attached, kept.attached_size});
}

// Every frame also carries the acknowledgement that is owed.
void DatagramConnection::stamp(Fragment& frame, FrameKind kind, Sequence sequence, Bytes attached,
                               std::uint16_t flags) noexcept {
  const auto credit = static_cast<std::uint16_t>(
      credit_ | flags | (has_met_resend_ ? acks_retransmission : 0) |
      (has_met_congestion_ ? ecn_echo : 0) | (transport().is_catching_up() ? was_away : 0));
  const std::uint64_t token =
      kind == FrameKind::hello ? params().identity.hello_token() : outbound_token_;
  const std::uint8_t version = header_version(kind);
  auto* header = new (frame.data())
      FrameHeader{0, version, kind, credit, token, sequence, reorder_.expected(), reorder_.sack()};
  header->crc = frame_crc(frame.bytes(), attached);
  if (kind == FrameKind::hello) return;
  owed_ = Owed::nothing;
  unacknowledged_ = 0;
  has_met_congestion_ = has_met_resend_ = false;
  acknowledge_at_.reset();
}

void DatagramConnection::stage(Rail rail, FragmentPtr frame) noexcept {
  frame->route = ways_[rail].route;
  transport().transmitter().stage(*ways_[rail].driver, std::move(frame));
}

// Always a copy: the port may still hold the original, and may hold this one after the
// acknowledgement has given attached memory back to its owner.
void DatagramConnection::resend(Fragment& kept) noexcept {
  FragmentPtr frame =
      transport().pool().take_copy(kept.as_built(), {kept.attached, kept.attached_size});
  if (!frame) return;
  stamp(*frame, FrameKind::urgent_data, kept.sequence, {}, is_retransmission);
  if (rails_) kept.rail = rails_->prefer(Rails::other(kept.rail));
  stage(kept.rail, std::move(frame));
  ++transport().counters().frames_resent;
  ++frames_resent_;
  measured_frame_.reset();  // its acknowledgement no longer shows a round trip
}

void DatagramConnection::resend_lost(std::size_t at_least) noexcept {
  Fragment* kept = nullptr;
  for (std::size_t count = 0;
       window_.has_lost() && (count < at_least || window_.flying() < congestion_.limit());
       ++count) {
    kept = &window_.take_lost(kept);
    resend(*kept);
    congestion_.count_sent();
    if (probe_ && probe_->sequence == kept->sequence) end_round();
  }
}

void DatagramConnection::send_control(Rail rail, FrameKind kind, Sequence sequence, Bytes body,
                                      std::size_t padded_size) noexcept {
  const FrameHeader blank{};
  FragmentPtr frame = transport().pool().take_copy(std::as_bytes(std::span(&blank, 1)), body);
  if (!frame) return;
  if (padded_size > frame->size()) [[unlikely]] {
    std::memset(frame->data() + frame->size(), 0, padded_size - frame->size());
    frame->resize(padded_size);
  }
  stamp(*frame, kind, sequence, {});
  stage(rail, std::move(frame));
}

void DatagramConnection::send_on_every_way(FrameKind kind, Bytes body,
                                           std::size_t padded_size) noexcept {
  send_control(0, kind, 0, body, padded_size);
  if (rails_) send_control(1, kind, 0, body, padded_size);
}

bool DatagramConnection::service() {
  if (state_ == State::ended) [[unlikely]] {
    report_loss();
    return false;
  }
  bulk_budget_ = drivers::burst_size;
  send_ready();
  if (owed_ == Owed::now) send_control(answer_rail_, FrameKind::acknowledgement);
  return bulk_budget_ <= 0 || state_ == State::ended;
}

const std::byte* DatagramConnection::first_attached(const void* owner) noexcept {
  const std::byte* first = nullptr;
  window_.for_each_attached(owner, [&](const Fragment& frame) {
    if (first == nullptr) first = frame.attached;
  });
  return first;
}

void DatagramConnection::move_attached(const void* owner, const std::byte* from,
                                       const std::byte* to) noexcept {
  window_.for_each_attached(owner, [&](Fragment& frame) {
    abandon_attached(frame);
    frame.attached = to + (frame.attached - from);
  });
}

}  // namespace oriel::transport
