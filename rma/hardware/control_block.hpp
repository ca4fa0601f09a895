// The words beside a part on the hardware path, which origins reach without the target's CPU.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "pools/memory_region.hpp"
#include "transport/wire_format.hpp"

namespace oriel::rma {

using pools::RemoteAddress;

/// Consecutive tickets whose owners have cancelled: the low 32 bits of the first, and their number.
struct TicketGap {
  std::uint32_t first = 0;
  std::uint32_t length = 0;  ///< 0 in a free slot.
};

/// A fair reader-writer lock: see `RemoteLock`. Only the device's atomics change it, except at the
/// end of a `LockRecovery`.
struct LockWords {
  // The fields of `state`: a count of readers, a count of waiters, the writer's rank plus one, and
  // whether a writer has died.
  static constexpr std::uint64_t reader = 1;
  static constexpr std::uint64_t waiter = std::uint64_t{1} << 22;
  static constexpr std::uint64_t first_writer = std::uint64_t{1} << 43;
  static constexpr std::uint64_t owner_died = std::uint64_t{1} << 63;
  static constexpr std::uint64_t writer(int job_rank) noexcept {
    return (job_rank + 1) * first_writer;
  }

  [[nodiscard]] std::uint64_t readers() const noexcept { return state % waiter; }
  [[nodiscard]] std::uint64_t waiters() const noexcept { return state % first_writer / waiter; }
  [[nodiscard]] bool has_writer() const noexcept { return state % owner_died >= first_writer; }
  /// The writer's rank in the job, or -1.
  [[nodiscard]] int writers_rank() const noexcept {
    return static_cast<int>(state % owner_died / first_writer) - 1;
  }

  std::uint64_t state = 0;
  std::uint64_t serving = 0;  ///< The ticket at the head of the queue.
  std::uint64_t next_ticket = 0;
  std::array<TicketGap, 13> gaps{};
};

/// What one holder has added to the `state` at `address`.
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

/// Where a dynamic window's log is. An RDMA read may catch it half changed, so `check` is a hash of
/// the rest.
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
  LockWords atomics;  ///< Held for each piece of an accumulate.
  LogHead regions;
};
static_assert(sizeof(LockWords) == 128 && sizeof(ControlBlock) == 320);

}  // namespace oriel::rma
