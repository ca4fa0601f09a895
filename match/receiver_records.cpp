// Reads the records that senders write.
#include <algorithm>
#include <optional>

#include "match/receiver.hpp"

namespace oriel::match {
namespace {

/// Where the next `size` bytes go, or as many of them as fit.
MutableBytes room_for_piece(const InboundMessage& message, std::size_t size) {
  if (message.received >= message.buffer.size()) return {};
  const MutableBytes room = message.buffer.subspan(message.received);
  return room.first(std::min(size, room.size()));
}

/// A copy, since on shared memory the peer can change a record after it has been checked.
template <class Field>
std::optional<Field> take_copy(Bytes& body) noexcept {
  const auto* field = take<Field>(body);
  return field != nullptr ? std::optional(*field) : std::nullopt;
}

/// Empty if the record interrupts an eager message, or its id is in use.
std::optional<MessageInfo> take_rendezvous_info(const SourceState& peer, Bytes& body) noexcept {
  const auto info = take_copy<MessageInfo>(body);
  const bool is_valid = info && peer.assembling == nullptr && !peer.rendezvous.contains(info->id);
  return is_valid ? info : std::nullopt;
}

}  // namespace

using transport::for_each;
using transport::RecordHeader;

[[gnu::noinline]] Receive* Receiver::take_posted(SourceState& peer, Tag tag) noexcept {
  Receive* receive = find_posted(peer, tag);
  if (receive == nullptr || receive->kind == Request::Kind::claim) return nullptr;
  unpost(*receive);
  return receive;
}

// The fast path: an eager message for a posted receive is copied from the frame to the user's
// buffer.
[[gnu::always_inline]] inline bool Receiver::on_record(SourceState& peer,
                                                       const RecordHeader& header, Bytes body,
                                                       pools::Fragment* frame, Arrival arrival) {
  const Tag tag = take<Envelope>(body)->tag;
  const auto kind = static_cast<MessageRecord>(header.kind);
  if (tag == any_tag) [[unlikely]]
    return false;
  Receive* receive = nullptr;
  if (kind == MessageRecord::eager) [[likely]] {
    if (any_source_.empty()) receive = peer.posted.take_contiguous(tag);
    if (receive == nullptr) receive = take_posted(peer, tag);
  }
  if (receive == nullptr) return on_other_record(peer, kind, tag, body, frame, arrival);
  const bool fits = body.size() <= receive->buffer.size();
  const Bytes payload = fits ? body : body.first(receive->buffer.size());
  if (receive->kind == Request::Kind::receive) [[likely]] {
    copy_bytes(receive->buffer.data(), payload);
  } else {
    receive->staging->scatter(payload);
  }
  receive->status.source = peer.rank;
  receive->status.tag = tag;
  receive->status.bytes = body.size();
  peer.count_eager(body.size());
  receive->label = peer.label;
  if (replies_) [[unlikely]]
    note_client(*receive, peer.incarnation);
  receive->finish(fits ? success : Errc::truncated);
  return true;
}

bool Receiver::on_messages(Rank source, Bytes records, pools::Fragment* frame) {
  SourceState& peer = source_state(source);
  const bool is_valid =
      for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
        if (body.size() < sizeof(Envelope)) return false;
        const transport::Sequence sequence =
            reinterpret_cast<const Envelope*>(body.data())->sequence;
        if (!peer.out_of_order.is_next(sequence)) [[unlikely]] {
          return keep_out_of_order(peer, sequence,
                                   {body.data() - sizeof header, body.data() + body.size()});
        }
        return on_record(peer, header, body, frame, Arrival::in_order) &&
               (!peer.out_of_order.advance() || drain_out_of_order(peer));
      });
  const bool within_credit = peer.spent_credit + peer.out_of_order.cost() <= most_spent_credit;
  store_.return_credit(peer);
  return is_valid && within_credit;
}

