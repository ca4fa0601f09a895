// Memory that a program hands out in pieces, and that its dataplane process maps whole.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "pools/mapping.hpp"

namespace oriel::pools {

/// One sealed segment, whose pages take memory only once touched. Any thread may use it.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  static constexpr std::size_t most_pieces = 32'768;

  /// It may get less than `most` bytes, or no segment at all, under the process's limits.
  explicit Arena(std::size_t most);

  [[nodiscard]] const base::Descriptor& segment() const noexcept { return segment_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Whole zero-filled pages, or null if there is no room. They keep the arena alive.
  std::shared_ptr<Mapping> allocate(std::size_t size);
  /// Nothing unless `bytes` lie within one allocation.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(Bytes bytes) const noexcept;
  /// Keeps what is freed from now on out of use, since the other process may yet write there.
  void stop_reusing() noexcept;

 private:
  struct Piece {
    std::uint64_t offset;
    std::size_t size;
  };

  void release(const Mapping& mapping) noexcept;

  std::size_t size_;
  base::Descriptor segment_;
  pid_t owner_ = ::getpid();
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::size_t> free_;  // sizes by offset, never adjacent
  std::map<const std::byte*, Piece> taken_;
  bool reuses_ = true;
};

}  // namespace oriel::pools
