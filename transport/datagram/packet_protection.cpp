#include "transport/datagram/packet_protection.hpp"

#include "transport/datagram/checksum.hpp"

namespace oriel::transport {

void PacketProtection::install_keys(const Identity& own, const Hello& hello,
                                    std::uint32_t index) noexcept {
  inbound_token_ = own.inbound_token(hello, index);
  outbound_token_ = own.outbound_token(hello);
  has_keys_ = true;
}

void PacketProtection::protect_with(std::uint64_t token, MutableBytes frame,
                                    Bytes attached) noexcept {
  auto& header = *reinterpret_cast<FrameHeader*>(frame.data());
  header.token = token;
  header.crc = frame_crc(frame, attached);
}

bool PacketProtection::is_intact(Bytes frame) noexcept {
  return reinterpret_cast<const FrameHeader*>(frame.data())->crc == frame_crc(frame);
}

}  // namespace oriel::transport
