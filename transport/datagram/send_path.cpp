// How a datagram connection builds a frame, keeps it for retransmission and transmits it.
#include <cstring>
#include <new>
#include <utility>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/datagram_poller.hpp"
#include "transport/datagram/padding.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using pools::Fragment;
using pools::FragmentPool;
using pools::FragmentPtr;

namespace {

/// Copies a small frame's body to an eager fragment. Both buffers are long enough, and a copy of
/// fixed length is inlined.
void copy_small_body(Fragment& to, const Fragment& from) {
  std::memcpy(to.data() + sizeof(FrameHeader), from.data() + sizeof(FrameHeader),
              FragmentPool::eager_capacity - sizeof(FrameHeader));
}

}  // namespace

bool DatagramConnection::service() {
  if (state() == State::ended) [[unlikely]] {
    report_loss();
    return false;
  }
  const int burst = burst_frames_;
  const std::size_t in_flight = window().in_flight();
  bulk_budget_ = congestion_
                     ? congestion_->bulk_allowance(in_flight, burst)
                     : std::min(burst, static_cast<int>(limit()) - static_cast<int>(in_flight));
  const bool may_have_more = bulk_budget_ == burst;
  send_ready();
  if (acks_.is_ack_due()) {
    const Sack sack = acks_.sack();
    send_control(acks_.rail(), FrameKind::acknowledgement, 0,
                 std::as_bytes(std::span(sack.data(), sack.size())));
  }
  return (may_have_more && bulk_budget_ <= 0) || state() == State::ended;
}

std::byte* DatagramConnection::reserve_frame() noexcept {
  // Bulk data keeps the congestion window full and the pacer empty, so a small operation may exceed
  // the one by a frame and the other by a few.
  constexpr int tokens_to_borrow = 8;
  const std::size_t in_flight = window().in_flight();
  const std::size_t most = limit();
  if (in_flight >= most && (in_flight > most || most == 0 || !has_deferred_writers()))
    return nullptr;
  if (congestion_ && congestion_->tokens() <= -tokens_to_borrow) return nullptr;

  // Peers that have stopped polling must not tie up the whole pool in unacknowledged frames. Once
  // it is low, each may have a small part of what is left.
  constexpr std::size_t least_window = 8;
  FragmentPool& pool = transport().pool();
  const std::size_t outstanding = window().outstanding();
  if (outstanding >= peer_credit_ ||
      (pool.low() && (outstanding >= std::max(least_window, pool.available() / 32) ||
                      transport().is_at_frame_quota()))) {
    return nullptr;
  }
  building_ = pool.take_max(pools::Purpose::data);
  return building_ ? building_->data() + sizeof(FrameHeader) : nullptr;
}

void DatagramConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  FragmentPtr frame = std::move(building_);
  if (sends_gso_ && segment.bytes.empty()) {
    size = pad_runs(frame->data() + sizeof(FrameHeader), size, frame_size() - sizeof(FrameHeader));
  }
  frame->resize(sizeof(FrameHeader) + size);
  Body body{body_of(*frame), segment.bytes};
  FragmentPtr kept;
  if (protection_.encrypts()) {
    kept = keep_plaintext(frame, body.tail.size());
  } else {
    kept = keep_for_retransmission(*frame, body.tail);
    body.head = body_of(*frame);
  }
  const std::size_t own_size = sizeof(FrameHeader) + body.head.size();
  const std::size_t whole_size = own_size + body.tail.size();
  if (!congestion_ && window().in_flight() + 1 >= std::min(Congestion::few_frames, limit())) {
    start_congestion_control();
  }
  const bool is_full = whole_size + 2 * largest_element > frame_size();
  if (congestion_ && congestion_->on_frame_sent(window(), is_full, transport().now())) {
    next_kind_ = FrameKind::urgent_data;
  }
  if (!recovery_.is_timing() && poller_.request_send_time(*this))
    recovery_.time_next_frame(transport().now());
  RailScheduler* scheduler = rails_.scheduler();
  const Rail rail = scheduler != nullptr ? scheduler->choose(whole_size, window()) : 0;
  const SentFrame& sent = recovery_.window().push(
      std::move(kept), rail,
      {body.tail.data(), segment.owner, static_cast<std::uint16_t>(body.tail.size()),
       static_cast<std::uint16_t>(own_size)});
  --bulk_budget_;
  ++frames_sent_;
  const FrameKind kind = std::exchange(next_kind_, FrameKind::data);
  if (whole_size > frame_size()) [[unlikely]]  // it was begun before the path MTU fell
    return send_in_pieces(sent, 0);
  if (frame) [[likely]]
    transmit(std::move(frame), body, rail, kind, sent.sequence);
}

