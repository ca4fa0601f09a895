// Puts the message of a receive that was given up back in its place among its sender's.
#include <algorithm>
#include <tuple>
#include <vector>

#include "match/inbox.hpp"

namespace oriel::match {
namespace {

bool is_older(const Arrival& a, const Arrival& b) noexcept {
  return std::tie(a.position, a.number) < std::tie(b.position, b.number);
}

}  // namespace

void Inbox::return_to_matching(Arrival& arrival) {
  Origin& origin = *arrival.origin;
  if (arrival.position <= origin.front) return match_or_queue(arrival, Age::returning);
  origin.scan->returned.push(arrival);
  match_returned(origin, arrival.status.tag);
}

// The queues take entries only at their ends, so the sender's older messages step out and back in.
void Inbox::put_back(Arrival& arrival) {
  UnexpectedFromOne& from_sender = arrival.origin->unexpected;
  std::vector<Arrival*> in_order;
  for (Arrival* older = from_sender.find(any_tag); older != nullptr && is_older(*older, arrival);
       older = from_sender.find(any_tag)) {
    from_sender.erase(*older);
    unexpected_.erase(*older);
    in_order.push_back(older);
  }
  in_order.push_back(&arrival);
  for (; !in_order.empty(); in_order.pop_back()) {
    from_sender.push_front(*in_order.back());
    unexpected_.push_front(*in_order.back());
  }
}

// If the earliest receive takes any tag, it may get an older message or this one, so later receives
// wait too. Not for long: it makes the backlog move, and each scan or stall ends in
// `match_deferred`.
void Inbox::match_returned(Origin& origin, Tag tag) {
  if (!origin.scan) return;
  ReturnedQueue& returned = origin.scan->returned;
  while (Arrival* arrival = returned.oldest_with(tag)) {
    Receive* receive = find_posted(origin, tag);
    if (receive == nullptr) return;
    if (receive->status.tag == any_tag) return void(returned.deferred_tags.insert(tag));
    returned.erase(*arrival);
    unpost(*receive);
    deliver(*arrival, *receive);
  }
}

void Inbox::match_deferred(Origin& origin) {
  if (!origin.scan || scanner_.is_posted(origin, any_tag)) return;
  for (const Tag tag : std::exchange(origin.scan->returned.deferred_tags, {})) {
    match_returned(origin, tag);
  }
}

const Arrival* Inbox::find_returned(Origin* origin, Tag tag) {
  const Arrival* found = nullptr;
  scanner_.for_each_stalled(origin, [&](Origin& stalled) {
    const Arrival* arrival = stalled.scan->returned.oldest_with(tag);
    if (found == nullptr && arrival != nullptr && find_posted(stalled, tag) == nullptr) {
      found = arrival;
    }
  });
  return found;
}

// Whatever has come from the sender in its turn so far is older than the messages that this frees.
void Inbox::advance_front(Origin& origin, Position front) {
  origin.front = std::max(origin.front, front);
  if (!origin.scan) return;
  ReturnedQueue& returned = origin.scan->returned;
  for (Arrival* arrival = returned.oldest(); arrival != nullptr && arrival->position <= front;
       arrival = returned.oldest()) {
    returned.erase(*arrival);
    match_or_queue(*arrival, Age::newest);
  }
}

}  // namespace oriel::match
