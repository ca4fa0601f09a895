#include "rma/target/target_side.hpp"

#include <algorithm>

namespace oriel::rma {

[[gnu::noinline]] TargetEpoch& TargetSide::add_epoch(transport::Connection& from,
                                                     std::uint32_t slot) {
  const Rank peer = from.peer();
  auto& epochs = (epochs_.find(peer) != nullptr ? *epochs_.find(peer) : epochs_.make(peer)).by_slot;
  if (slot >= epochs.size()) epochs.resize(slot + 1);
  epochs[slot] = std::make_unique<TargetEpoch>(from, slot, regions_);
  return *epochs[slot];
}

// The peer's waiters go first, so that none is granted a lock that its own holders leave.
void TargetSide::on_lost(Rank peer) {
  for (const auto& epoch : epochs_of(peer)) {
    if (epoch) epoch->stop_waiting();
  }
  for (const auto& epoch : epochs_of(peer)) {
    if (epoch) epoch->on_lost();
  }
  epochs_.erase(peer);
}

bool TargetSide::takes(Rank from, std::uint32_t slot, Bytes records) const noexcept {
  const auto epochs = epochs_of(from);
  if (slot < epochs.size() && epochs[slot] && !epochs[slot]->is_idle()) return true;
  // The slot's last epoch may have left a `cancel` ahead of the `lock`. It too holds only a key.
  for (;;) {
    const auto* header = take<transport::RecordHeader>(records);
    const auto* key = take<Le64>(records);
    if (header == nullptr || key == nullptr) return false;
    const auto record = static_cast<RequestRecord>(header->kind);
    if (record != RequestRecord::cancel) {
      return record == RequestRecord::lock && regions_.by_key.contains(*key);
    }
  }
}

std::size_t TargetSide::footprint(Rank peer) const noexcept {
  std::size_t bytes = epochs_of(peer).size_bytes();
  for (const auto& epoch : epochs_of(peer)) bytes += epoch ? epoch->footprint() : 0;
  return bytes;
}

// A neighbour's part that is mapped here has a row too, for this process's own locks on it.
void TargetSide::describe(const telemetry::Report& report) const {
  std::vector<const TargetRegion*> sorted;
  sorted.reserve(regions_.by_key.size());
  for (const auto& [key, region] : regions_.by_key) sorted.push_back(region);
  std::ranges::sort(sorted, {}, &TargetRegion::key);
  for (const TargetRegion* region : sorted) {
    const LockQueue& lock = region->lock;
    report.add({"window",
                {{"window", std::to_string(region->key)},
                 {"name", region->name},
                 {"part", region->is_own ? "own" : "neighbour"}},
                {{"bytes", region->memory.size()},
                 {"locks_granted_total", lock.grants()},
                 {"lock_waits_total", lock.waits()},
                 {"lock_holders", lock.holder_count()},
                 {"lock_waiters", lock.waiter_count()}}});
  }
}

}  // namespace oriel::rma
