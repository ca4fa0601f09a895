// Reads the records that senders write.
#include <algorithm>

#include "match/inbox.hpp"

namespace oriel::match {
namespace {

/// Where the next `size` bytes go, or as many of them as fit.
MutableBytes room_for_piece(const Arrival& arrival, std::size_t size) {
  if (arrival.received >= arrival.place.size()) return {};
  const MutableBytes room = arrival.place.subspan(arrival.received);
  return room.first(std::min(size, room.size()));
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
  origin.heard_life = origin.life;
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
      return origin.out_of_order.keep(sequence,
                                      {body.data() - sizeof header, body.data() + body.size()});
    }
    return on_record(origin, header, body, frame) &&
           (!origin.out_of_order.advance() || on_kept_records(origin));
  });
  const bool within_credit = origin.owed <= initial_credit + envelope_cost + eager_limit;
  store_.settle(origin);
  return sound && within_credit;
}

[[gnu::noinline]] bool Inbox::on_kept_records(Origin& origin) {
  for (auto kept = origin.out_of_order.take_next(); !kept.empty();
       kept = origin.out_of_order.take_next()) {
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
    case MessageRecord::whole: {
      ++origin.label;
      Arrival& arrival = store_.new_arrival(origin, {origin.rank, tag, body.size()});
      origin.owed += envelope_cost + body.size();
      store_.charge(arrival, envelope_cost + body.size());
      store_.keep(arrival, body, frame);
      match_or_queue(arrival, Age::newest);
      return true;
    }
    case MessageRecord::first_piece:
    case MessageRecord::announce:
    case MessageRecord::offer:
      return on_described(origin, kind, tag, body);
    case MessageRecord::next_piece:
      return origin.assembling != nullptr && on_piece(*origin.assembling, body);
    case MessageRecord::stalled:
      store_.settle(origin);
      scanner_.on_stalled(origin);
      return true;
    case MessageRecord::offers_end:
      scanner_.on_offers_end(origin);
      return true;
    case MessageRecord::label:
      origin.label = tag - 1;
      return true;
  }
  return false;
}

bool Inbox::on_described(Origin& origin, MessageRecord kind, Tag tag, Bytes body) {
  const auto* description = take<Description>(body);
  if (description == nullptr || origin.assembling != nullptr) return false;
  const Status status{origin.rank, tag, description->size};
  const bool eager = kind == MessageRecord::first_piece;
  if (eager ? status.bytes > eager_limit || body.size() >= status.bytes
            : origin.fetching.contains(description->id)) {
    return false;
  }
  ++origin.label;
  Receive* receive = find_posted(origin, tag);
  const bool claimed = receive != nullptr && receive->kind == Request::Kind::claim;
  const std::size_t cost = envelope_cost + (eager ? status.bytes : 0);
  if (kind != MessageRecord::offer) {
    origin.owed += cost;
  } else if (!scanner_.on_offer(origin, status, receive)) {
    return true;
  } else if (claimed) {
    origin.tell(ControlRecord::keep, false, 0, description->id);
  }

  Arrival& arrival = store_.new_arrival(origin, status);
  arrival.id = description->id;
  arrival.announced = !eager;
  if (receive == nullptr || claimed) {
    store_.charge(arrival, cost);
    if (eager && !Store::move_to_heap(arrival)) {
      store_.release(arrival);
      origin.control.connection().fail(Errc::out_of_memory);
      return false;
    }
  }
  if (eager) origin.assembling = &arrival;
  match_or_queue(arrival, Age::newest);
  return !eager || on_piece(arrival, body);
}

bool Inbox::on_data(Rank source, Bytes records) {
  Origin& origin = origin_of(source);
  return for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
    const auto* id = take<Le32>(body);
    const auto found = id != nullptr ? origin.fetching.find(*id) : origin.fetching.end();
    if (found == origin.fetching.end()) return false;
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
  const auto* size = take<Le32>(body);
  if (size == nullptr || !arrival.is_expected || *size > arrival.expected - arrival.received) {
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
    origin.fetching.erase(arrival.id);
  }
  conclude(arrival);
}

}  // namespace oriel::match
