#include "match/store.hpp"

#include <algorithm>

#include "match/matcher.hpp"

namespace oriel::match {

void Store::pass_on(Request& request) noexcept {
  if (request.orphaned)
    return request.kind == Request::Kind::send ? request.matcher->release_unheard(request)
                                               : release(request);
  std::exchange(request.watcher, nullptr)->on_done();
}

[[gnu::flatten]] void Store::release(Request& request) noexcept {
  if (request.kind != Request::Kind::foreign) return request.matcher->release(request);
  auto& foreign = static_cast<Foreign&>(request);
  foreign.owner->release(foreign);
}

bool Store::cancel(Request& request) noexcept {
  return request.kind != Request::Kind::foreign && request.matcher->cancel(request);
}

void Store::give_up(Request& request) {
  if (request.kind != Request::Kind::foreign) return request.matcher->give_up(request);
  auto& foreign = static_cast<Foreign&>(request);
  foreign.done ? foreign.owner->release(foreign) : foreign.owner->give_up(foreign);
}

Arrival& Store::new_arrival(Origin& origin, const Status& status) {
  Arrival& arrival = arrivals_.acquire();
  arrival.status = status;
  arrival.label = origin.label;
  arrival.origin = &origin;
  ++origin.arrivals;
  arrival.number = arrived_++;
  arrival.position = origin.front;
  arrival.origin_life = origin.life;
  arrival.announced = arrival.discarded = arrival.is_expected = false;
  arrival.error = success;
  arrival.receive = nullptr;
  arrival.expected = status.bytes;
  arrival.received = 0;
  return arrival;
}

void Store::release(Arrival& arrival) {
  unload(arrival);
  --arrival.origin->arrivals;
  arrivals_.release(arrival);
}

void Store::keep(Arrival& arrival, Bytes payload, pools::Fragment* frame) {
  arrival.place = {const_cast<std::byte*>(payload.data()), payload.size()};
  arrival.received = payload.size();
  if (payload.empty()) return;
  arrival.shelved = frame == nullptr;
  if (!pool_.low() && (frame != nullptr || shelve(arrival))) {
    if (frame != nullptr) arrival.fragment = frame->share();
    pinning_.push_back(arrival);
    return;
  }
  if (!move_to_heap(arrival)) {
    arrival.error = Errc::out_of_memory;
    arrival.place = {};
  }
  while (pool_.low() && !pinning_.empty() && move_to_heap(pinning_.front())) {
  }
}

// Copies share a fragment while it has room, as they would have shared a frame.
bool Store::shelve(Arrival& arrival) noexcept {
  const Bytes payload = arrival.place;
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
  arrival.place = {shelf->data() + shelf->size(), payload.size()};
  copy_bytes(arrival.place.data(), payload);
  shelf->resize(shelf->size() + payload.size());
  arrival.fragment = std::move(shelf);
  return true;
}

bool Store::move_to_heap(Arrival& arrival) noexcept {
  pools::HeapBytes heap = pools::private_copy(arrival.filled(), arrival.status.bytes);
  if (!heap) return false;
  arrival.heap = std::move(heap);
  arrival.place = {arrival.heap.get(), arrival.status.bytes};
  arrival.fragment.reset();
  arrival.pinning.unlink();
  return true;
}

void Store::charge(Arrival& arrival, std::size_t cost) noexcept {
  arrival.cost = cost;
  arrival.origin->held += cost;
  used_ += cost;
}

void Store::unload(Arrival& arrival) {
  recall_loan(arrival);
  arrival.place = {};
  arrival.fragment.reset();
  arrival.heap.reset();
  arrival.pinning.unlink();
  if (arrival.cost == 0) return;
  arrival.origin->held -= arrival.cost;
  used_ -= std::exchange(arrival.cost, 0);
  settle(*arrival.origin);
  settle_held_back();
}

void Store::refund(std::size_t cost) {
  used_ -= cost;
  settle_held_back();
}

inline void Store::settle_held_back() {
  while (used_ < limit_ && !starved_.empty()) settle_now(starved_.front());
  while (used_ < limit_ / 2 && !restricted_.empty()) settle_now(restricted_.front());
}

// Under the cap, all credit returns. At it, a sender gets back only what its own waiting messages
// do not hold, so one that floods is stopped and the others are not. From half the cap on, a
// flooding sender keeps its payloads and sends only announcements.
void Store::settle_now(Origin& origin) {
  const std::size_t amount =
      origin.owed - (used_ < limit_ ? 0 : std::min(origin.owed, origin.held));
  const bool eager = used_ < limit_ / 2 || origin.held < initial_credit / 2;
  if (amount >= initial_credit / 4 || (amount > 0 && origin.is_starved()) ||
      eager != origin.eager) {
    origin.owed -= amount;
    origin.eager = eager;
    origin.tell(ControlRecord::credit, eager, amount);
  }
  origin.restricted_hook.unlink();
  if (!eager) restricted_.push_back(origin);
  if (!origin.is_starved()) {
    origin.starved_hook.unlink();
  } else if (!origin.starved_hook.is_linked()) {
    starved_.push_back(origin);
  }
}

}  // namespace oriel::match
