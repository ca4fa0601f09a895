// Owns the kernel's UDP socket, with the options that the wire needs.
#pragma once

#include <cstddef>
#include <optional>

#include "base/descriptor.hpp"
#include "drivers/driver.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

/// The most bytes and segments of one GSO or GRO packet: a run of datagrams of one size, of which
/// the last may be shorter, that crosses the kernel's stack as one.
inline constexpr std::size_t most_gso_bytes = 65507;
inline constexpr std::size_t most_gso_segments = 64;

/// What the IP and UDP headers take out of the MTU.
inline std::size_t header_size(const inet::SocketAddress& address) noexcept {
  return address.is_v4() ? 28 : 48;
}

struct SocketOptions {
  inet::SocketAddress address;  ///< The IPv6 wildcard takes IPv4 too. A port of 0 means any.
  int buffer_size = 0;          ///< Asked for in each direction. The kernel may grant less.
  bool is_ecn_capable = true;
  bool reports_destination = false;  ///< Whether a receive tells which address was dialled.
};

/// Its datagrams have DF set, and are limited only by the interface's MTU, whatever ICMP has said.
/// A forked child does not keep it.
class Socket {
 public:
  /// Throws `wire_unavailable`, or `permission_denied` for a privileged port.
  static Socket bound(const SocketOptions& options);
  /// It receives nothing before `share_port_of`. Throws `wire_unavailable`.
  static Socket unbound(const SocketOptions& options) { return Socket(options); }

  /// Binds it to the address and port of `owner`. No third socket can do the same later.
  [[nodiscard]] bool share_port_of(const Socket& owner) noexcept;
  /// Makes `peer` the only one that it sends to and receives from. Returns its source address.
  [[nodiscard]] std::optional<inet::SocketAddress> connect(
      const inet::SocketAddress& peer) const noexcept;

  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }
  [[nodiscard]] const inet::SocketAddress& address() const noexcept { return address_; }
  /// Whether the kernel has UDP segmentation and receive offload, as Linux does from 5.0.
  [[nodiscard]] bool has_gso() const noexcept { return has_gso_; }
  /// How many datagrams of `size` bytes the receive buffer holds.
  [[nodiscard]] std::size_t datagrams_buffered(std::size_t size) const noexcept;

  /// An entry of the error queue: an ICMP error, or a send that failed on this host.
  struct Report {
    inet::SocketAddress peer;
    std::optional<PortUnreachable> port_unreachable;
  };
  /// Nothing once the queue is empty. Until then the descriptor polls as ready. Each ICMP error
  /// also makes one send or receive fail, whichever peer that is for.
  [[nodiscard]] std::optional<Report> take_report() const noexcept;

 private:
  explicit Socket(const SocketOptions& options);
  [[nodiscard]] bool bind(const inet::SocketAddress& address) noexcept;

  base::Descriptor descriptor_;
  inet::SocketAddress address_;
  bool has_gso_ = false;
};

}  // namespace oriel::drivers::udp
