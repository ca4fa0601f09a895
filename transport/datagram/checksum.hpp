// The CRC32C that detects damage to a frame.
#pragma once

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

#include <cstdint>

#include "base/basics.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

// `rte_hash_crc` would load its words as if they were aligned.
inline std::uint32_t extend_crc_inline(std::uint32_t crc, Bytes bytes) noexcept {
  while (const auto* word = take<Le64>(bytes)) crc = rte_hash_crc_8byte(*word, crc);
  if (const auto* half = take<Le32>(bytes)) crc = rte_hash_crc_4byte(*half, crc);
  for (const std::byte byte : bytes) crc = rte_hash_crc_1byte(static_cast<std::uint8_t>(byte), crc);
  return crc;
}

inline std::uint32_t extend_crc(std::uint32_t crc, Bytes bytes) noexcept {
  // The inline loop has no setup cost, but ISA-L's has three times the throughput.
  constexpr std::size_t break_even = 192;
  if (bytes.size() <= break_even) return extend_crc_inline(crc, bytes);
  return crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                     static_cast<int>(bytes.size()), crc);
}

/// The CRC of a frame that has a whole header, and may go on in attached memory.
inline std::uint32_t frame_crc(Bytes frame, Bytes attached = {}) noexcept {
  // The header's length is constant, so its loop is unrolled.
  std::uint32_t crc =
      extend_crc_inline(~0U, frame.first(sizeof(FrameHeader)).subspan(sizeof(Le32)));
  crc = extend_crc(crc, frame.subspan(sizeof(FrameHeader)));
  return ~(attached.empty() ? crc : extend_crc(crc, attached));
}

}  // namespace oriel::transport
