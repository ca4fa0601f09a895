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
  message.awaits_match = message.discarded = message.is_expected = false;
  message.error = success;
  message.receive = nullptr;
  message.expected = status.bytes;
  message.received = 0;
  return message;
}

void MessageStore::release(InboundMessage& message) {
  unload(message);
  --message.peer->live_messages;
  messages_.release(message);
}

void MessageStore::keep(InboundMessage& message, Bytes payload, pools::Fragment* frame) {
  message.place = {const_cast<std::byte*>(payload.data()), payload.size()};
  message.received = payload.size();
  if (payload.empty()) return;
  message.shelved = frame == nullptr;
  if (!pool_.low() && (frame != nullptr || shelve(message))) {
    if (frame != nullptr) message.fragment = frame->share();
    pinning_.push_back(message);
    return;
  }
  if (!move_to_heap(message)) {
    message.error = Errc::out_of_memory;
    message.place = {};
  }
  while (pool_.low() && !pinning_.empty() && move_to_heap(pinning_.front())) {
  }
}

// Copies share a fragment while it has room, as they would have shared a frame.
bool MessageStore::shelve(InboundMessage& message) noexcept {
  const Bytes payload = message.place;
  const auto fits = [&](const pools::FragmentPtr& shelf) {
    return payload.size() <= rte_pktmbuf_tailroom(&shelf->mbuf);
  };
  pools::FragmentPtr shelf;
  if (!pinning_.empty() && pinning_.back().shelved && fits(pinning_.back().fragment)) {
    shelf = pinning_.back().fragment->share();
  } else {
    shelf = pool_.take_max(pools::Purpose::data);
    if (!shelf) return false;
    shelf->resize(0);
    if (!fits(shelf)) return false;
  }
  message.place = {shelf->data() + shelf->size(), payload.size()};
  copy_bytes(message.place.data(), payload);
  shelf->resize(shelf->size() + payload.size());
  message.fragment = std::move(shelf);
  return true;
}

bool MessageStore::move_to_heap(InboundMessage& message) noexcept {
  base::HeapBytes heap = base::private_copy(message.filled(), message.status.bytes);
  if (!heap) return false;
  message.heap = std::move(heap);
  message.place = {message.heap.get(), message.status.bytes};
  message.fragment.reset();
  message.pinning.unlink();
  return true;
}

void MessageStore::charge(InboundMessage& message, std::size_t cost) noexcept {
  message.cost = cost;
  message.peer->held += cost;
  used_ += cost;
}

void MessageStore::unload(InboundMessage& message) {
  recall_loan(message);
  message.place = {};
  message.fragment.reset();
  message.heap.reset();
  message.pinning.unlink();
  if (message.cost == 0) return;
  message.peer->held -= message.cost;
  used_ -= std::exchange(message.cost, 0);
  settle(*message.peer);
  settle_held_back();
}

void MessageStore::refund(std::size_t cost) {
  used_ -= cost;
  settle_held_back();
}

inline void MessageStore::settle_held_back() {
  while (used_ < limit_ && !starved_.empty()) settle_now(starved_.front());
  while (used_ < limit_ / 2 && !restricted_.empty()) settle_now(restricted_.front());
}

// Under the cap, all credit returns. At it, a sender gets back only what its own waiting messages
// do not hold, so one that floods is stopped and the others are not. From half the cap on, a
// flooding sender keeps its payloads and sends only announcements.
void MessageStore::settle_now(SourceState& peer) {
  const std::size_t amount = peer.owed - (used_ < limit_ ? 0 : std::min(peer.owed, peer.held));
  const bool eager = used_ < limit_ / 2 || peer.held < initial_credit / 2;
  if (amount >= initial_credit / 4 || (amount > 0 && peer.is_starved()) || eager != peer.eager) {
    peer.owed -= amount;
    peer.eager = eager;
    peer.tell(ControlRecord::credit, eager, amount);
  }
  peer.restricted_hook.unlink();
  if (!eager) restricted_.push_back(peer);
  if (!peer.is_starved()) {
    peer.starved_hook.unlink();
  } else if (!peer.starved_hook.is_linked()) {
    starved_.push_back(peer);
  }
}

}  // namespace oriel::match
