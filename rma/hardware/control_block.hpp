// The words beside a part on the hardware path, which origins reach without the target's CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "pools/memory_region.hpp"
#include "transport/wire_format.hpp"

namespace oriel::rma {

using pools::RemoteAddress;

/// A fair reader-writer lock. Only the device's atomics change it, except at the end of a
/// `LockRecovery`.
struct LockWords {
  // The gate counts who reads and who queues, names who writes, and says whether a writer has died.
  static constexpr std::uint64_t reader = 1;
  static constexpr std::uint64_t waiter = std::uint64_t{1} << 22;
  static constexpr std::uint64_t first_writer = std::uint64_t{1} << 43;
  static constexpr std::uint64_t torn = std::uint64_t{1} << 63;
  static constexpr std::uint64_t writer(int job_rank) noexcept {
    return (job_rank + 1) * first_writer;
  }

  [[nodiscard]] std::uint64_t readers() const noexcept { return gate % waiter; }
  [[nodiscard]] std::uint64_t waiters() const noexcept { return gate % first_writer / waiter; }
  [[nodiscard]] bool has_writer() const noexcept { return gate % torn >= first_writer; }
  /// Of the job, or -1.
  [[nodiscard]] int writers_rank() const noexcept {
    return static_cast<int>(gate % torn / first_writer) - 1;
  }

  std::uint64_t gate = 0;
  std::uint64_t serving = 0;  ///< The ticket at the head of the queue.
  std::uint64_t next_ticket = 0;
};

/// What one holder has added to the gate at `address`.
struct Hold {
  transport::Le64 address;
  transport::Le64 share;
};
/// By origin.
using Holds = std::map<int, std::vector<Hold>>;

/// An attach to a dynamic window, or with no size, a detach.
struct LogEntry {
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t address;
  std::uint64_t key;
};

/// Where a dynamic window's log is. A read may catch it half changed, which `check` shows.
struct LogHead {
  [[nodiscard]] std::uint64_t sum() const noexcept {
    std::uint64_t bits = 0;
    for (const std::uint64_t word : {address, key, length}) {
      bits = (bits ^ word) * 0x9e37'79b9'7f4a'7c15;
      bits ^= bits >> 29;
    }
    return bits;
  }

  std::uint64_t address = 0;
  std::uint64_t key = 0;
  std::uint64_t length = 0;
  std::uint64_t check = 0;
};

struct alignas(64) ControlBlock {
  LockWords epochs;
  alignas(32) LockWords atomics;  ///< Held for each piece of an accumulate.
  alignas(32) LogHead regions;
};
static_assert(sizeof(ControlBlock) == 128);

}  // namespace oriel::rma
