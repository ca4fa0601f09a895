#include "rma/target/target_side.hpp"

#include <algorithm>

namespace oriel::rma {

[[gnu::noinline]] TargetEpoch& TargetSide::add_visit(transport::Connection& from,
                                                     std::uint32_t slot) {
  const Rank peer = from.peer();
  auto& visits = (visits_.find(peer) != nullptr ? *visits_.find(peer) : visits_.make(peer)).by_slot;
  if (slot >= visits.size()) visits.resize(slot + 1);
  visits[slot] = std::make_unique<TargetEpoch>(from, slot, exposures_);
  return *visits[slot];
}

// The peer's waiters go first, so that none is granted a lock that its own holders leave.
void TargetSide::on_lost(Rank peer) {
  for (const auto& visit : visits_of(peer)) {
    if (visit) visit->stop_waiting();
  }
  for (const auto& visit : visits_of(peer)) {
    if (visit) visit->on_lost();
  }
  visits_.erase(peer);
}

bool TargetSide::takes(Rank from, std::uint32_t slot, Bytes records) const noexcept {
  const auto visits = visits_of(from);
  if (slot < visits.size() && visits[slot] && !visits[slot]->is_idle()) return true;
  // The slot's last epoch may have left a `cancel` ahead of the `lock`. It too holds only a key.
  for (;;) {
    const auto* header = take<transport::RecordHeader>(records);
    const auto* key = take<Le64>(records);
    if (header == nullptr || key == nullptr) return false;
    const auto record = static_cast<RequestRecord>(header->kind);
    if (record != RequestRecord::cancel) {
      return record == RequestRecord::lock && exposures_.by_key.contains(*key);
    }
  }
}

std::size_t TargetSide::footprint(Rank peer) const noexcept {
  std::size_t bytes = visits_of(peer).size_bytes();
  for (const auto& visit : visits_of(peer)) bytes += visit ? visit->footprint() : 0;
  return bytes;
}

// A neighbour's part that is mapped here has a row too, for this process's own locks on it.
void TargetSide::describe(const telemetry::Report& report) const {
  std::vector<const TargetRegion*> sorted;
  sorted.reserve(exposures_.by_key.size());
  for (const auto& [key, exposure] : exposures_.by_key) sorted.push_back(exposure);
  std::ranges::sort(sorted, {}, &TargetRegion::key);
  for (const TargetRegion* exposure : sorted) {
    const LockQueue& lock = exposure->lock;
    report.add({"window",
                {{"window", std::to_string(exposure->key)},
                 {"name", exposure->name},
                 {"part", exposure->is_own ? "own" : "neighbour"}},
                {{"bytes", exposure->memory.size()},
                 {"locks_granted_total", lock.grants()},
                 {"lock_waits_total", lock.waits()},
                 {"lock_holders", lock.holder_count()},
                 {"lock_waiters", lock.waiter_count()}}});
  }
}

}  // namespace oriel::rma
