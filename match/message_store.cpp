#include "match/message_store.hpp"

#include <algorithm>

namespace oriel::match {

InboundMessage& MessageStore::new_message(SourceState& peer, const Status& status) {
  InboundMessage& message = messages_.acquire();
  message.status = status;
  message.label = peer.label;
  message.peer = &peer;
  ++peer.live_messages;
  message.number = arrived_++;
  message.position = peer.front;
  message.incarnation = peer.incarnation;
  message.needs_clear_to_send = message.discarded = message.is_buffer_posted = false;
  message.error = success;
  message.receive = nullptr;
  message.expected = status.bytes;
  message.received = 0;
  return message;
}

void MessageStore::release(InboundMessage& message) {
  free_payload(message);
  --message.peer->live_messages;
  messages_.release(message);
}

void MessageStore::keep(InboundMessage& message, Bytes payload, pools::Fragment* frame) {
  message.buffer = {const_cast<std::byte*>(payload.data()), payload.size()};
  message.received = payload.size();
  if (payload.empty()) return;
  message.is_copy = frame == nullptr;
  if (!pool_.low() && (frame != nullptr || copy_to_fragment(message))) {
    if (frame != nullptr) message.fragment = frame->share();
    in_fragments_.push_back(message);
    return;
  }
  if (!move_to_heap(message)) {
    message.error = Errc::out_of_memory;
    message.buffer = {};
  }
  while (pool_.low() && !in_fragments_.empty() && move_to_heap(in_fragments_.front())) {
  }
}

// Copies share a fragment while it has room, as they would have shared a frame.
bool MessageStore::copy_to_fragment(InboundMessage& message) noexcept {
  const Bytes payload = message.buffer;
  const auto fits = [&](const pools::FragmentPtr& fragment) {
    return payload.size() <= rte_pktmbuf_tailroom(&fragment->mbuf);
  };
  pools::FragmentPtr fragment;
  if (!in_fragments_.empty() && in_fragments_.back().is_copy &&
      fits(in_fragments_.back().fragment)) {
    fragment = in_fragments_.back().fragment->share();
  } else {
    fragment = pool_.take_max(pools::Purpose::data);
    if (!fragment) return false;
    fragment->resize(0);
    if (!fits(fragment)) return false;
  }
  message.buffer = {fragment->data() + fragment->size(), payload.size()};
  copy_bytes(message.buffer.data(), payload);
  fragment->resize(fragment->size() + payload.size());
  message.fragment = std::move(fragment);
  return true;
}

bool MessageStore::move_to_heap(InboundMessage& message) noexcept {
  base::HeapBytes heap = base::private_copy(message.filled(), message.status.bytes);
  if (!heap) return false;
  message.heap = std::move(heap);
  message.buffer = {message.heap.get(), message.status.bytes};
  message.fragment.reset();
  message.fragment_hook.unlink();
  return true;
}

void MessageStore::charge(InboundMessage& message, std::size_t cost) noexcept {
  message.cost = cost;
  message.peer->unexpected_cost += cost;
  used_ += cost;
}

void MessageStore::free_payload(InboundMessage& message) {
  cancel_fetch(message);
  message.buffer = {};
  message.fragment.reset();
  message.heap.reset();
  message.fragment_hook.unlink();
  if (message.cost == 0) return;
  message.peer->unexpected_cost -= message.cost;
  used_ -= std::exchange(message.cost, 0);
  return_credit(*message.peer);
  return_withheld_credit();
}

void MessageStore::refund(std::size_t cost) {
  used_ -= cost;
  return_withheld_credit();
}

inline void MessageStore::return_withheld_credit() {
  while (used_ < limit_ && !out_of_credit_.empty()) update_credit(out_of_credit_.front());
  while (used_ < limit_ / 2 && !rendezvous_only_.empty()) update_credit(rendezvous_only_.front());
}

// Under the cap, all spent credit is returned. At the cap a sender does not get back what its own
// unexpected messages cost, so one that floods is stopped and the others are not. From half the
// cap on, a flooding sender must use rendezvous, which leaves its payloads with it.
void MessageStore::update_credit(SourceState& peer) {
  const std::size_t amount =
      peer.spent_credit - (used_ < limit_ ? 0 : std::min(peer.spent_credit, peer.unexpected_cost));
  const bool eager = used_ < limit_ / 2 || peer.unexpected_cost < initial_credit / 2;
  if (amount >= initial_credit / 4 || (amount > 0 && peer.is_out_of_credit()) ||
      eager != peer.eager) {
    peer.spent_credit -= amount;
    peer.eager = eager;
    peer.send_control(ControlRecord::credit, eager, amount);
  }
  peer.rendezvous_only_hook.unlink();
  if (!eager) rendezvous_only_.push_back(peer);
  if (!peer.is_out_of_credit()) {
    peer.out_of_credit_hook.unlink();
  } else if (!peer.out_of_credit_hook.is_linked()) {
    out_of_credit_.push_back(peer);
  }
}

}  // namespace oriel::match