[[gnu::noinline]] void DatagramConnection::start_congestion_control() noexcept {
  if (!is_shared_ || congestion_) return;
  const Congestion::Config config{limit(), rails_[0].driver->capabilities().host_jitter,
                                  recovery_.least_rtt(),
                                  sends_gso_ ? burst_frames_ + burst_frames_ / 2U : 0U};
  congestion_.reset(new (std::nothrow) ActiveCongestion(*this, config, transport().now()));
  if (congestion_) transport().reaper().add(*congestion_);
}

void DatagramConnection::ActiveCongestion::reap_if_idle() {
  const bool has_sent =
      std::exchange(frames_sent_when_checked, owner.frames_sent_) != owner.frames_sent_;
  if (!has_sent && owner.window().outstanding() == 0) owner.congestion_.reset();
}

// Returns the buffer to retransmit from, and leaves in `frame` another, of the right size, for the
// ciphertext. So the cipher is the only copy of a large body. An empty pool is treated as a loss.
[[gnu::always_inline]] inline FragmentPtr DatagramConnection::keep_plaintext(
    FragmentPtr& frame, std::size_t attached) noexcept {
  FragmentPool& pool = transport().pool();
  const std::size_t size = frame->size();
  FragmentPtr kept = size <= FragmentPool::eager_capacity ? pool.take_eager() : nullptr;
  if (kept) {
    copy_small_body(*kept, *frame);
  } else {
    kept = std::exchange(frame, pool.take_max(pools::Purpose::control));
  }
  if (frame) frame->resize(size + attached);
  return kept;
}

// The same in the clear, where the wire may share the buffer. A small frame is copied into an eager
// fragment, which frees the large buffer sooner and spares the port an atomic update of a shared
// reference count. User memory is chained to the frame, or else copied into it, and `attached` is
// then emptied.
[[gnu::always_inline]] inline FragmentPtr DatagramConnection::keep_for_retransmission(
    Fragment& frame, Bytes& attached) noexcept {
  FragmentPool& pool = transport().pool();
  FragmentPtr kept = frame.size() <= FragmentPool::eager_capacity ? pool.take_eager() : nullptr;
  if (!attached.empty()) {
    if (FragmentPtr user = kept ? map_user_memory(attached) : nullptr) {
      frame.chain(std::move(user));
      ++transport().counters().frames_attached;
    } else {
      copy_bytes(frame.data() + frame.size(), attached);
      frame.resize(frame.size() + attached.size());
      attached = {};
      kept.reset();
    }
  }
  if (!kept) return frame.share();
  copy_small_body(*kept, frame);
  return kept;
}

void DatagramConnection::send_control(Rail rail, FrameKind kind, Sequence sequence, Bytes body,
                                      std::size_t padded_size) noexcept {
  const FrameHeader blank{};
  FragmentPtr frame = transport().pool().take_copy(std::as_bytes(std::span(&blank, 1)), body);
  if (!frame) return;
  if (is_keepalive(kind)) transport().count_keepalive();
  if (padded_size > frame->size()) [[unlikely]] {
    std::memset(frame->data() + frame->size(), 0, padded_size - frame->size());
    frame->resize(padded_size);
  }
  transmit(std::move(frame), rail, kind, sequence);
}