// A record that is out of order has spent credit like any other, which bounds the queue.
[[gnu::noinline]] bool Receiver::keep_out_of_order(SourceState& peer, transport::Sequence sequence,
                                                   Bytes record) {
  const std::size_t cost = OutOfOrderQueue::cost_of(record);
  if (peer.spent_credit + peer.out_of_order.cost() + cost > most_spent_credit ||
      !peer.out_of_order.keep(sequence, record)) {
    return false;
  }
  store_.charge(cost);
  return true;
}

[[gnu::noinline]] bool Receiver::drain_out_of_order(SourceState& peer) {
  for (auto kept = peer.out_of_order.take_next(); !kept.empty();
       kept = peer.out_of_order.take_next()) {
    store_.refund(OutOfOrderQueue::cost_of(kept));
    Bytes body = kept;
    const RecordHeader& header = *take<RecordHeader>(body);
    if (!on_record(peer, header, body, nullptr, Arrival::kept_back)) return false;
    peer.out_of_order.advance();
  }
  return true;
}

[[gnu::noinline]] bool Receiver::on_other_record(SourceState& peer, MessageRecord kind, Tag tag,
                                                 Bytes body, pools::Fragment* frame,
                                                 Arrival arrival) {
  switch (kind) {
    case MessageRecord::eager:
      peer.count_eager(body.size());
      on_eager(peer, tag, body, frame);
      return true;
    case MessageRecord::eager_first:
      return on_eager_first(peer, tag, body);
    case MessageRecord::request_to_send:
      // While a record was kept back, its early pieces were dropped.
      return on_request_to_send(peer, tag, body, arrival == Arrival::in_order);
    case MessageRecord::offer:
      return on_offer(peer, tag, body, frame);
    case MessageRecord::eager_next:
      return peer.assembling != nullptr && on_piece(*peer.assembling, body);
    case MessageRecord::stalled:
      ++store_.flow_control_events;
      store_.return_credit(peer);
      match_deferred(peer);
      scanner_.on_stalled(peer);
      return true;
    case MessageRecord::offers_end:
      ++store_.flow_control_events;
      if (!peer.scanning) return false;
      match_deferred(peer);
      scanner_.on_offers_end(peer);
      fail_unmatchable(peer);
      return true;
    case MessageRecord::backlog_front:
      advance_front(peer, {peer.front.backlog, tag});
      return true;
    case MessageRecord::backlog_empty:
      end_backlog(peer);
      BacklogScanner::on_backlog_empty(peer);
      fail_unmatchable(peer);
      return true;
    case MessageRecord::label:
      peer.label = tag - 1;
      return true;
  }
  return false;
}

[[gnu::always_inline]] inline void Receiver::on_eager(SourceState& peer, Tag tag, Bytes payload,
                                                      pools::Fragment* frame) {
  InboundMessage& message = store_.new_message(peer, {peer.rank, tag, payload.size()});
  store_.charge(message, envelope_cost + payload.size());
  store_.keep(message, payload, frame);
  match_or_queue(message, Age::newest);
}

bool Receiver::on_eager_first(SourceState& peer, Tag tag, Bytes body) {
  const auto info = take_copy<MessageInfo>(body);
  if (!info || peer.assembling != nullptr) return false;
  const std::size_t size = info->size;
  if (size > eager_limit || body.size() >= size) return false;
  peer.count_eager(size);
  InboundMessage& message = store_.new_message(peer, {peer.rank, tag, size});
  if (has_no_buffer(peer, tag)) {
    store_.charge(message, envelope_cost + size);
    if (!MessageStore::move_to_heap(message)) {
      store_.release(message);
      peer.control.connection().fail(Errc::out_of_memory);
      return false;
    }
  }
  peer.assembling = &message;
  match_or_queue(message, Age::newest);
  return on_piece(message, body);
}

bool Receiver::on_request_to_send(SourceState& peer, Tag tag, Bytes body,
                                  bool may_take_early_data) {
  const auto info = take_rendezvous_info(peer, body);
  if (!info) return false;
  ++peer.label;
  peer.spent_credit += envelope_cost;
  add_rendezvous(peer, {peer.rank, tag, info->size}, info->id, peer.front, may_take_early_data);
  return true;
}

