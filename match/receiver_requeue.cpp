// Puts the message of a receive that was given up back in its place among its sender's.
#include <algorithm>
#include <tuple>

#include "match/receiver.hpp"

namespace oriel::match {
namespace {

bool is_older(const InboundMessage& a, const InboundMessage& b) noexcept {
  return std::tie(a.position, a.number) < std::tie(b.position, b.number);
}

}  // namespace

void Receiver::requeue(InboundMessage& message) {
  SourceState& peer = *message.peer;
  if (message.position <= peer.front) return match_or_queue(message, Age::requeued);
  peer.scan->requeued.push(message);
  match_requeued(peer, message.status.tag);
}

// The queues insert only at their ends, so the sender's older messages are taken out and put back.
void Receiver::insert_by_age(InboundMessage& message) {
  UnexpectedFromOne& from_sender = message.peer->unexpected;
  base::List<InboundMessage, &InboundMessage::by_age> in_order;
  for (InboundMessage* older = from_sender.find(any_tag);
       older != nullptr && is_older(*older, message); older = from_sender.find(any_tag)) {
    remove_unexpected(*older);
    in_order.push_back(*older);
  }
  in_order.push_back(message);
  while (!in_order.empty()) {
    InboundMessage& newest = in_order.back();
    in_order.pop_back();
    from_sender.push_front(newest);
    unexpected_.push_front(newest);
  }
}

// If the earliest receive is for `any_tag`, it may get an older message or else this one, so later
// receives must wait too. That ends soon: such a receive makes the backlog move, and every scan or
// stall ends in `match_deferred`.
void Receiver::match_requeued(SourceState& peer, Tag tag) {
  if (!peer.scan) return;
  RequeuedMessages& requeued = peer.scan->requeued;
  while (InboundMessage* message = requeued.oldest_with(tag)) {
    Receive* receive = find_posted(peer, tag);
    if (receive == nullptr) return;
    if (receive->status.tag == any_tag) return void(requeued.deferred_tags.insert(tag));
    requeued.erase(*message);
    unpost(*receive);
    deliver(*message, *receive);
  }
}

void Receiver::match_deferred(SourceState& peer) {
  if (!peer.scan || scanner_.is_posted(peer, any_tag)) return;
  for (const Tag tag : std::exchange(peer.scan->requeued.deferred_tags, {})) {
    match_requeued(peer, tag);
  }
}

const InboundMessage* Receiver::find_requeued(SourceState* peer, Tag tag) {
  const InboundMessage* found = nullptr;
  scanner_.for_each_stalled(peer, [&](SourceState& stalled) {
    const InboundMessage* message = stalled.scan->requeued.oldest_with(tag);
    if (found == nullptr && message != nullptr && find_posted(stalled, tag) == nullptr) {
      found = message;
    }
  });
  return found;
}

// The messages that this releases are newer than all that have arrived in order so far.
void Receiver::advance_front(SourceState& peer, Position front) {
  peer.front = std::max(peer.front, front);
  if (!peer.scan) return;
  RequeuedMessages& requeued = peer.scan->requeued;
  for (InboundMessage* message = requeued.oldest();
       message != nullptr && message->position <= front; message = requeued.oldest()) {
    requeued.erase(*message);
    match_or_queue(*message, Age::newest);
  }
}

}  // namespace oriel::match
