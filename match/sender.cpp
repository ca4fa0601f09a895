#include "match/sender.hpp"

#include <limits>

namespace oriel::match {

using transport::Channel;
using transport::IfFull;
using transport::RecordHeader;

Sender::Sender(transport::Connection& connection, Store& store, std::uint32_t context) noexcept
    : messages_(connection, transport::Service::messages, context),
      store_(store),
      data_(connection, transport::Service::message_data, context) {
  messages_.set_credit(initial_credit);
  data_.set_credit(std::numeric_limits<std::int64_t>::max());  // each piece was asked for
}

void Sender::resume(const Memo& memo) noexcept {
  next_sequence_ = memo.next_sequence;
  label_ = memo.label;
  next_id_ = memo.next_id;
  messages_.set_credit(memo.credit);
  eager_ = memo.eager;
  gone_ = memo.gone;
  refresh();
}

// A message that fits in one frame travels in one, so that it can be lent where it arrives. A
// longer one is never left half written.
[[gnu::noinline]] bool Sender::write_longer(Tag tag, Bytes data) {
  constexpr std::size_t frame_overhead =
      sizeof(transport::FrameHeader) + sizeof(transport::RunHeader) + overhead;
  if (data.size() > eager_limit) return false;
  if (frame_overhead + data.size() <= connection().max_payload()) {
    if (!messages_.make_room(overhead + data.size(), IfFull::refuse)) return false;
    copy_bytes(start_record(MessageRecord::whole, tag, data.size()), data);
  } else {
    std::size_t size =
        messages_.make_room_for_piece(overhead + sizeof(Description), data.size(), IfFull::refuse);
    if (size == Channel::no_room) return false;
    std::byte* at = start_record(MessageRecord::first_piece, tag, sizeof(Description) + size);
    copy_bytes(transport::write(at, Description{data.size(), 0}), data.first(size));
    for (Bytes rest = data.subspan(size); !rest.empty(); rest = rest.subspan(size)) {
      size = messages_.make_room_for_piece(overhead, rest.size(), IfFull::queue);
      copy_bytes(start_record(MessageRecord::next_piece, tag, size), rest.first(size));
    }
  }
  messages_.spend(envelope_cost + data.size());
  return true;
}

bool Sender::describe(MessageRecord kind, Send& send) {
  const auto make_room = [this] {
    return messages_.make_room(overhead + sizeof(Description), IfFull::refuse);
  };
  if (!write_labelled(send.label, make_room)) return false;
  transport::write(start_record(kind, send.status.tag, sizeof(Description)),
                   Description{send.status.bytes, send.id});
  if (!std::exchange(send.known_to_receiver, true)) described_.emplace(send.id, &send);
  return true;
}

void Sender::signal(MessageRecord kind) { messages_.post(kind, 0, Envelope{next_sequence_++, 0}); }

void Sender::enqueue(Send& send) {
  send.id = next_id_++;
  send.known_to_receiver = false;
  backlog_.push_back(send);
  if (next_to_offer_ == nullptr) next_to_offer_ = &send;
  has_news_ = true;
  flowing_ = false;
  connection().schedule(*this);
}

bool Sender::withdraw(Send& send) noexcept {
  if (send.known_to_receiver) return false;
  leave_backlog(send);
  return true;
}

void Sender::leave_backlog(Send& send) noexcept {
  const auto next = backlog_.erase(backlog_.iterator_to(send));
  if (next_to_offer_ == &send) next_to_offer_ = next == backlog_.end() ? nullptr : &*next;
  refresh();
}

void Sender::pump() {
  const bool messages_need_room = held_still_ ? advance_offers() : advance_backlog();
  const bool streams_go_on = advance_streams();
  if (!messages_need_room && !streams_go_on) scheduled.unlink();
}

bool Sender::advance_backlog() {
  while (!backlog_.empty() && messages_.has_credit()) {
    Send& send = backlog_.front();
    if (eager_ && !send.synchronous && send.status.bytes <= eager_limit) {
      const auto write = [&] { return write_eager(send.status.tag, send.stream.rest()); };
      if (!write_labelled(send.label, write)) return true;
      if (send.known_to_receiver) described_.erase(send.id);
      leave_backlog(send);
      store_.finish(send, success);
    } else {
      if (!describe(MessageRecord::announce, send)) return true;
      messages_.spend(envelope_cost);
      leave_backlog(send);
    }
  }
  if (!backlog_.empty() && has_news_ && !stall_reported_) {
    signal(MessageRecord::stalled);
    has_news_ = false;
    stall_reported_ = true;
  }
  return false;
}

bool Sender::advance_offers() {
  if (!offering_) return false;
  while (next_to_offer_ != nullptr) {
    if (!connection().has_room_for_bulk() || !describe(MessageRecord::offer, *next_to_offer_)) {
      return true;
    }
    const auto next = std::next(backlog_.iterator_to(*next_to_offer_));
    next_to_offer_ = next == backlog_.end() ? nullptr : &*next;
  }
  signal(MessageRecord::offers_end);
  offering_ = false;
  return false;
}

// Streams go in the order of their matches. The next starts while the last awaits acknowledgement.
bool Sender::advance_streams() {
  for (Send& send : streams_) {
    const auto write_headers = [&](std::byte* at, std::size_t /*offset*/, std::size_t size) {
      transport::write(transport::write_header(at, DataRecord::piece, sizeof(Le32) + size),
                       Le32(send.id));
    };
    const auto write_loan = [&](std::size_t /*offset*/, std::size_t /*size*/) {
      data_.post(DataRecord::loan, 0, Le32(send.id));
    };
    constexpr std::size_t headers = sizeof(RecordHeader) + sizeof(Le32);
    if (!send.stream.advance(data_, headers, write_headers, write_loan)) break;
  }
  while (!streams_.empty() && streams_.front().stream.is_done(connection())) {
    Send& send = streams_.front();
    streams_.pop_front();
    store_.finish(send, success);
  }
  return !streams_.empty();
}

bool Sender::on_control(Bytes records) {
  const bool sound =
      transport::for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
        const auto* control = take<Control>(body);
        return control != nullptr &&
               obey(static_cast<ControlRecord>(header.kind), header.detail != 0, *control);
      });
  refresh();
  if (!backlog_.empty() || !streams_.empty() || offering_) connection().schedule(*this);
  return sound;
}

