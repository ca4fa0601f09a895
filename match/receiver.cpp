// Matches receives with messages, and takes each pair to completion.
#include "match/receiver.hpp"

#include <algorithm>

namespace oriel::match {
namespace {

// The payload of a rendezvous is lost with its sender.
Errc error_of(const InboundMessage& message) {
  return message.needs_clear_to_send && message.incarnation != message.peer->incarnation
             ? Errc::peer_lost
             : message.error;
}

}  // namespace

SourceState& Receiver::add_source(Rank source) {
  SourceState& peer = sources_.make(source, contexts_.connect(source),
                                    contexts_.context_at(source, space_), source);
  if (store_.has_left(contexts_.members.job_rank(source))) peer.has_left = true;
  return peer;
}

void Receiver::mark_left(SourceState& peer) {
  if (std::exchange(peer.has_left, true)) return;
  if (peer.scan) scanner_.on_stalled(peer);  // its last sends may not have been reported
  fail_unmatchable(peer);
}

bool Receiver::is_exhausted(Rank source) noexcept {
  const SourceState* peer = sources_.find(source);
  if (peer == nullptr) return store_.has_left(contexts_.members.job_rank(source));
  return peer->has_left && BacklogScanner::is_exhausted(*peer);
}

void Receiver::fail_unmatchable(SourceState& peer) {
  if (space_ == Space::messages || !is_exhausted(peer.rank)) return;
  peer.posted.drain([](Receive& receive) { receive.finish(Errc::peer_lost); });
}

Status Receiver::with_client(Status status, std::uint32_t incarnation) const noexcept {
  if (replies_ && status.source != transport::server_rank)
    status.client = ClientId{status.source, incarnation}.number();
  return status;
}

[[gnu::noinline]] void Receiver::note_client(Receive& receive, std::uint32_t incarnation) noexcept {
  receive.status = with_client(receive.status, incarnation);
  // A claim that is being read has been counted, and needs only one answer.
  const ClientId client{receive.status.source, incarnation};
  if (receive.message == nullptr || !replies_->is_latest(client))
    replies_->on_received(client.rank, incarnation, receive.status.tag);
}

[[gnu::noinline]] void Receiver::match_or_enqueue(Receive& receive) {
  const Status& pattern = receive.status;
  SourceState* peer = pattern.source == any_source ? nullptr : &source_state(pattern.source);
  if (InboundMessage* message = find_unexpected(peer, pattern.tag)) {
    remove_unexpected(*message);
    if (!scanner_.is_idle()) [[unlikely]]
      BacklogScanner::forget_probe_results(*message->peer, message->status.tag);
    return deliver(*message, receive);
  }
  const bool stays_posted =
      peer != nullptr && peer->error() == success && space_ == Space::messages;
  if (const Errc error = error_from(peer); error != success && !stays_posted) [[unlikely]] {
    return receive.finish(error);
  }
  enqueue(peer != nullptr ? peer->posted : any_source_, receive);
  if (scanner_.is_idle()) [[likely]]
    return;
  // The tag is copied, since a match overwrites the pattern.
  scanner_.for_each_stalled(peer, [this, tag = pattern.tag](SourceState& stalled) {
    match_requeued(stalled, tag);
    scanner_.scan_for(stalled, tag);
  });
}

[[gnu::flatten]] bool Receiver::take_unexpected(InboundMessage& message, Status& status,
                                                MutableBytes buffer) {
  const std::size_t size = message.status.bytes;
  if (message.needs_clear_to_send || message.error != success || message.received != size ||
      size > buffer.size()) {
    return false;
  }
  remove_unexpected(message);
  copy_bytes(buffer.data(), message.buffer.first(size));
  status = message.status;
  store_.release(message);
  return true;
}

Errc Receiver::probe(const Status& pattern, Status& found) {
  SourceState* peer = pattern.source == any_source ? nullptr : &source_state(pattern.source);
  const InboundMessage* message = find_unexpected(peer, pattern.tag);
  if (message == nullptr && !scanner_.is_idle()) message = find_requeued(peer, pattern.tag);
  if (message != nullptr) {
    found = with_client(message->status, message->incarnation);
    return success;
  }
  if (const Errc error = error_from(peer); error != success) return error;
  const std::optional<Status> result = scanner_.probe(peer, pattern.tag);
  if (!result) {
    const bool is_ruled_out = peer != nullptr && BacklogScanner::is_ruled_out(*peer, pattern.tag);
    return is_ruled_out ? Errc::peer_lost : Errc::would_block;
  }
  found = with_client(*result, source_state(result->source).incarnation);
  return success;
}

void Receiver::read(Receive& claim, MutableBytes buffer) {
  claim.kind = Request::Kind::receive;
  claim.buffer = buffer;
  resume(claim);
}

void Receiver::read(Receive& claim, std::unique_ptr<Staging> staging) {
  claim.stage(std::move(staging));
  resume(claim);
}

void Receiver::resume(Receive& claim) {
  if (claim.message != nullptr) {
    claim.done = false;
    deliver(*claim.message, claim);
  } else if (claim.done) {
    claim.finish(claim.error);
  }
}

Errc Receiver::view_payload(Receive& claim, Bytes& payload) {
  if (claim.message == nullptr) return claim.done ? claim.error : Errc::would_block;
  InboundMessage& message = *claim.message;
  if (const Errc error = error_of(message); error != success) return error;
  if (message.needs_clear_to_send) {
    if (!MessageStore::move_to_heap(message)) return Errc::out_of_memory;
    send_clear_to_send(message);
  }
  if (message.received < message.expected) return Errc::would_block;
  message.fragment_hook.unlink();  // it must stay where it is from now on
  payload = message.buffer;
  return success;
}

bool Receiver::withdraw(Receive& receive) noexcept {
  if (receive.done || receive.message != nullptr) return false;
  unpost(receive);
  return true;
}

void Receiver::give_up(Receive& receive) {
  if (withdraw(receive)) return;
  InboundMessage& message = *receive.message;
  message.receive = nullptr;
  MessageStore::cancel_fetch(message);
  if (message.is_buffer_posted)
    message.peer->control.connection().bulk().revoke_buffers(flow_of(message));
  // A message that was being truncated cannot be made whole again.
  const bool truncated = message.buffer.size() < message.status.bytes;
  if (!truncated && MessageStore::move_to_heap(message)) {
    store_.charge(message, envelope_cost + message.status.bytes);
    return requeue(message);
  }
  if (!truncated) message.peer->control.connection().fail(Errc::out_of_memory);
  message.buffer = {};
  message.discarded = true;
}

void Receiver::close() {
  for (Rank source = 0; source < sources_.size(); ++source) {
    SourceState* peer = sources_.find(source);
    if (peer == nullptr) continue;
    if (peer->unexpected_cost != 0 || peer->is_out_of_credit() || peer->scanning) {
      peer->send_control(ControlRecord::context_closed);
    }
    on_lost(peer->rank, Errc::peer_lost);
    peer->closed_cause = Errc::peer_lost;
    while (InboundMessage* message = peer->unexpected.find(any_tag)) {
      remove_unexpected(*message);
      store_.release(*message);
    }
  }
}

void Receiver::match_or_queue(InboundMessage& message, Age age) {
  SourceState& peer = *message.peer;
  if (Receive* receive = find_posted(peer, message.status.tag)) {
    unpost(*receive);
    deliver(message, *receive);
  } else if (age == Age::newest) {
    peer.unexpected.push_back(message);
    unexpected_.push_back(message);
  } else {
    insert_by_age(message);
  }
}

// A match: copies what has arrived, directs the rest to the receive's buffer, and for a rendezvous
// asks for the payload.
void Receiver::deliver(InboundMessage& message, Receive& receive) {
  receive.status = message.status;
  receive.label = message.label;
  if (replies_) [[unlikely]]
    note_client(receive, message.incarnation);
  receive.message = &message;
  if (receive.watcher != nullptr) receive.watcher->on_matched();
  if (receive.kind == Request::Kind::claim) return receive.finish(success);

  const MutableBytes buffer =
      receive.buffer.first(std::min(receive.buffer.size(), message.status.bytes));
  message.error = error_of(message);
  if (message.error == success) {
    const Bytes filled = message.filled();
    copy_bytes(buffer.data(), filled.first(std::min(filled.size(), buffer.size())));
  }
  store_.free_payload(message);
  message.buffer = buffer;
  message.receive = &receive;
  if (message.needs_clear_to_send && message.error == success) send_clear_to_send(message);
  if (message.error != success || message.received == message.expected) complete_message(message);
}

transport::Flow Receiver::flow_of(const InboundMessage& message) const noexcept {
  const Rank own = contexts_.members.rank_of(contexts_.peers.rank());
  return {transport::Service::message_data, contexts_.context_at(own, space_), message.id};
}

void Receiver::send_clear_to_send(InboundMessage& message) {
  message.needs_clear_to_send = false;
  message.expected = message.buffer.size();
  message.is_buffer_posted =
      message.peer->control.connection().bulk().post_buffer(flow_of(message), 0, message.buffer);
  message.takes_early_data &= !message.is_buffer_posted && message.expected == message.status.bytes;
  message.peer->send_control(ControlRecord::clear_to_send, message.takes_early_data,
                             message.expected, message.id);
  if (message.expected == 0) message.peer->rendezvous.erase(message.id);
}

// No more of the payload will come. A message that is unexpected or only claimed stays.
void Receiver::complete_message(InboundMessage& message) {
  if (Receive* receive = message.receive) {
    const bool truncated = message.error == success && message.buffer.size() < message.status.bytes;
    if (receive->staging && message.error == success) receive->staging->scatter(message.buffer);
    receive->message = nullptr;
    receive->finish(truncated ? Errc::truncated : message.error);
  } else if (!message.discarded) {
    return;
  }
  store_.release(message);
}

void Receiver::on_lost(Rank source, Errc cause) {
  if (!sources_.knows(source)) return;
  SourceState& peer = source_state(source);
  end_backlog(peer);
  ++peer.incarnation;
  if (replies_) replies_->on_lost(source, peer.incarnation, !peer.unexpected.empty());
  peer.spent_credit = 0;
  peer.label = no_label;
  peer.eager = true;
  peer.has_left = false;
  peer.out_of_credit_hook.unlink();
  BacklogScanner::on_lost(peer);
  store_.refund(std::exchange(peer.out_of_order, {}).cost());
  peer.posted.drain([&](Receive& receive) { receive.finish(cause); });
  const auto fail_message = [&](InboundMessage& message) {
    message.error = cause;
    complete_message(message);
  };
  if (peer.assembling != nullptr) fail_message(*std::exchange(peer.assembling, nullptr));
  for (const auto& [id, message] : std::exchange(peer.rendezvous, {})) {
    if (!message->needs_clear_to_send) fail_message(*message);
  }
}

}  // namespace oriel::match
