// Reads the records that senders write.
#include <algorithm>
#include <optional>

#include "match/inbox.hpp"

namespace oriel::match {
namespace {

/// Where the next `size` bytes go, or as many of them as fit.
MutableBytes room_for_piece(const Arrival& arrival, std::size_t size) {
  if (arrival.received >= arrival.place.size()) return {};
  const MutableBytes room = arrival.place.subspan(arrival.received);
  return room.first(std::min(size, room.size()));
}

/// A copy, since on shared memory the peer can change a record after it has been checked.
template <class Field>
std::optional<Field> take_copy(Bytes& body) noexcept {
  const auto* field = take<Field>(body);
  return field != nullptr ? std::optional(*field) : std::nullopt;
}

/// The description of a rendezvous message, unless it is out of place or its id is in use.
std::optional<Description> take_rendezvous(const Origin& origin, Bytes& body) noexcept {
  const auto description = take_copy<Description>(body);
  const bool is_sound =
      description && origin.assembling == nullptr && !origin.rendezvous.contains(description->id);
  return is_sound ? description : std::nullopt;
}

}  // namespace

using transport::for_each;
using transport::RecordHeader;

[[gnu::noinline]] Receive* Inbox::take_ordinary(Origin& origin, Tag tag) noexcept {
  Receive* receive = find_posted(origin, tag);
  if (receive == nullptr || receive->kind != Request::Kind::receive) return nullptr;
  unpost(*receive);
  return receive;
}

// The common case, a whole message for a posted receive, goes from the frame to the buffer here.
[[gnu::always_inline]] inline bool Inbox::on_record(Origin& origin, const RecordHeader& header,
                                                    Bytes body, pools::Fragment* frame) {
  const Tag tag = take<Envelope>(body)->tag;
  const auto kind = static_cast<MessageRecord>(header.kind);
  if (tag == any_tag) [[unlikely]]
    return false;
  Receive* receive = nullptr;
  if (kind == MessageRecord::whole) [[likely]] {
    if (from_anyone_.empty()) receive = origin.posted.take_ordinary(tag);
    if (receive == nullptr) receive = take_ordinary(origin, tag);
  }
  if (receive == nullptr) return on_other_record(origin, kind, tag, body, frame);
  const bool fits = body.size() <= receive->buffer.size();
  copy_bytes(receive->buffer.data(), fits ? body : body.first(receive->buffer.size()));
  receive->status = {origin.rank, tag, body.size()};
  receive->label = ++origin.label;
  if (replies_) [[unlikely]]
    replies_->on_received(origin.rank, origin.life, tag);
  origin.owed += envelope_cost + body.size();
  store_.finish(*receive, fits ? success : Errc::truncated);
  return true;
}

bool Inbox::on_messages(Rank source, Bytes records, pools::Fragment* frame) {
  Origin& origin = origin_of(source);
  const bool sound = for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
    if (body.size() < sizeof(Envelope)) return false;
    const transport::Sequence sequence = reinterpret_cast<const Envelope*>(body.data())->sequence;
    if (!origin.out_of_order.is_next(sequence)) [[unlikely]] {
      return keep_early(origin, sequence, {body.data() - sizeof header, body.data() + body.size()});
    }
    return on_record(origin, header, body, frame) &&
           (!origin.out_of_order.advance() || on_kept_records(origin));
  });
  const bool within_credit = origin.owed + origin.out_of_order.cost() <= most_owed;
  store_.settle(origin);
  return sound && within_credit;
}

// An early record was sent on credit like any other, which bounds the queue.
[[gnu::noinline]] bool Inbox::keep_early(Origin& origin, transport::Sequence sequence,
                                         Bytes record) {
  const std::size_t cost = OutOfOrderQueue::cost_of(record);
  if (origin.owed + origin.out_of_order.cost() + cost > most_owed ||
      !origin.out_of_order.keep(sequence, record)) {
    return false;
  }
  store_.charge(cost);
  return true;
}

[[gnu::noinline]] bool Inbox::on_kept_records(Origin& origin) {
  for (auto kept = origin.out_of_order.take_next(); !kept.empty();
       kept = origin.out_of_order.take_next()) {
    store_.refund(OutOfOrderQueue::cost_of(kept));
    Bytes body = kept;
    const RecordHeader& header = *take<RecordHeader>(body);
    if (!on_record(origin, header, body, nullptr)) return false;
    origin.out_of_order.advance();
  }
  return true;
}

[[gnu::noinline]] bool Inbox::on_other_record(Origin& origin, MessageRecord kind, Tag tag,
                                              Bytes body, pools::Fragment* frame) {
  switch (kind) {
    case MessageRecord::whole:
      ++origin.label;
      origin.owed += envelope_cost + body.size();
      on_whole(origin, tag, body, frame);
      return true;
    case MessageRecord::first_piece:
      return on_first_piece(origin, tag, body);
    case MessageRecord::announce:
      return on_announce(origin, tag, body);
    case MessageRecord::offer:
      return on_offer(origin, tag, body, frame);
    case MessageRecord::next_piece:
      return origin.assembling != nullptr && on_piece(*origin.assembling, body);
    case MessageRecord::stalled:
      store_.settle(origin);
      match_deferred(origin);
      scanner_.on_stalled(origin);
      return true;
    case MessageRecord::offers_end:
      if (!origin.scanning) return false;
      match_deferred(origin);
      scanner_.on_offers_end(origin);
      fail_hopeless(origin);
      return true;
    case MessageRecord::backlog_front:
      advance_front(origin, {origin.front.backlog, tag});
      return true;
    case MessageRecord::backlog_empty:
      end_backlog(origin);
      Scanner::on_backlog_empty(origin);
      fail_hopeless(origin);
      return true;
    case MessageRecord::label:
      origin.label = tag - 1;
      return true;
  }
  return false;
}

