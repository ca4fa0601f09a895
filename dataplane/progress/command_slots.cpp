#include "dataplane/progress/command_slots.hpp"

#include <algorithm>
#include <cstdint>

#include "base/heap.hpp"
#include "dataplane/progress/biased_lock.hpp"

namespace oriel::dataplane {
namespace {

bool try_take(CommandSlot& slot) noexcept {
  return !slot.taken.load(std::memory_order_relaxed) &&
         !slot.taken.exchange(true, std::memory_order_acquire);
}

std::uint8_t hash_of_this_thread() noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return static_cast<std::uint8_t>(reinterpret_cast<std::uintptr_t>(this_thread()) * golden_ratio >>
                                   56);
}

// Both sides exchange `watched` after they touch the queue, so either the engine sees the command
// or its caller announces the slot. If both happen, the announcement counts.
bool stop_watching(CommandSlot& slot) noexcept {
  slot.watched.exchange(false, std::memory_order_acq_rel);
  return !slot.has_command() || slot.watched.exchange(true, std::memory_order_acq_rel);
}

}  // namespace

CommandSlot& CommandSlots::take() {
  std::atomic<CommandSlot*>& usual = usual_[hash_of_this_thread()];
  CommandSlot* slot = usual.load(std::memory_order_acquire);  // pairs with the store below
  if (slot != nullptr && try_take(*slot)) [[likely]]
    return *slot;

  const base::ReserveScope scope(base::UseReserve::always);  // the caller may be a destructor
  const std::lock_guard lock(mutex_);
  const auto free = std::ranges::find_if(all_, try_take);
  slot = free != all_.end() ? &*free : &all_.emplace_back();
  usual.store(slot, std::memory_order_release);
  return *slot;
}

bool CommandSlots::push(CommandSlot& slot, const Command& command) noexcept {
  slot.queue.push(command);  // never full: the slot's last command was popped before it was free
  if (slot.watched.exchange(true, std::memory_order_acq_rel)) [[likely]]
    return false;
  slot.next_announced = announced_.load(std::memory_order_relaxed);
  while (!announced_.compare_exchange_weak(slot.next_announced, &slot)) {
  }
  return true;
}

void CommandSlots::watch_announced() {
  for (CommandSlot* slot = announced_.exchange(nullptr); slot != nullptr;
       slot = slot->next_announced) {
    watched_.push_back(slot);
  }
}

void CommandSlots::forget_unused() noexcept {
  std::erase_if(watched_, [](CommandSlot* slot) {
    return !std::exchange(slot->was_used, false) && !slot->is_parked && stop_watching(*slot);
  });
}

void CommandSlots::forget_empty() noexcept {
  watch_announced();
  std::erase_if(watched_,
                [](CommandSlot* slot) { return !slot->is_parked && stop_watching(*slot); });
}

}  // namespace oriel::dataplane
