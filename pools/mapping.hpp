// Owns one `mmap` region.
#pragma once

#include <cstddef>
#include <utility>

#include "base/basics.hpp"
#include "base/descriptor.hpp"

namespace oriel::pools {

class Mapping {
 public:
  Mapping() noexcept = default;
  Mapping(Mapping&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), on_hugepages_(other.on_hugepages_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(on_hugepages_, other.on_hugepages_);
    return *this;
  }
  ~Mapping();

  /// Ordinary zero-filled memory. Like the other kinds, it is empty if the system refuses.
  static Mapping anonymous(std::size_t size) noexcept;
  /// Memory for a port's buffers, on reserved hugepages if enough can be had. A forked child does
  /// not inherit it, since copy-on-write would separate it from the pages that the port has pinned.
  static Mapping for_devices(std::size_t size) noexcept;
  /// Part of a segment, from a page's start. Also empty unless the segment is sealed against
  /// shrinking and holds all of that part. The descriptor may be closed afterwards.
  static Mapping shared(const base::Descriptor& segment, std::size_t size,
                        std::size_t offset = 0) noexcept;
  /// The first `size` bytes of a file that has at least as many. Its holes are filled first, so a
  /// full disk gives an empty mapping and `errno`. A copy-on-write disk also needs a `FaultGuard`.
  static Mapping of_file(const base::Descriptor& file, std::size_t size) noexcept;
  /// Address space that cannot be touched and takes no memory, for `replace_part` to fill.
  static Mapping reserved(std::size_t size) noexcept;
  /// Maps another segment over this one, at the same address. It must have the same size, and is
  /// not checked, so this process must have made it.
  [[nodiscard]] bool replace_with(const base::Descriptor& segment) const noexcept {
    return replace_part(bytes_, segment, 0);
  }
  /// Maps a segment, from `offset`, over whole pages of this mapping. The segment is not checked.
  [[nodiscard]] static bool replace_part(MutableBytes part, const base::Descriptor& segment,
                                         std::size_t offset) noexcept;

  [[nodiscard]] MutableBytes bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool on_hugepages() const noexcept { return on_hugepages_; }

 private:
  Mapping(std::size_t size, int flags, int file = -1, std::size_t offset = 0) noexcept;

  MutableBytes bytes_;
  bool on_hugepages_ = false;
};

}  // namespace oriel::pools