// An offer spends no credit, since it is kept only for a receive.
bool Receiver::on_offer(SourceState& peer, Tag tag, Bytes body, pools::Fragment* frame) {
  const auto info = take_rendezvous_info(peer, body);
  const auto offer = take_copy<Offer>(body);
  if (!peer.scanning || !info || !offer) return false;
  const Status status{peer.rank, tag, info->size};
  const bool has_payload = body.size() == status.bytes;
  if (!has_payload && !body.empty()) return false;
  ++peer.label;
  // Requeued messages that are older than the offer must match first.
  const Position position{peer.front.backlog, offer->serial};
  if (BacklogScanner::is_oldest_of_all(peer, *offer)) advance_front(peer, position);
  match_requeued(peer, tag);
  if (!scanner_.on_offer(peer, status, *offer, find_posted(peer, tag))) return true;
  if (has_payload) {
    peer.send_control(ControlRecord::clear_to_send, false, 0, info->id);
    on_eager(peer, tag, body, frame);
  } else {
    if (has_no_buffer(peer, tag))
      peer.send_control(ControlRecord::accept_offer, false, 0, info->id);
    add_rendezvous(peer, status, info->id, position, false);
  }
  return true;
}

void Receiver::add_rendezvous(SourceState& peer, const Status& status, std::uint32_t id,
                              Position position, bool may_take_early_data) {
  InboundMessage& message = store_.new_message(peer, status);
  message.position = position;
  message.id = id;
  message.needs_clear_to_send = true;
  peer.rendezvous.emplace(id, &message);
  const bool must_wait = has_no_buffer(peer, status.tag);
  if (must_wait) store_.charge(message, envelope_cost);
  message.takes_early_data = may_take_early_data && !must_wait;
  match_or_queue(message, Age::newest);
}

bool Receiver::on_data(Rank source, Bytes records) {
  SourceState& peer = source_state(source);
  return for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
    const auto chunk = decode_data(header, body);
    const auto found = chunk ? peer.rendezvous.find(chunk->id) : peer.rendezvous.end();
    const bool is_cleared = found != peer.rendezvous.end() && !found->second->needs_clear_to_send;
    if (!is_cleared) return chunk && chunk->kind == DataRecord::early_piece;
    switch (chunk->kind) {
      case DataRecord::early_piece:
        return !found->second->takes_early_data || on_piece(*found->second, chunk->body);
      case DataRecord::piece:
        return on_piece(*found->second, chunk->body);
      case DataRecord::remote_buffer:
        return on_remote_buffer(*found->second);
      case DataRecord::placed:
        return on_placed(*found->second, chunk->body);
    }
    return false;
  });
}

bool Receiver::on_piece(InboundMessage& message, Bytes piece) {
  if (piece.size() > message.expected - message.received) return false;
  const MutableBytes room = room_for_piece(message, piece.size());
  copy_bytes(room.data(), piece.first(room.size()));
  count_piece(message, piece.size());
  return true;
}

// If the read cannot finish now, the transport delivers this record again.
bool Receiver::on_remote_buffer(InboundMessage& message) {
  transport::Connection& connection = message.peer->control.connection();
  const std::size_t size = connection.bulk().remote_buffer_size();
  if (size == 0 || size > message.expected - message.received) return false;
  message.is_fetching = !connection.bulk().fetch(room_for_piece(message, size));
  if (!message.is_fetching) count_piece(message, size);
  return true;
}

bool Receiver::on_placed(InboundMessage& message, Bytes body) {
  const auto size = take_copy<Le32>(body);
  if (!size || !message.is_buffer_posted || *size > message.expected - message.received) {
    return false;
  }
  count_piece(message, *size);
  return true;
}

void Receiver::count_piece(InboundMessage& message, std::size_t size) {
  message.received += size;
  if (message.received < message.expected) return;

  SourceState& peer = *message.peer;
  if (peer.assembling == &message) {
    peer.assembling = nullptr;
  } else {
    peer.rendezvous.erase(message.id);
  }
  complete_message(message);
}

}  // namespace oriel::match
