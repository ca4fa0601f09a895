// The CRC32C that detects damage to a frame.
#pragma once

#include <isa-l/crc.h>
#include <rte_hash_crc.h>

#include <array>
#include <bit>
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

/// What a frame's tag covers of its header.
inline Bytes authenticated_part(const FrameHeader& header) noexcept {
  return bytes_of(header).first(offsetof(FrameHeader, tag));
}

/// The tag of a frame in the clear, whose body may go on in attached memory.
inline AuthTag frame_crc(const FrameHeader& header, Bytes body, Bytes attached = {}) noexcept {
  // The header's length is constant, so its loop is unrolled.
  const std::uint32_t crc = extend_crc(extend_crc_inline(~0U, authenticated_part(header)), body);
  AuthTag tag{};
  reinterpret_cast<Le32&>(tag) = ~(attached.empty() ? crc : extend_crc(crc, attached));
  return tag;
}

/// It compares words, since `memcmp` would have to wait for the CRC to be stored.
inline bool has_valid_crc(const FrameHeader& header, Bytes body) noexcept {
  using Halves = std::array<std::uint64_t, 2>;
  const auto found = std::bit_cast<Halves>(header.tag);
  const auto expected = std::bit_cast<Halves>(frame_crc(header, body));
  return found[0] == expected[0] && found[1] == expected[1];
}

}  // namespace oriel::transport
