// Pairs receives with messages, and sees each pair through.
#include "match/inbox.hpp"

#include <algorithm>

namespace oriel::match {
namespace {

// An announcement is no use once its sender is gone.
Errc error_of(const Arrival& arrival) {
  return arrival.announced && arrival.origin_life != arrival.origin->life ? Errc::peer_lost
                                                                          : arrival.error;
}

}  // namespace

Origin& Inbox::add_origin(Rank source) {
  Origin& origin = origins_.make(source, directory_.connect(source),
                                 directory_.context_at(source, space_), source);
  if (store_.has_left(directory_.members.job_rank(source))) origin.has_left = true;
  return origin;
}

void Inbox::end(Origin& origin) {
  if (std::exchange(origin.has_left, true)) return;
  if (origin.scan) scanner_.on_stalled(origin);  // its last sends may not have been reported
  fail_hopeless(origin);
}

bool Inbox::is_exhausted(Rank source) noexcept {
  const Origin* origin = origins_.find(source);
  return origin != nullptr && origin->has_left && Scanner::is_exhausted(*origin);
}

void Inbox::fail_hopeless(Origin& origin) {
  if (space_ == Space::messages || !is_exhausted(origin.rank)) return;
  origin.posted.drain([this](Receive& receive) { store_.finish(receive, Errc::peer_lost); });
}

[[gnu::noinline]] void Inbox::match_or_enqueue(Receive& receive) {
  const Status& pattern = receive.status;
  Origin* origin = pattern.source == any_source ? nullptr : &origin_of(pattern.source);
  if (Arrival* arrival = origin != nullptr ? origin->unexpected.find(pattern.tag)
                                           : unexpected_.find(pattern.tag)) {
    arrival->origin->unexpected.erase(*arrival);
    unexpected_.erase(*arrival);
    if (!scanner_.is_idle()) [[unlikely]]
      Scanner::forget_sightings(*arrival->origin, arrival->status.tag);
    return deliver(*arrival, receive);
  }
  const bool stays = origin != nullptr && origin->error() == success && space_ == Space::messages;
  if (const Errc error = error_from(origin); error != success && !stays) [[unlikely]] {
    return store_.finish(receive, error);
  }
  enqueue(origin != nullptr ? origin->posted : from_anyone_, receive);
  if (scanner_.is_idle()) [[likely]]
    return;
  // The tag is copied, since a match overwrites the pattern.
  scanner_.for_each_stalled(origin, [this, tag = pattern.tag](Origin& stalled) {
    match_returned(stalled, tag);
    scanner_.scan_for(stalled, tag);
  });
}

Errc Inbox::probe(const Status& pattern, Status& found) {
  Origin* origin = pattern.source == any_source ? nullptr : &origin_of(pattern.source);
  const Arrival* arrival =
      origin != nullptr ? origin->unexpected.find(pattern.tag) : unexpected_.find(pattern.tag);
  if (arrival == nullptr && !scanner_.is_idle()) arrival = find_returned(origin, pattern.tag);
  if (arrival != nullptr) {
    found = arrival->status;
    return success;
  }
  if (const Errc error = error_from(origin); error != success) return error;
  const std::optional<Status> sighting = scanner_.probe(origin, pattern.tag);
  if (!sighting) {
    const bool hopeless = origin != nullptr && Scanner::is_ruled_out(*origin, pattern.tag);
    return hopeless ? Errc::peer_lost : Errc::would_block;
  }
  found = *sighting;
  return success;
}

void Inbox::read(Receive& claim, MutableBytes buffer) {
  claim.kind = Request::Kind::receive;
  claim.buffer = buffer;
  resume(claim);
}

void Inbox::read(Receive& claim, std::unique_ptr<Staging> staging) {
  claim.stage(std::move(staging));
  resume(claim);
}

void Inbox::resume(Receive& claim) {
  if (claim.arrival != nullptr) {
    claim.done = false;
    deliver(*claim.arrival, claim);
  } else if (claim.done) {
    store_.finish(claim, claim.error);
  }
}

Errc Inbox::lend(Receive& claim, Bytes& payload) {
  if (claim.arrival == nullptr) return claim.done ? claim.error : Errc::would_block;
  Arrival& arrival = *claim.arrival;
  if (const Errc error = error_of(arrival); error != success) return error;
  if (arrival.announced) {
    if (!Store::move_to_heap(arrival)) return Errc::out_of_memory;
    fetch(arrival);
  }
  if (arrival.received < arrival.expected) return Errc::would_block;
  arrival.pinning.unlink();  // it must stay where it is from now on
  payload = arrival.place;
  return success;
}

bool Inbox::withdraw(Receive& receive) noexcept {
  if (receive.done || receive.arrival != nullptr) return false;
  unpost(receive);
  return true;
}

void Inbox::give_up(Receive& receive) {
  if (withdraw(receive)) return;
  Arrival& arrival = *receive.arrival;
  arrival.receive = nullptr;
  Store::recall_loan(arrival);
  if (arrival.is_expected) arrival.origin->control.connection().recall(flow_of(arrival));
  // A message that was being truncated cannot be made whole again.
  const bool truncated = arrival.place.size() < arrival.status.bytes;
  if (!truncated && Store::move_to_heap(arrival)) {
    store_.charge(arrival, envelope_cost + arrival.status.bytes);
    return return_to_matching(arrival);
  }
  if (!truncated) arrival.origin->control.connection().fail(Errc::out_of_memory);
  arrival.place = {};
  arrival.discarded = true;
}

void Inbox::close() {
  for (Rank source = 0; source < origins_.size(); ++source) {
    Origin* origin = origins_.find(source);
    if (origin == nullptr) continue;
    if (origin->held != 0 || origin->is_starved() || origin->scanning) {
      origin->tell(ControlRecord::gone);
    }
    on_lost(origin->rank, Errc::peer_lost);
    origin->gone = Errc::peer_lost;
    while (Arrival* arrival = origin->unexpected.find(any_tag)) {
      origin->unexpected.erase(*arrival);
      unexpected_.erase(*arrival);
      store_.release(*arrival);
    }
  }
}

void Inbox::match_or_queue(Arrival& arrival, Age age) {
  Origin& origin = *arrival.origin;
  if (Receive* receive = find_posted(origin, arrival.status.tag)) {
    unpost(*receive);
    deliver(arrival, *receive);
  } else if (age == Age::newest) {
    origin.unexpected.push_back(arrival);
    unexpected_.push_back(arrival);
  } else {
    put_back(arrival);
  }
}

void Inbox::deliver(Arrival& arrival, Receive& receive) {
  receive.status = arrival.status;
  receive.label = arrival.label;
  receive.arrival = &arrival;
  if (replies_) [[unlikely]]
    replies_->on_received(arrival.status.source, arrival.origin_life, arrival.status.tag);
  if (receive.watcher != nullptr) receive.watcher->on_matched();
  if (receive.kind == Request::Kind::claim) return store_.finish(receive, success);

  const MutableBytes place =
      receive.buffer.first(std::min(receive.buffer.size(), arrival.status.bytes));
  arrival.error = error_of(arrival);
  if (arrival.error == success) {
    const Bytes filled = arrival.filled();
    copy_bytes(place.data(), filled.first(std::min(filled.size(), place.size())));
  }
  store_.unload(arrival);
  arrival.place = place;
  arrival.receive = &receive;
  if (arrival.announced && arrival.error == success) fetch(arrival);
  if (arrival.error != success || arrival.received == arrival.expected) conclude(arrival);
}

transport::Flow Inbox::flow_of(const Arrival& arrival) const noexcept {
  const Rank own = directory_.members.rank_of(directory_.peers.rank());
  return {transport::Service::message_data, directory_.context_at(own, space_), arrival.id};
}

void Inbox::fetch(Arrival& arrival) {
  arrival.announced = false;
  arrival.expected = arrival.place.size();
  arrival.is_expected =
      arrival.origin->control.connection().expect(flow_of(arrival), 0, arrival.place);
  arrival.origin->tell(ControlRecord::clear_to_send, false, arrival.expected, arrival.id);
  if (arrival.expected == 0) arrival.origin->rendezvous.erase(arrival.id);
}

// No more of the payload will come. One that is queued or claimed waits to be read.
void Inbox::conclude(Arrival& arrival) {
  if (Receive* receive = arrival.receive) {
    const bool truncated = arrival.error == success && arrival.place.size() < arrival.status.bytes;
    if (receive->staging && arrival.error == success) {
      receive->staging->shape->scatter(receive->staging->memory, 0, arrival.place);
    }
    receive->arrival = nullptr;
    store_.finish(*receive, truncated ? Errc::truncated : arrival.error);
  } else if (!arrival.discarded) {
    return;
  }
  store_.release(arrival);
}

void Inbox::on_lost(Rank source, Errc cause) {
  if (!origins_.knows(source)) return;
  Origin& origin = origin_of(source);
  end_backlog(origin);
  ++origin.life;
  if (replies_) replies_->on_lost(source, origin.life, !origin.unexpected.empty());
  origin.owed = 0;
  origin.label = no_label;
  origin.eager = true;
  origin.has_left = false;
  origin.starved_hook.unlink();
  Scanner::on_lost(origin);
  store_.refund(std::exchange(origin.out_of_order, {}).cost());
  origin.posted.drain([&](Receive& receive) { store_.finish(receive, cause); });
  const auto cut_short = [&](Arrival& arrival) {
    arrival.error = cause;
    conclude(arrival);
  };
  if (origin.assembling != nullptr) cut_short(*std::exchange(origin.assembling, nullptr));
  for (const auto& [id, arrival] : std::exchange(origin.rendezvous, {})) {
    if (!arrival->announced) cut_short(*arrival);
  }
}

}  // namespace oriel::match
