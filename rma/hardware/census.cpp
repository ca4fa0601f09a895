#include "rma/hardware/census.hpp"

#include <algorithm>

namespace oriel::rma {

// The peer's link is closed first, so that its device adds nothing to what is counted.
void Census::on_lost(Rank peer) {
  callers_.erase(peer);
  accesses_.frozen.erase(peer);
  holds_.erase(peer);
  awaited_.erase(peer);
  for (const auto& [key, exposure] : host_.exposures().by_key) {
    if (!exposure->pinned || !exposure->pinned->doubt(peer)) continue;
    accesses_.device->link_to(peer).fail(Errc::peer_lost);
    for (const Rank origin : exposure->pinned->origins()) call(origin);
  }
  conclude_if_complete();
}

void Census::call(Rank origin) {
  if (holds_.contains(origin) || accesses_.device->link_to(origin).error() != success ||
      peers_.connect(origin).error() != success) {
    return;
  }
  holds_[origin];
  awaited_.insert(origin);
  post(origin, Record::call);
}

void Census::conclude_if_complete() {
  if (!awaited_.empty()) return;
  for (const auto& [key, exposure] : host_.exposures().by_key) {
    if (exposure->pinned) exposure->pinned->recount(holds_);
  }
  for (const auto& [origin, holds] : std::exchange(holds_, {})) post(origin, Record::resume);
}

bool Census::on_run(Rank from, Bytes records) {
  return accesses_.device != nullptr &&
         transport::for_each<transport::RecordHeader>(
             records, [&](const transport::RecordHeader& header, Bytes body) {
               return on_record(from, static_cast<Record>(header.kind), body);
             });
}

// A neighbour may still answer after its link has failed, and is then no longer counted.
bool Census::on_record(Rank from, Record kind, Bytes body) {
  switch (kind) {
    case Record::call:
      accesses_.frozen.insert(from);
      callers_.insert(from);
      return true;
    case Record::hold: {
      const auto* hold = take<Hold>(body);
      if (hold != nullptr && awaited_.contains(from)) holds_[from].push_back(*hold);
      return hold != nullptr;
    }
    case Record::done:
      if (awaited_.erase(from) != 0) conclude_if_complete();
      return true;
    case Record::resume:
      callers_.erase(from);
      accesses_.frozen.erase(from);
      return true;
  }
  return false;
}

void Census::answer() {
  std::erase_if(callers_, [this](Rank target) {
    std::vector<RemoteLock*> locks;
    for (const auto& access : accesses_.all) access->list_locks_at(target, locks);
    if (!std::ranges::all_of(locks, &RemoteLock::is_at_rest)) return false;
    for (RemoteLock* lock : locks) {
      lock->is_held() ? post(target, Record::hold, lock->hold()) : lock->start_again();
    }
    post(target, Record::done);
    return true;
  });
}

}  // namespace oriel::rma
