// Writes and validates Ethernet, IPv4 and UDP headers.
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <cstddef>
#include <cstring>

#include "pools/fragment.hpp"

namespace oriel::drivers::inet {

/// The checksums that a port computes on the way out.
struct Offloads {
  bool ip_checksum = false;
  bool udp_checksum = false;
};

/// One end of a flow. The address and the port are in network order.
struct UdpAddress {
  rte_ether_addr mac{};
  rte_be32_t ip = 0;
  rte_be16_t port = 0;
};

struct [[gnu::packed, gnu::aligned(2)]] IpHeaders {
  rte_ether_hdr ether;
  rte_ipv4_hdr ip;
};

struct [[gnu::packed, gnu::aligned(2)]] UdpHeaders : IpHeaders {
  rte_udp_hdr udp;
};
static_assert(sizeof(UdpHeaders) == 42);

/// What IPv4 and UDP take out of the MTU.
inline constexpr std::size_t udp_overhead = sizeof(rte_ipv4_hdr) + sizeof(rte_udp_hdr);
/// Shorter frames are padded, since some ports drop them.
inline constexpr std::size_t least_frame = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;

inline constexpr std::size_t least_mtu = 576;
/// The TTL that Oriel sends. A frame that arrives with less has crossed a router.
inline constexpr std::uint8_t first_time_to_live = 64;

/// The ECN bits of RFC 3168.
enum class Ecn : std::uint8_t { off = 0, capable = 2, congested = 3 };

/// The headers for one flow, made once.
class UdpTemplate {
 public:
  UdpTemplate(const UdpAddress& from, const UdpAddress& to, Offloads offloads,
              Ecn ecn = Ecn::off) noexcept
      : offloads_(offloads) {
    headers_.ether = {to.mac, from.mac, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
    headers_.ip.version_ihl = RTE_IPV4_VHL_DEF;
    headers_.ip.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
    headers_.ip.type_of_service = static_cast<std::uint8_t>(ecn);
    headers_.ip.time_to_live = first_time_to_live;
    headers_.ip.next_proto_id = IPPROTO_UDP;
    headers_.ip.src_addr = from.ip;
    headers_.ip.dst_addr = to.ip;
    headers_.udp = {from.port, to.port, 0, 0};
    sum_without_length_ = rte_raw_cksum(&headers_.ip, sizeof(rte_ipv4_hdr));
  }

  /// Without lengths or checksums.
  [[nodiscard]] const UdpHeaders& blank() const noexcept { return headers_; }

  /// Puts the headers before a payload of at least 18 bytes. The UDP checksum is left out unless
  /// the port computes it: the payload has a CRC of its own.
  void wrap(pools::Fragment& frame) const noexcept {
    rte_mbuf& mbuf = frame.mbuf;
    const std::uint32_t payload = mbuf.pkt_len;
    auto* headers = reinterpret_cast<UdpHeaders*>(rte_pktmbuf_prepend(&mbuf, sizeof(UdpHeaders)));
    const rte_be16_t length = rte_cpu_to_be_16(static_cast<std::uint16_t>(payload + udp_overhead));
    std::memcpy(headers, &headers_, sizeof(UdpHeaders));
    headers->ip.total_length = length;
    headers->udp.dgram_len =
        rte_cpu_to_be_16(static_cast<std::uint16_t>(payload + sizeof(rte_udp_hdr)));
    if (!offloads_.ip_checksum) {
      const std::uint32_t sum = std::uint32_t{sum_without_length_} + length;
      headers->ip.hdr_checksum = static_cast<std::uint16_t>(~(sum + (sum >> 16)));
    }
    if (offloads_.ip_checksum || offloads_.udp_checksum) request_offloads(mbuf, *headers);
  }

 private:
  void request_offloads(rte_mbuf& mbuf, UdpHeaders& headers) const noexcept {
    mbuf.l2_len = sizeof(rte_ether_hdr);
    mbuf.l3_len = sizeof(rte_ipv4_hdr);
    mbuf.ol_flags |= RTE_MBUF_F_TX_IPV4 | (offloads_.ip_checksum ? RTE_MBUF_F_TX_IP_CKSUM : 0) |
                     (offloads_.udp_checksum ? RTE_MBUF_F_TX_UDP_CKSUM : 0);
    if (offloads_.udp_checksum) {
      headers.udp.dgram_cksum = rte_ipv4_phdr_cksum(&headers.ip, mbuf.ol_flags);
    }
  }

  UdpHeaders headers_{};
  std::uint16_t sum_without_length_;
  Offloads offloads_;
};

enum class FrameClass { datagram, arp, icmp, foreign, malformed };

/// Classifies a frame that `self` has received. It strips a datagram to its payload, and trims an
/// ICMP message's padding.
inline FrameClass unwrap(pools::Fragment& frame, const UdpAddress& self) noexcept {
  if (frame.size() < sizeof(UdpHeaders) || frame.mbuf.nb_segs != 1) return FrameClass::malformed;
  const auto& headers = *reinterpret_cast<const UdpHeaders*>(frame.data());
  if (headers.ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) [[unlikely]] {
    return headers.ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? FrameClass::arp
                                                                    : FrameClass::foreign;
  }
  // Oriel sends no IP options and no fragments.
  constexpr rte_be16_t fragment_bits = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
  if (headers.ip.dst_addr != self.ip || headers.ip.version_ihl != RTE_IPV4_VHL_DEF ||
      (headers.ip.fragment_offset & fragment_bits) != 0) {
    return FrameClass::foreign;
  }
  const std::size_t length = rte_be_to_cpu_16(headers.ip.total_length);
  const bool checked =
      (frame.mbuf.ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD;
  if (length < udp_overhead || sizeof(rte_ether_hdr) + length > frame.size() ||
      (!checked && rte_raw_cksum(&headers.ip, sizeof(rte_ipv4_hdr)) != 0xffff)) {
    return FrameClass::malformed;
  }
  if (headers.ip.next_proto_id == IPPROTO_ICMP) [[unlikely]] {
    frame.resize(sizeof(rte_ether_hdr) + length);
    return FrameClass::icmp;
  }
  if (headers.ip.next_proto_id != IPPROTO_UDP || headers.udp.dst_port != self.port) {
    return FrameClass::foreign;
  }
  if (rte_be_to_cpu_16(headers.udp.dgram_len) != length - sizeof(rte_ipv4_hdr)) {
    return FrameClass::malformed;
  }
  frame.is_marked = static_cast<Ecn>(headers.ip.type_of_service & 3) == Ecn::congested;
  frame.mbuf.data_off += sizeof(UdpHeaders);
  frame.resize(length - udp_overhead);
  return FrameClass::datagram;
}

}  // namespace oriel::drivers::inet