[[gnu::always_inline]] inline void Inbox::on_whole(Origin& origin, Tag tag, Bytes payload,
                                                   pools::Fragment* frame) {
  Arrival& arrival = store_.new_arrival(origin, {origin.rank, tag, payload.size()});
  store_.charge(arrival, envelope_cost + payload.size());
  store_.keep(arrival, payload, frame);
  match_or_queue(arrival, Age::newest);
}

bool Inbox::on_first_piece(Origin& origin, Tag tag, Bytes body) {
  const auto description = take_copy<Description>(body);
  if (!description || origin.assembling != nullptr) return false;
  const std::size_t size = description->size;
  if (size > eager_limit || body.size() >= size) return false;
  ++origin.label;
  origin.owed += envelope_cost + size;
  Arrival& arrival = store_.new_arrival(origin, {origin.rank, tag, size});
  if (must_wait(origin, tag)) {
    store_.charge(arrival, envelope_cost + size);
    if (!Store::move_to_heap(arrival)) {
      store_.release(arrival);
      origin.control.connection().fail(Errc::out_of_memory);
      return false;
    }
  }
  origin.assembling = &arrival;
  match_or_queue(arrival, Age::newest);
  return on_piece(arrival, body);
}

bool Inbox::on_announce(Origin& origin, Tag tag, Bytes body) {
  const auto description = take_rendezvous(origin, body);
  if (!description) return false;
  ++origin.label;
  origin.owed += envelope_cost;
  add_announced(origin, {origin.rank, tag, description->size}, description->id, origin.front);
  return true;
}

// An offer spends no credit, since it is kept only for a receive.
bool Inbox::on_offer(Origin& origin, Tag tag, Bytes body, pools::Fragment* frame) {
  const auto description = take_rendezvous(origin, body);
  const auto offer = take_copy<Offer>(body);
  if (!origin.scanning || !description || !offer) return false;
  const Status status{origin.rank, tag, description->size};
  const bool has_payload = body.size() == status.bytes;
  if (!has_payload && !body.empty()) return false;
  ++origin.label;
  // Returned messages that are older than the offer go first.
  const Position position{origin.front.backlog, offer->serial};
  if (Scanner::is_oldest_of_all(origin, *offer)) advance_front(origin, position);
  match_returned(origin, tag);
  if (!scanner_.on_offer(origin, status, *offer, find_posted(origin, tag))) return true;
  if (has_payload) {
    origin.tell(ControlRecord::clear_to_send, false, 0, description->id);
    on_whole(origin, tag, body, frame);
  } else {
    if (must_wait(origin, tag)) origin.tell(ControlRecord::keep, false, 0, description->id);
    add_announced(origin, status, description->id, position);
  }
  return true;
}

void Inbox::add_announced(Origin& origin, const Status& status, std::uint32_t id,
                          Position position) {
  Arrival& arrival = store_.new_arrival(origin, status);
  arrival.position = position;
  arrival.id = id;
  arrival.announced = true;
  origin.rendezvous.emplace(id, &arrival);
  if (must_wait(origin, status.tag)) store_.charge(arrival, envelope_cost);
  match_or_queue(arrival, Age::newest);
}

bool Inbox::on_data(Rank source, Bytes records) {
  Origin& origin = origin_of(source);
  return for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
    const auto id = take_copy<Le32>(body);
    const auto found = id ? origin.rendezvous.find(*id) : origin.rendezvous.end();
    if (found == origin.rendezvous.end() || found->second->announced) return false;
    switch (static_cast<DataRecord>(header.kind)) {
      case DataRecord::piece:
        return on_piece(*found->second, body);
      case DataRecord::loan:
        return on_loan(*found->second);
      case DataRecord::placed:
        return on_placed(*found->second, body);
    }
    return false;
  });
}

bool Inbox::on_piece(Arrival& arrival, Bytes piece) {
  if (piece.size() > arrival.expected - arrival.received) return false;
  const MutableBytes room = room_for_piece(arrival, piece.size());
  copy_bytes(room.data(), piece.first(room.size()));
  count_piece(arrival, piece.size());
  return true;
}

// A loan that cannot be read now comes again.
bool Inbox::on_loan(Arrival& arrival) {
  transport::Connection& connection = arrival.origin->control.connection();
  const std::size_t size = connection.loan_size();
  if (size == 0 || size > arrival.expected - arrival.received) return false;
  arrival.is_borrowing = !connection.take_loan(room_for_piece(arrival, size));
  if (!arrival.is_borrowing) count_piece(arrival, size);
  return true;
}

bool Inbox::on_placed(Arrival& arrival, Bytes body) {
  const auto size = take_copy<Le32>(body);
  if (!size || !arrival.is_expected || *size > arrival.expected - arrival.received) {
    return false;
  }
  count_piece(arrival, *size);
  return true;
}

void Inbox::count_piece(Arrival& arrival, std::size_t size) {
  arrival.received += size;
  if (arrival.received < arrival.expected) return;

  Origin& origin = *arrival.origin;
  if (origin.assembling == &arrival) {
    origin.assembling = nullptr;
  } else {
    origin.rendezvous.erase(arrival.id);
  }
  conclude(arrival);
}

}  // namespace oriel::match
