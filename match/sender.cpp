#include "match/sender.hpp"

#include <limits>

namespace oriel::match {

using transport::Channel;
using transport::IfFull;
using transport::RecordHeader;

Sender::Sender(transport::Connection& connection, MessageStore& store,
               std::uint32_t context) noexcept
    : messages_(connection, transport::Service::messages, context),
      store_(store),
      data_(connection, transport::Service::message_data, context) {
  has_left_ = store.has_left(connection.peer());
  messages_.set_credit(initial_credit);
  data_.set_credit(
      std::numeric_limits<std::int64_t>::max());  // `clear_to_send` is its flow control
}

void Sender::resume(const SavedState& saved) noexcept {
  next_sequence_ = saved.next_sequence;
  label_ = saved.label;
  next_id_ = saved.next_id;
  messages_.set_credit(saved.credit);
  is_eager_allowed_ = saved.eager;
  closed_cause_ = saved.closed_cause;
  update_can_skip_backlog();
}

// A message that fits in one frame is not split, so that the receiver can keep it there with no
// copy. The later pieces of a longer one are queued if need be, since it cannot be left half
// written.
[[gnu::noinline]] bool Sender::write_long_eager(Tag tag, Bytes data) {
  constexpr std::size_t frame_overhead =
      sizeof(transport::FrameHeader) + sizeof(transport::RunHeader) + overhead;
  if (data.size() > eager_limit) return false;
  if (frame_overhead + data.size() <= connection().frame_size()) {
    if (!messages_.make_room(overhead + data.size(), IfFull::refuse)) return false;
    copy_bytes(start_record(MessageRecord::eager, tag, data.size()), data);
  } else {
    std::size_t size =
        messages_.make_room_for_piece(overhead + sizeof(MessageInfo), data.size(), IfFull::refuse);
    if (size == Channel::no_room) return false;
    std::byte* at = start_record(MessageRecord::eager_first, tag, sizeof(MessageInfo) + size);
    copy_bytes(transport::write(at, MessageInfo{data.size(), 0}), data.first(size));
    for (Bytes rest = data.subspan(size); !rest.empty(); rest = rest.subspan(size)) {
      size = messages_.make_room_for_piece(overhead, rest.size(), IfFull::queue);
      copy_bytes(start_record(MessageRecord::eager_next, tag, size), rest.first(size));
    }
  }
  messages_.spend(envelope_cost + data.size());
  return true;
}

// Starts a `request_to_send` or an offer. Returns where `more` bytes go, or null if there is no
// room.
std::byte* Sender::write_message_info(MessageRecord kind, Send& send, std::size_t more,
                                      IfFull if_full) {
  const std::size_t size = sizeof(MessageInfo) + more;
  const auto make_room = [&] { return messages_.make_room(overhead + size, if_full); };
  if (!write_labelled(send.label, make_room, if_full)) return nullptr;
  // Ids wrap around, so skip any that still belongs to a waiting message.
  while (!send.known_to_receiver) {
    send.id = next_id_++;
    send.known_to_receiver = by_id_.emplace(send.id, &send).second;
  }
  return transport::write(start_record(kind, send.status.tag, size),
                          MessageInfo{send.status.bytes, send.id});
}

bool Sender::offer(Send& send, Offer position, Bytes payload, IfFull if_full) {
  position.serial = send.serial;
  std::byte* at =
      write_message_info(MessageRecord::offer, send, sizeof position + payload.size(), if_full);
  if (at == nullptr) return false;
  copy_bytes(transport::write(at, position), payload);
  send.offered_in = scan_number_;
  backlog_is_known_ = true;
  return true;
}

// A scan offers a message once, since the receiver may already have taken it. An answer is likely
// to be taken, so a short one brings its payload and saves a round trip.
void Sender::answer_query(Tag tag, std::uint32_t count) {
  constexpr std::size_t longest_payload = fits_any_frame - sizeof(MessageInfo) - sizeof(Offer);
  Offer position{.serial = 0, .among_all = tag == any_tag, .follows = 0};
  for (Send* send = backlog_.oldest(tag);
       count-- > 0 && send != nullptr && send->offered_in != scan_number_;
       send = backlog_.next(*send, tag)) {
    const bool is_short = send->status.bytes <= longest_payload;
    offer(*send, position, is_short ? send->stream.rest() : Bytes(), IfFull::queue);
    position.follows = 1;
  }
}

void Sender::make_backlog_known() {
  if (!backlog_.empty() && !std::exchange(backlog_is_known_, true))
    post_envelope(MessageRecord::stalled);
}

void Sender::report_if_empty() {
  if (!backlog_is_known_ || !backlog_.empty()) return;
  post_envelope(MessageRecord::backlog_empty);
  backlog_is_known_ = stall_reported_ = false;
  update_can_skip_backlog();
}

// The skipped messages may have been taken as offers. If one of those is requeued, the receiver
// must know which messages are older.
void Sender::report_gap_before(const Send& front) {
  const bool follows_gap = front.serial > std::exchange(last_front_serial_, front.serial) + 1;
  if (follows_gap && backlog_is_known_) post_envelope(MessageRecord::backlog_front, front.serial);
}

void Sender::post_envelope(MessageRecord kind, Tag tag) {
  messages_.post(kind, 0, Envelope{next_sequence_++, tag});
}

void Sender::enqueue(Send& send) {
  send.known_to_receiver = false;
  send.offered_in = 0;
  store_.count_begun(send);
  backlog_.push_back(send);
  has_unreported_sends_ = true;
  can_skip_backlog_ = false;
  connection().schedule(*this);
}

bool Sender::withdraw(Send& send) noexcept {
  if (send.known_to_receiver) return false;
  remove_from_backlog(send);
  store_.count_ended(send);
  if (backlog_is_known_) connection().schedule(*this);
  return true;
}

void Sender::remove_from_backlog(Send& send) noexcept {
  backlog_.erase(send);
  update_can_skip_backlog();
}

void Sender::finish(Send& send, Errc error) noexcept {
  send.is_lost = error != success && connection().error() != success;
  send.error = error;
  if (store_.is_leaving) store_.record_if_lost(send, connection().peer());
  store_.count_ended(send);
  send.finish(error);
}

void Sender::finish_in_backlog(Send& send, Errc error) noexcept {
  if (send.known_to_receiver) by_id_.erase(send.id);
  remove_from_backlog(send);
  finish(send, error);
}

// For a receiver that has left. With credit an eager send would have succeeded, so it succeeds here
// too.
void Sender::drop(Send& send) noexcept {
  const bool is_eager = !send.synchronous && send.status.bytes <= eager_limit;
  finish_in_backlog(send, is_eager ? success : Errc::peer_lost);
}

void Sender::pump() {
  const bool messages_need_room = is_frozen_ ? advance_offers() : advance_backlog();
  const bool streams_go_on = advance_streams();
  if (!messages_need_room && !streams_go_on) scheduled.unlink();
}

// Sends leave in order, while there is credit. One that cannot go eagerly starts a rendezvous: only
// its request to send leaves, and it waits in `by_id_` for the clear to send.
bool Sender::advance_backlog() {
  while (!backlog_.empty() && messages_.has_credit()) {
    Send& send = backlog_.front();
    report_gap_before(send);
    if (is_eager_allowed_ && !send.synchronous && send.status.bytes <= eager_limit) {
      const auto write = [&] { return write_eager(send.status.tag, send.stream.rest()); };
      if (!write_labelled(send.label, write)) return true;
      finish_in_backlog(send, success);
    } else if (has_left_) {
      drop(send);
    } else {
      if (write_message_info(MessageRecord::request_to_send, send, 0, IfFull::refuse) == nullptr)
        return true;
      messages_.spend(envelope_cost);
      if (expects_posted_receive_ && by_id_.size() == 1) write_early_data(send);
      remove_from_backlog(send);
    }
  }
  while (has_left_ && !backlog_.empty()) drop(backlog_.front());
  if (!backlog_.empty() && has_unreported_sends_ && !stall_reported_) {
    post_envelope(MessageRecord::stalled);
    has_unreported_sends_ = false;
    stall_reported_ = backlog_is_known_ = true;
  }
  report_if_empty();
  return false;
}

// Saves a round trip by sending the start of a payload right behind its request. A receiver that
// has no buffer for it yet drops it, and says so in its clear to send. So it is tried for one
// message at a time, and only if the last rendezvous found its receive posted.
void Sender::write_early_data(const Send& send) {
  const Bytes payload = send.stream.rest();
  const std::size_t limit = std::min(payload.size(), connection().bulk().early_data_limit());
  early_id_ = send.id;
  for (early_size_ = 0; early_size_ < limit;) {
    const std::size_t size =
        data_.make_room_for_piece(data_header_size, limit - early_size_, IfFull::refuse);
    if (size == Channel::no_room) return;
    std::byte* at = data_.claim(data_header_size + size);
    copy_bytes(write_data_header(at, send.id, size, DataRecord::early_piece),
               payload.subspan(early_size_, size));
    early_size_ += size;
  }
}

bool Sender::advance_offers() {
  if (!is_offering_) return false;
  while (Send* send = backlog_.first_unindexed()) {
    // A message behind another with its tag is reached through that one.
    const bool is_new_tag =
        send->offered_in != scan_number_ && backlog_.oldest(send->status.tag) == nullptr;
    if (is_new_tag && !(connection().has_room_for_bulk() && offer(*send, {}, {}, IfFull::refuse))) {
      return true;
    }
    backlog_.index_next();
  }
  report_if_empty();
  post_envelope(MessageRecord::offers_end);
  is_offering_ = false;
  return false;
}

// Payloads go in the order of their matches. Each starts while the one before awaits its
// acknowledgement.
bool Sender::advance_streams() {
  for (Send& send : streams_) {
    const auto write_headers = [&](std::byte* at, std::size_t /*offset*/, std::size_t size) {
      write_data_header(at, send.id, size);
    };
    const auto write_remote_buffer = [&](std::size_t /*offset*/, std::size_t /*size*/) {
      data_.post(DataRecord::remote_buffer, 0, Le32(send.id));
    };
    if (!send.stream.advance(data_, data_header_size, write_headers, write_remote_buffer)) break;
  }
  while (!streams_.empty() && streams_.front().stream.is_done(connection())) {
    Send& send = streams_.front();
    streams_.pop_front();
    finish(send, success);
  }
  return !streams_.empty();
}

bool Sender::on_control(Bytes records) {
  ++store_.flow_control_events;
  const bool is_valid =
      transport::for_each<RecordHeader>(records, [&](const RecordHeader& header, Bytes body) {
        const auto* control = take<Control>(body);
        return control != nullptr && on_control_record(static_cast<ControlRecord>(header.kind),
                                                       header.detail != 0, *control);
      });
  update_can_skip_backlog();
  if (!backlog_.empty() || !streams_.empty() || is_offering_ || backlog_is_known_)
    connection().schedule(*this);
  return is_valid;
}

// `control` is a copy, since on shared memory the peer can change a record after it was checked.
bool Sender::on_control_record(ControlRecord kind, bool detail, Control control) {
  switch (kind) {
    case ControlRecord::credit:
      if (control.amount > 2 * initial_credit) return false;
      messages_.grant(control.amount);
      is_eager_allowed_ = detail;
      has_unreported_sends_ = true;
      stall_reported_ = false;
      return true;
    case ControlRecord::clear_to_send:
    case ControlRecord::accept_offer: {
      const auto found = by_id_.find(control.id);
      if (found == by_id_.end()) return has_left_;  // `on_left` has failed the send
      if (control.amount > found->second->status.bytes) return false;
      Send& send = *found->second;
      if (send.hook.is_linked()) remove_from_backlog(send);
      if (kind == ControlRecord::accept_offer) return true;  // its clear to send comes later
      by_id_.erase(found);
      send.stream.truncate(control.amount);  // to what fits the receive buffer
      expects_posted_receive_ = detail;
      const std::size_t early = control.id == early_id_ ? std::exchange(early_size_, 0) : 0;
      if (detail) send.stream.skip(std::min<std::size_t>(early, control.amount));
      if (send.stream.rest().empty()) {
        finish(send, success);
      } else {
        streams_.push_back(send);
      }
      return true;
    }
    case ControlRecord::query:
    case ControlRecord::scan:
    case ControlRecord::scan_end:
      return closed_cause_ != success || on_scan_record(kind, control);
    case ControlRecord::context_closed:
      on_closed(Errc::peer_lost);
      return true;
    default:
      return false;  // the rest belong to no context
  }
}

// A scan is any number of queries, `scan`, and after this side's `offers_end`, `scan_end`.
bool Sender::on_scan_record(ControlRecord kind, const Control& control) {
  if (is_offering_) return false;
  if (kind == ControlRecord::scan_end) {
    ++scan_number_;
    stall_reported_ = false;
    return std::exchange(is_frozen_, false);
  }
  is_frozen_ = true;
  if (kind == ControlRecord::scan) {
    is_offering_ = true;
    return true;
  }
  if (control.id > most_offers_asked) return false;
  answer_query(control.amount, control.id);
  return true;
}

void Sender::fail_rendezvous(Errc cause) {
  erase_if(by_id_, [&](const auto& entry) {
    if (entry.second->hook.is_linked()) return false;  // it has only been offered
    finish(*entry.second, cause);
    return true;
  });
  by_id_.rehash(0);
  early_size_ = 0;
}

void Sender::fail_unmatched(Errc cause) {
  while (!backlog_.empty()) finish_in_backlog(backlog_.front(), cause);
  fail_rendezvous(cause);
  is_frozen_ = is_offering_ = has_unreported_sends_ = stall_reported_ = backlog_is_known_ = false;
}

void Sender::on_closed(Errc cause) {
  fail_unmatched(cause);
  closed_cause_ = cause;
  update_can_skip_backlog();
}

// Eager messages in the backlog may still have credit, so `advance_backlog` deals with the backlog.
void Sender::on_left() {
  if (std::exchange(has_left_, true)) return;
  fail_rendezvous(Errc::peer_lost);
  if (!backlog_.empty()) connection().schedule(*this);
}

void Sender::on_lost(Errc cause) {
  fail_unmatched(cause);
  streams_.clear_and_dispose([&](Send* send) { finish(*send, cause); });
  messages_.set_credit(initial_credit);
  next_sequence_ = transport::first_sequence;
  label_ = no_label;
  is_eager_allowed_ = true;
  has_left_ = false;
  closed_cause_ = success;  // a server may give the rank to another client
  update_can_skip_backlog();
}

}  // namespace oriel::match
