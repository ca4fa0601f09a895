// The shared memory from which a dataplane's client allocates. The dataplane maps all of it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "pools/free_ranges.hpp"
#include "pools/mapping.hpp"

namespace oriel::pools {

/// A best-fit allocator over one sealed, sparse segment. It is thread-safe.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  static constexpr std::size_t most_pieces = 32'768;

  /// Under the process's limits, it may get less than `most` bytes, or no segment at all.
  explicit Arena(std::size_t most);

  [[nodiscard]] const base::Descriptor& segment() const noexcept { return segment_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Whole zero-filled pages, or null if there is no room. They keep the arena alive.
  std::shared_ptr<Mapping> allocate(std::size_t size);
  /// Nothing unless `bytes` lie within one allocation.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(Bytes bytes) const noexcept;
  /// Stops reusing freed ranges, for when the dataplane may still be writing to them.
  void stop_reusing() noexcept;

 private:
  struct Range {
    std::uint64_t start;
    std::uint64_t length;
  };

  void release(const Mapping& mapping) noexcept;

  std::size_t size_;
  base::Descriptor segment_;
  pid_t owner_ = ::getpid();
  mutable std::mutex mutex_;
  FreeRanges<std::uint64_t> free_;  // offsets in the segment
  std::map<const std::byte*, Range> taken_;
  bool reuses_ = true;
};

}  // namespace oriel::pools
