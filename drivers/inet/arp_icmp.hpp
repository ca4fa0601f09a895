// The parts of ARP and ICMP that the owner of an IPv4 address must implement.
#pragma once

#include <optional>

#include "drivers/inet/udp_headers.hpp"
#include "pools/fragment.hpp"

namespace oriel::drivers::inet {

struct ArpMessage {
  UdpAddress sender;  ///< Without a port.
  bool is_request = false;
};

/// Parses a frame that `unwrap` classed as ARP. Nothing unless its target is `self`'s address.
std::optional<ArpMessage> read_arp(const pools::Fragment& frame, const UdpAddress& self) noexcept;

/// These overwrite `frame`.
void write_arp_request(pools::Fragment& frame, const UdpAddress& self, rte_be32_t wanted) noexcept;
void write_arp_reply(pools::Fragment& frame, const UdpAddress& self,
                     const UdpAddress& asker) noexcept;

/// Overwrites `frame` with a keepalive probe: an echo request that a kernel answers and Oriel does
/// not. Its body quotes a datagram with the payload `secret`, as an ICMP error would, so that the
/// reply is steered to the sender's UDP port in the same way.
void write_probe(pools::Fragment& frame, const UdpAddress& self, const UdpAddress& to,
                 Bytes secret) noexcept;

/// An ICMP message that quotes a datagram.
struct IcmpReport {
  enum class Kind : std::uint8_t { no_listener, host_is_up };

  Kind kind;
  UdpAddress from;  ///< The quoted datagram's source, as `to` is its destination.
  UdpAddress to;
  Bytes payload;  ///< The quoted part. It points into the ICMP frame.
};

/// Parses a frame that `unwrap` classed as ICMP. Nothing unless it is a valid message of this kind.
std::optional<IcmpReport> read_icmp_report(const pools::Fragment& frame) noexcept;

/// Turns a frame that `unwrap` classed as ICMP into its reply, if it is a valid echo request and
/// not a keepalive probe.
bool turn_into_echo_reply(pools::Fragment& frame, const UdpAddress& self) noexcept;

}  // namespace oriel::drivers::inet
