#include "rma/hardware/registered_part.hpp"

#include <algorithm>
#include <atomic>

namespace oriel::rma {
namespace {

using drivers::rdma::Rights;

LogEntry entry_for(std::uint64_t offset, const pools::MemoryRegion& region) noexcept {
  return {offset, region.memory.size(), region.place.address, region.place.key};
}

}  // namespace

std::unique_ptr<RegisteredPart> RegisteredPart::make(drivers::rdma::Device& device, Bytes memory,
                                                     std::vector<Rank> origins) {
  std::unique_ptr<RegisteredPart> part(new RegisteredPart(device));
  part->origins_ = std::move(origins);
  part->block_pin_ = device.pin(std::as_bytes(std::span(&part->block_, 1)), Rights::window);
  if (!memory.empty()) part->memory_ = device.pin(memory, Rights::window);
  return part->block_pin_ && (part->memory_ || memory.empty()) ? std::move(part) : nullptr;
}

bool RegisteredPart::attach(std::uint64_t offset, Bytes memory) {
  pools::Pin region = device_.pin(memory, Rights::window);
  if (!region || (log_.size() + regions_.size() + 2 > log_.capacity() && !rewrite_log())) {
    return false;
  }
  log_.push_back(entry_for(offset, *region));
  regions_.emplace(offset, std::move(region));
  publish_log();
  return true;
}

// The log goes first, so that an origin whose access is refused finds the reason there.
void RegisteredPart::detach(std::uint64_t offset) noexcept {
  log_.push_back({offset, 0, 0, 0});
  publish_log();
  regions_.erase(offset);
}

bool RegisteredPart::rewrite_log() {
  std::vector<LogEntry> log;
  log.reserve(4 * regions_.size() + 128);
  pools::Pin pin =
      device_.pin(std::as_bytes(std::span(log.data(), log.capacity())), Rights::window);
  if (!pin) return false;
  for (const auto& [offset, region] : regions_) log.push_back(entry_for(offset, *region));
  log_.swap(log);
  log_pin_.swap(pin);
  publish_log();
  return true;
}

void RegisteredPart::publish_log() noexcept {
  LogHead head{log_pin_->place.address, log_pin_->place.key, log_.size()};
  head.check = head.sum();
  __sync_synchronize();
  block_.regions = head;
  __sync_synchronize();
}

// A waiter that is served leaves `state` before it advances `serving`, so `state` is read first.
void RegisteredPart::suspect(Rank peer) noexcept {
  const auto is_in_use = [peer](LockWords& lock) {
    const LockWords seen{std::atomic_ref(lock.state).load(), std::atomic_ref(lock.serving).load(),
                         std::atomic_ref(lock.next_ticket).load()};
    return seen.writers_rank() == peer || seen.readers() + seen.waiters() != 0 ||
           seen.serving != seen.next_ticket;
  };
  needs_recovery_ |= std::ranges::find(origins_, peer) != origins_.end() &&
                     (is_in_use(block_.epochs) || is_in_use(block_.atomics));
}

void RegisteredPart::recount(const Holds& survivors) noexcept {
  needs_recovery_ = false;
  const LockWords before = block_.epochs;
  const bool has_writer_died = before.has_writer() && !survivors.contains(before.writers_rank());
  block_.epochs = {has_writer_died ? LockWords::owner_died : before.state & LockWords::owner_died};
  block_.atomics = {};
  for (const auto& [origin, holds] : survivors) {
    for (const Hold& hold : holds) {
      const std::uint64_t offset = hold.address - control().address;
      if (offset == offsetof(ControlBlock, epochs)) block_.epochs.state += hold.share;
      if (offset == offsetof(ControlBlock, atomics)) block_.atomics.state += hold.share;
    }
  }
  __sync_synchronize();
}

}  // namespace oriel::rma
