// An origin's copy of what one target has attached to a dynamic window, read from the target's log.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "drivers/rdma/memory_queue.hpp"
#include "rma/hardware/control_block.hpp"

namespace oriel::rma {

/// All of a rank's epochs at that part share it. It may be out of date, since the target tells
/// nobody. That is safe: the device refuses what was detached, and a miss counts only after a fresh
/// read of the log.
class RegionMirror {
 public:
  explicit RegionMirror(RemoteAddress head) noexcept : head_address_(head) {}

  /// Has the log read again, from now on. Returns a ticket for `has_read`.
  std::uint64_t refresh() noexcept { return wanted_ = started_ + 1; }
  [[nodiscard]] bool has_read(std::uint64_t ticket) const noexcept { return finished_ >= ticket; }
  /// Gives `window_freed` if the part has gone.
  Errc advance(drivers::rdma::MemoryQueue& queue);
  [[nodiscard]] bool is_idle() const noexcept { return completions_.pending == 0; }

  /// Where the bytes lie, unless no one region holds them all.
  [[nodiscard]] std::optional<RemoteAddress> find(std::uint64_t offset,
                                                  std::uint64_t size) const noexcept;

 private:
  enum class Stage : std::uint8_t { idle, head, entries, gone };

  void read_head(drivers::rdma::MemoryQueue& queue) noexcept;
  void read_entries(drivers::rdma::MemoryQueue& queue);

  RemoteAddress head_address_;
  Stage stage_ = Stage::idle;
  std::uint64_t wanted_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  drivers::rdma::CompletionCounter completions_;
  LogHead head_;
  std::vector<LogEntry> arriving_;

  std::uint64_t log_address_ = 0;  // which no two logs share
  std::uint64_t entries_read_ = 0;
  std::map<std::uint64_t, LogEntry> regions_;
};

}  // namespace oriel::rma
