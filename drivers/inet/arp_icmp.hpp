// ARP and ICMP: what an owner of an IPv4 address must speak.
#pragma once

#include <optional>

#include "drivers/inet/udp_headers.hpp"
#include "pools/fragment.hpp"

namespace oriel::drivers::inet {

struct ArpMessage {
  UdpAddress sender;  ///< Without a port.
  bool is_request = false;
};

/// Reads a frame that `unwrap` called ARP; nothing unless it is about `self`'s address.
std::optional<ArpMessage> read_arp(const pools::Fragment& frame, const UdpAddress& self) noexcept;

/// These overwrite `frame`.
void write_arp_request(pools::Fragment& frame, const UdpAddress& self, rte_be32_t wanted) noexcept;
void write_arp_reply(pools::Fragment& frame, const UdpAddress& self,
                     const UdpAddress& asker) noexcept;

/// Overwrites `frame` with an echo request that only an operating system answers. It quotes a
/// datagram as an error would, so that its answer finds the sender's port in the same way.
/// The quoted payload is `secret`.
void write_probe(pools::Fragment& frame, const UdpAddress& self, const UdpAddress& to,
                 Bytes secret) noexcept;

/// An ICMP message that quotes a datagram.
struct IcmpReport {
  enum class Kind : std::uint8_t { too_long, no_listener, host_is_up };

  Kind kind;
  UdpAddress from;  ///< Of that datagram, like `to`.
  UdpAddress to;
  std::size_t mtu;  ///< If it was too long.
  Bytes payload;    ///< As much as was quoted. It lies in the message's frame.
};

/// Reads a frame that `unwrap` called ICMP; nothing unless it is such a message, and sound.
std::optional<IcmpReport> read_icmp_report(const pools::Fragment& frame) noexcept;

/// Turns a frame that `unwrap` called ICMP into its reply, if it is a sound echo request and no
/// probe.
bool turn_into_echo_reply(pools::Fragment& frame, const UdpAddress& self) noexcept;

}  // namespace oriel::drivers::inet
