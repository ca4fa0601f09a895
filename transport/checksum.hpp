// The CRC32C that guards each frame.
#pragma once

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

#include <cstdint>

#include "pools/basics.hpp"

namespace oriel::transport {

inline std::uint32_t extend_crc(std::uint32_t crc, Bytes bytes) noexcept {
  // DPDK's inline loop starts sooner; ISA-L's interleaved one runs three times as fast.
  constexpr std::size_t break_even = 192;
  if (bytes.size() <= break_even) {
    return rte_hash_crc(bytes.data(), static_cast<std::uint32_t>(bytes.size()), crc);
  }
  return crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                     static_cast<int>(bytes.size()), crc);
}

/// The CRC of a frame that starts with its CRC field, and may go on in attached memory.
inline std::uint32_t frame_crc(Bytes frame, Bytes attached = {}) noexcept {
  const std::uint32_t crc = extend_crc(~0U, frame.subspan(sizeof(std::uint32_t)));
  return ~(attached.empty() ? crc : extend_crc(crc, attached));
}

}  // namespace oriel::transport
