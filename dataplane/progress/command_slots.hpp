// The queues that carry commands from the program's threads to a pinned engine.
#pragma once

#include <array>
#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <deque>
#include <mutex>
#include <vector>

#include "base/doorbell.hpp"
#include "dataplane/progress/backoff.hpp"
#include "dataplane/progress/command.hpp"

namespace oriel::dataplane {

/// A thread holds a slot for the length of one command. The command stays at the head of the queue
/// until it has finished, so the pop is also what publishes the reply.
struct CommandSlot {
  using Queue = boost::lockfree::spsc_queue<Command, boost::lockfree::capacity<1>>;

  /// For the engine. It prefetches the command along with the index, so that the misses overlap.
  [[nodiscard]] bool has_command() const noexcept {
    for (std::size_t at = 2 * cache_line; at < sizeof queue; at += cache_line) {
      __builtin_prefetch(reinterpret_cast<const char*>(&queue) + at);
    }
    return queue.read_available() != 0;
  }
  /// For the caller, likewise.
  [[nodiscard]] bool has_reply() const noexcept {
    __builtin_prefetch(&reply);
    return queue.write_available() != 0;
  }

  Queue queue;
  Reply reply;

  // The engine seldom touches this line.
  alignas(cache_line) std::atomic<bool> taken = true;
  std::atomic<bool> watched = false;
  CommandSlot* next_announced = nullptr;
  Backoff backoff{false};

  // The caller touches this line only to sleep.
  alignas(cache_line) base::Doorbell finished;
  bool is_parked = false;
  bool was_used = false;
};

/// There are as many slots as there have ever been commands at once, so a thread never waits for
/// one, and leaves nothing behind when it exits. The engine polls only those in recent use.
class CommandSlots {
 public:
  /// For callers. A thread usually gets the slot that it had before.
  CommandSlot& take();
  static void release(CommandSlot& slot) noexcept {
    slot.taken.store(false, std::memory_order_release);  // pairs with the exchange in `take`
  }
  /// Returns whether the engine was not watching the slot, and so may be asleep.
  bool push(CommandSlot& slot, const Command& command) noexcept;

  /// For the engine.
  const std::vector<CommandSlot*>& watched() {
    if (announced_.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
      watch_announced();
    return watched_;
  }
  /// Stops watching the empty slots that were not used since the last call.
  void forget_unused() noexcept;
  /// Stops watching all empty slots.
  void forget_empty() noexcept;

 private:
  void watch_announced();

  // By a hash of the thread.
  alignas(cache_line) std::array<std::atomic<CommandSlot*>, 256> usual_{};
  std::mutex mutex_;
  std::deque<CommandSlot> all_;

  alignas(cache_line) std::atomic<CommandSlot*> announced_ = nullptr;
  std::vector<CommandSlot*> watched_;
};

}  // namespace oriel::dataplane
