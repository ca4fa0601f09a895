// ARP and ICMP: what an owner of an IPv4 address must speak.
#pragma once

#include <optional>

#include "drivers/dpdk/udp.hpp"
#include "pools/fragment.hpp"

namespace oriel::drivers::dpdk {

struct ArpMessage {
  Station sender;  ///< Without a port.
  bool is_request = false;
};

/// Reads a frame that `unwrap` called ARP; nothing unless it is about `self`'s address.
std::optional<ArpMessage> read_arp(const pools::Fragment& frame, const Station& self) noexcept;

/// These overwrite `frame`.
void write_arp_request(pools::Fragment& frame, const Station& self, rte_be32_t wanted) noexcept;
void write_arp_reply(pools::Fragment& frame, const Station& self, const Station& asker) noexcept;

/// A report that a datagram was too long for a router's next link, or found nobody at its port.
struct Rejection {
  Station from;  ///< Of that datagram, like `to`.
  Station to;
  std::optional<std::size_t> mtu;  ///< If it was too long.
  Bytes payload;                   ///< As much as was quoted. It lies in the report's frame.
};

/// Reads a frame that `unwrap` called ICMP; nothing unless it is such a report, and sound.
std::optional<Rejection> read_rejection(const pools::Fragment& frame) noexcept;

/// Turns a frame that `unwrap` called ICMP into its reply, if it is a sound echo request.
bool turn_into_echo_reply(pools::Fragment& frame, const Station& self) noexcept;

}  // namespace oriel::drivers::dpdk