bool Sender::obey(ControlRecord kind, bool detail, const Control& control) {
  switch (kind) {
    case ControlRecord::credit:
      if (control.amount > 2 * initial_credit) return false;
      messages_.grant(control.amount);
      eager_ = detail;
      has_news_ = true;
      stall_reported_ = false;
      return true;
    case ControlRecord::clear_to_send:
    case ControlRecord::keep: {
      const auto found = described_.find(control.id);
      if (found == described_.end() || control.amount > found->second->status.bytes) return false;
      Send& send = *found->second;
      if (send.hook.is_linked()) leave_backlog(send);
      if (kind == ControlRecord::keep) return true;
      described_.erase(found);
      send.stream.truncate(control.amount);
      if (control.amount == 0) {
        store_.finish(send, success);
      } else {
        streams_.push_back(send);
      }
      return true;
    }
    case ControlRecord::scan:
      held_still_ = offering_ = true;
      if (detail) next_to_offer_ = backlog_.empty() ? nullptr : &backlog_.front();
      return true;
    case ControlRecord::scan_end:
      held_still_ = stall_reported_ = false;
      return true;
    case ControlRecord::gone:
      on_gone(Errc::peer_lost);
      return true;
  }
  return false;
}

void Sender::fail_unmatched(Errc cause) {
  backlog_.clear_and_dispose([&](Send* send) {
    described_.erase(send->id);
    store_.finish(*send, cause);
  });
  for (const auto& [id, send] : std::exchange(described_, {})) store_.finish(*send, cause);
  next_to_offer_ = nullptr;
  held_still_ = offering_ = has_news_ = stall_reported_ = false;
}

void Sender::on_gone(Errc cause) {
  fail_unmatched(cause);
  gone_ = cause;
  refresh();
}

void Sender::on_lost(Errc cause) {
  fail_unmatched(cause);
  streams_.clear_and_dispose([&](Send* send) { store_.finish(*send, cause); });
  messages_.set_credit(initial_credit);
  next_sequence_ = transport::first_sequence;
  label_ = no_label;
  eager_ = true;
  refresh();
}

}  // namespace oriel::match
