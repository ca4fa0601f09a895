#include "drivers/inet/arp_icmp.hpp"

#include <rte_arp.h>
#include <rte_icmp.h>

namespace oriel::drivers::inet {
namespace {

struct [[gnu::packed, gnu::aligned(2)]] ArpFrame {
  rte_ether_hdr ether;
  rte_arp_hdr arp;
};
static_assert(sizeof(ArpFrame) <= sizeof(UdpHeaders), "`unwrap` has checked this much");

// In "fragmentation needed", the sequence number's field holds the MTU (RFC 1191).
struct [[gnu::packed, gnu::aligned(2)]] IcmpQuote {
  rte_icmp_hdr icmp;
  rte_ipv4_hdr ip;
  rte_udp_hdr udp;
};

constexpr rte_be16_t probe_identifier = RTE_BE16(0x4f52);
constexpr rte_ether_addr broadcast{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

void pad(pools::Fragment& frame) {
  if (frame.size() >= least_frame) return;
  std::memset(frame.data() + frame.size(), 0, least_frame - frame.size());
  frame.resize(least_frame);
}

bool is_probe(const rte_icmp_hdr& icmp) {
  return icmp.icmp_ident == probe_identifier && icmp.icmp_seq_nb == 0;
}

std::optional<IcmpReport::Kind> kind_of(const rte_icmp_hdr& icmp) {
  constexpr std::uint8_t unreachable = 3;
  constexpr std::uint8_t no_port = 3;
  if (icmp.icmp_type == RTE_IP_ICMP_ECHO_REPLY && is_probe(icmp))
    return IcmpReport::Kind::host_is_up;
  if (icmp.icmp_type != unreachable) return std::nullopt;
  if (icmp.icmp_code == no_port) return IcmpReport::Kind::no_listener;
  return std::nullopt;
}

void write_arp(pools::Fragment& frame, std::uint16_t operation, const UdpAddress& self,
               const UdpAddress& to) {
  const ArpFrame arp{{operation == RTE_ARP_OP_REQUEST ? broadcast : to.mac, self.mac,
                      RTE_BE16(RTE_ETHER_TYPE_ARP)},
                     {RTE_BE16(RTE_ARP_HRD_ETHER),
                      RTE_BE16(RTE_ETHER_TYPE_IPV4),
                      RTE_ETHER_ADDR_LEN,
                      sizeof(rte_be32_t),
                      rte_cpu_to_be_16(operation),
                      {self.mac, self.ip, to.mac, to.ip}}};
  std::memcpy(frame.data(), &arp, sizeof arp);
  frame.resize(sizeof arp);
  pad(frame);
}

}  // namespace

std::optional<ArpMessage> read_arp(const pools::Fragment& frame, const UdpAddress& self) noexcept {
  const rte_arp_hdr& arp = reinterpret_cast<const ArpFrame*>(frame.data())->arp;
  if (arp.arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
      arp.arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) || arp.arp_hlen != RTE_ETHER_ADDR_LEN ||
      arp.arp_plen != sizeof(rte_be32_t) || arp.arp_data.arp_tip != self.ip) {
    return std::nullopt;
  }
  return ArpMessage{{arp.arp_data.arp_sha, arp.arp_data.arp_sip},
                    arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST)};
}

void write_arp_request(pools::Fragment& frame, const UdpAddress& self, rte_be32_t wanted) noexcept {
  write_arp(frame, RTE_ARP_OP_REQUEST, self, {.ip = wanted});
}

void write_arp_reply(pools::Fragment& frame, const UdpAddress& self,
                     const UdpAddress& asker) noexcept {
  write_arp(frame, RTE_ARP_OP_REPLY, self, asker);
}

void write_probe(pools::Fragment& frame, const UdpAddress& self, const UdpAddress& to,
                 Bytes secret) noexcept {
  const UdpHeaders quoted = UdpTemplate(self, to, {}).blank();
  const std::size_t size = sizeof(IcmpQuote) + secret.size();
  auto* headers = new (frame.data()) IpHeaders{quoted.ether, quoted.ip};
  headers->ip.next_proto_id = IPPROTO_ICMP;
  headers->ip.total_length =
      rte_cpu_to_be_16(static_cast<std::uint16_t>(sizeof(rte_ipv4_hdr) + size));
  headers->ip.hdr_checksum = rte_ipv4_cksum(&headers->ip);
  std::byte* rest = frame.data() + sizeof(IpHeaders);
  auto* body = new (rest)
      IcmpQuote{{RTE_IP_ICMP_ECHO_REQUEST, 0, 0, probe_identifier, 0}, quoted.ip, quoted.udp};
  copy_bytes(rest + sizeof(IcmpQuote), secret);
  body->icmp.icmp_cksum = static_cast<std::uint16_t>(~rte_raw_cksum(rest, size));
  frame.resize(sizeof(IpHeaders) + size);
}

std::optional<IcmpReport> read_icmp_report(const pools::Fragment& frame) noexcept {
  const Bytes body = frame.bytes().subspan(sizeof(IpHeaders));
  const auto& report = *reinterpret_cast<const IcmpQuote*>(body.data());
  const auto kind = body.size() >= sizeof report ? kind_of(report.icmp) : std::nullopt;
  if (!kind || report.ip.version_ihl != RTE_IPV4_VHL_DEF ||
      report.ip.next_proto_id != IPPROTO_UDP || rte_raw_cksum(body.data(), body.size()) != 0xffff) {
    return std::nullopt;
  }
  return IcmpReport{*kind,
                    {.ip = report.ip.src_addr, .port = report.udp.src_port},
                    {.ip = report.ip.dst_addr, .port = report.udp.dst_port},
                    body.subspan(sizeof report)};
}

bool turn_into_echo_reply(pools::Fragment& frame, const UdpAddress& self) noexcept {
  auto& headers = *reinterpret_cast<IpHeaders*>(frame.data());
  auto& icmp = *reinterpret_cast<rte_icmp_hdr*>(frame.data() + sizeof(IpHeaders));
  const std::size_t size = frame.size() - sizeof(IpHeaders);
  if (icmp.icmp_type != RTE_IP_ICMP_ECHO_REQUEST || is_probe(icmp) ||
      rte_raw_cksum(&icmp, size) != 0xffff) {
    return false;
  }
  headers.ether.dst_addr = headers.ether.src_addr;
  headers.ether.src_addr = self.mac;
  headers.ip.dst_addr = headers.ip.src_addr;
  headers.ip.src_addr = self.ip;  // a swap, so the IP checksum still holds
  icmp.icmp_type = RTE_IP_ICMP_ECHO_REPLY;
  icmp.icmp_cksum = 0;
  icmp.icmp_cksum = static_cast<std::uint16_t>(~rte_raw_cksum(&icmp, size));
  pad(frame);
  return true;
}

}  // namespace oriel::drivers::inet
