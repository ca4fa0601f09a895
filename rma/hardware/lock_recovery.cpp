#include "rma/hardware/lock_recovery.hpp"

#include <algorithm>

namespace oriel::rma {

// The peer's link is closed first, so that its device cannot change a lock during the recovery.
void LockRecovery::on_lost(Rank peer) {
  if (hardware_.device == nullptr) return;
  if (drivers::rdma::Link* link = hardware_.device->find_link(peer)) link->fail(Errc::peer_lost);
  queried_by_.erase(peer);
  hardware_.paused.erase(peer);
  holds_.erase(peer);
  awaited_.erase(peer);
  for (const auto& [key, region] : target_side_.regions().by_key) {
    if (region->registered) region->registered->suspect(peer);
  }
  advance();
}

// A rank without a link has touched no lock, and cannot get one unless this engine is polled.
void LockRecovery::query(Rank origin) {
  const drivers::rdma::Link* link = hardware_.device->find_link(origin);
  if (link == nullptr || link->error() != success || holds_.contains(origin) ||
      peers_.connect(origin).error() != success) {
    return;
  }
  holds_[origin];
  awaited_.insert(origin);
  post(origin, Record::query);
}

void LockRecovery::advance() {
  if (!awaited_.empty()) return;
  std::vector<RegisteredPart*> parts;
  for (const auto& [key, region] : target_side_.regions().by_key) {
    if (!region->registered || !region->registered->needs_recovery()) continue;
    parts.push_back(region->registered.get());
    for (const Rank origin : parts.back()->origins()) query(origin);
  }
  if (!awaited_.empty()) return;
  for (RegisteredPart* part : parts) part->recount(holds_);
  for (const auto& [origin, holds] : std::exchange(holds_, {})) {
    for (const RegisteredPart* part : parts)
      post(origin, Record::reset, Le64(part->control().address));
    post(origin, Record::resume);
  }
}

bool LockRecovery::on_run(Rank from, Bytes records) {
  return hardware_.device != nullptr &&
         transport::for_each<transport::RecordHeader>(
             records, [&](const transport::RecordHeader& header, Bytes body) {
               return on_record(from, static_cast<Record>(header.kind), body);
             });
}

// A rank that shares memory with this one may still answer after its RDMA link has failed. It is
// then no longer awaited, and its holds are ignored.
bool LockRecovery::on_record(Rank from, Record kind, Bytes body) {
  switch (kind) {
    case Record::query:
      hardware_.paused.insert(from);
      queried_by_.insert(from);
      return true;
    case Record::hold: {
      const auto* hold = take<Hold>(body);
      if (hold != nullptr && awaited_.contains(from)) holds_[from].push_back(*hold);
      return hold != nullptr;
    }
    case Record::done:
      if (awaited_.erase(from) != 0) advance();
      return true;
    case Record::reset: {
      const auto* block = take<Le64>(body);
      if (block == nullptr) return false;
      for (RemoteLock* lock : locks_at(from)) {
        if (lock->hold().address - *block < sizeof(ControlBlock)) lock->restart();
      }
      return true;
    }
    case Record::resume:
      queried_by_.erase(from);
      hardware_.paused.erase(from);
      return true;
  }
  return false;
}

std::vector<RemoteLock*> LockRecovery::locks_at(Rank target) const {
  std::vector<RemoteLock*> locks;
  hardware_.epochs.for_each([&](HardwareEpoch& epoch) { epoch.list_locks_at(target, locks); });
  return locks;
}

void LockRecovery::answer() {
  std::erase_if(queried_by_, [this](Rank target) {
    const std::vector<RemoteLock*> locks = locks_at(target);
    if (!std::ranges::all_of(locks, &RemoteLock::is_idle)) return false;
    for (const RemoteLock* lock : locks) {
      if (lock->is_held()) post(target, Record::hold, lock->hold());
    }
    post(target, Record::done);
    return true;
  });
}

}  // namespace oriel::rma