void DatagramConnection::send_on_every_rail(FrameKind kind, Sequence sequence) noexcept {
  for (Rail rail = 0; rail < rails_.count(); ++rail) send_control(rail, kind, sequence);
}

// For a frame that holds its own plaintext.
void DatagramConnection::transmit(FragmentPtr frame, Rail rail, FrameKind kind, Sequence sequence,
                                  std::uint8_t flags) noexcept {
  const Body body{body_of(*frame), {}};
  transmit(std::move(frame), body, rail, kind, sequence, flags);
}

// Every frame but a hello leaves through here, and gets a new header with the current ACK.
[[gnu::always_inline]] inline void DatagramConnection::transmit(FragmentPtr frame, const Body& body,
                                                                Rail rail, FrameKind kind,
                                                                Sequence sequence,
                                                                std::uint8_t flags) noexcept {
  FrameHeader& header = header_of(*frame);
  header.kind = kind;
  header.sequence = sequence;
  if (poller_.backlog() > acks_.buffer_frames()) flags |= is_backlogged;
  acks_.write_ack(header, poller_.is_catching_up() ? flags | after_poll_gap : flags);
  header.version = wire_version;
  acks_.on_ack_sent(kind == FrameKind::acknowledgement);
  if (captures_plaintext_) [[unlikely]]
    capture(*rails_[rail].driver, drivers::Direction::out, header, body);
  if (!protection_.protect(header, body.head, body.tail)) [[unlikely]]
    return;
  frame->route = rails_[rail].route;
  const bool may_wait = sends_gso_ && waits_for_gso(*frame);
  transport().transmitter().stage(*rails_[rail].driver, std::move(frame), may_wait);
}

// A blank tag marks the copy as decrypted.
void DatagramConnection::capture(drivers::Driver& driver, drivers::Direction direction,
                                 FrameHeader header, const Body& body) noexcept {
  if (direction == drivers::Direction::out) {
    header.number = static_cast<std::uint32_t>(protection_.next_number());
    header.token = protection_.outbound_token();
  }
  header.tag = {};
  const FragmentPtr copy =
      body.head.empty() ? nullptr : transport().pool().take_copy(bytes_of(header), body.head);
  if (!copy) return;
  copy_bytes(copy->data() + copy->size(), body.tail);
  driver.capture_plaintext({copy->data(), copy->size() + body.tail.size()}, direction);
}

// Outside a poll, a long frame is sealed because it is full, so more is being written. It waits to
// share a GSO packet with that, until this connection is served. A zero-copy segment may not last
// so long.
inline bool DatagramConnection::waits_for_gso(const Fragment& frame) const noexcept {
  constexpr std::size_t least_long_frame = 1200;
  return frame.size() >= least_long_frame && frame.tail().empty() && ready_hook.is_linked();
}

// Zero-copy sends: user memory stays attached to its frames until they are acknowledged.

// Null if the wire cannot send from that memory, or the pool has no fragment to describe it.
FragmentPtr DatagramConnection::map_user_memory(Bytes attached) noexcept {
  FragmentPool& pool = transport().pool();
  if (pinned_memory_ == nullptr) return pool.take_user(attached);
  const auto address = pinned_memory_->device_address(attached);
  FragmentPtr user = address ? pool.take_user(attached) : nullptr;
  if (user) rte_mbuf_iova_set(&user->mbuf, *address);
  return user;
}

// The NIC may not have read the memory yet. If the user changes it first, the frame fails its CRC
// at the peer and is retransmitted.
void DatagramConnection::abandon_attached(const SentFrame& sent) const noexcept {
  if (pinned_memory_ != nullptr) pinned_memory_->abandon(sent.attached());
}

void DatagramConnection::relocate(const void* owner, Relocation& relocation) noexcept {
  recovery_.window().for_each_attached([&](SentFrame& sent) {
    if (sent.contents.owner != owner) return;
    abandon_attached(sent);
    sent.contents.attached = relocation.move(sent.contents.attached);
  });
}

}  // namespace oriel::transport
