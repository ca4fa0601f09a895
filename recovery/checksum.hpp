// The CRC32C of recovery's files.
#pragma once

#include <algorithm>

#include "transport/datagram/checksum.hpp"

namespace oriel::recovery {

class Checksum {
 public:
  /// Also copies the bytes to `copy`, if that is given, while they are in the cache.
  Checksum& add(Bytes bytes, std::byte* copy = nullptr) noexcept {
    constexpr std::size_t stride = 16 << 10;
    for (std::size_t at = 0; at < bytes.size(); at += stride) {
      const Bytes piece = bytes.subspan(at, std::min(stride, bytes.size() - at));
      crc_ = transport::extend_crc(crc_, piece);
      if (copy != nullptr) copy_bytes(copy + at, piece);
    }
    return *this;
  }
  Checksum& add(std::uint64_t word) noexcept {
    crc_ = rte_hash_crc_8byte(word, crc_);
    return *this;
  }
  [[nodiscard]] std::uint32_t value() const noexcept { return ~crc_; }

 private:
  std::uint32_t crc_ = ~0U;
};

}  // namespace oriel::recovery
