#include "dataplane/progress/command_slots.hpp"

#include <algorithm>
#include <cstdint>

#include "base/heap.hpp"
#include "dataplane/progress/biased_lock.hpp"

namespace oriel::dataplane {
namespace {

bool try_take(CommandSlot& lane) noexcept {
  return !lane.taken.load(std::memory_order_relaxed) &&
         !lane.taken.exchange(true, std::memory_order_acquire);
}

std::uint8_t hash_of_this_thread() noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return static_cast<std::uint8_t>(reinterpret_cast<std::uintptr_t>(this_thread()) * golden_ratio >>
                                   56);
}

// Both sides exchange `watched` after they touch the queue, so either the engine sees the command
// or its caller announces the lane. If both happen, the announcement counts.
bool stop_watching(CommandSlot& lane) noexcept {
  lane.watched.exchange(false, std::memory_order_acq_rel);
  return !lane.has_command() || lane.watched.exchange(true, std::memory_order_acq_rel);
}

}  // namespace

CommandSlot& CommandSlots::take() {
  std::atomic<CommandSlot*>& usual = usual_[hash_of_this_thread()];
  CommandSlot* lane = usual.load(std::memory_order_acquire);  // pairs with the store below
  if (lane != nullptr && try_take(*lane)) [[likely]]
    return *lane;

  const base::ReserveScope scope(base::UseReserve::always);  // the caller may be a destructor
  const std::lock_guard lock(mutex_);
  const auto free = std::ranges::find_if(all_, try_take);
  lane = free != all_.end() ? &*free : &all_.emplace_back();
  usual.store(lane, std::memory_order_release);
  return *lane;
}

bool CommandSlots::push(CommandSlot& lane, const Command& command) noexcept {
  lane.queue.push(command);  // never full: the lane's last command was popped before it was free
  if (lane.watched.exchange(true, std::memory_order_acq_rel)) [[likely]]
    return false;
  lane.next_announced = announced_.load(std::memory_order_relaxed);
  while (!announced_.compare_exchange_weak(lane.next_announced, &lane)) {
  }
  return true;
}

void CommandSlots::watch_announced() {
  for (CommandSlot* lane = announced_.exchange(nullptr); lane != nullptr;
       lane = lane->next_announced) {
    watched_.push_back(lane);
  }
}

void CommandSlots::forget_unused() noexcept {
  std::erase_if(watched_, [](CommandSlot* lane) {
    return !std::exchange(lane->was_used, false) && !lane->is_parked && stop_watching(*lane);
  });
}

void CommandSlots::forget_empty() noexcept {
  watch_announced();
  std::erase_if(watched_,
                [](CommandSlot* lane) { return !lane->is_parked && stop_watching(*lane); });
}

}  // namespace oriel::dataplane
