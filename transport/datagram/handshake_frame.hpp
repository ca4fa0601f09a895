// Builds and checks the frames that belong to no connection: hellos, refusals and resets.
#pragma once

#include "pools/fragment_pool.hpp"
#include "transport/datagram/checksum.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Of a frame that has a whole `HandshakeHeader`.
inline std::uint32_t handshake_crc(Bytes frame) noexcept {
  return ~extend_crc(~0U, frame.subspan(sizeof HandshakeHeader::crc));
}

/// Null if the pool is empty.
inline pools::FragmentPtr make_handshake_frame(pools::FragmentPool& pool,
                                               const HandshakeHeader& header,
                                               Bytes body = {}) noexcept {
  pools::FragmentPtr frame = pool.take_copy(bytes_of(header), body);
  if (!frame) return nullptr;
  reinterpret_cast<HandshakeHeader*>(frame->data())->crc = handshake_crc(frame->bytes());
  return frame;
}

}  // namespace oriel::transport
