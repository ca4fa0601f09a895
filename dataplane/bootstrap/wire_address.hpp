// Where a rank can be reached, other than through shared memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "drivers/inet/socket_address.hpp"
#include "transport/connection.hpp"

namespace oriel::dataplane {

/// The digest of a key, as handshakes carry it.
inline std::string job_of(Bytes secret) {
  return std::to_string(transport::Identity(secret, 0, 0, {}).job());
}

/// Numeric addresses with commas between them.
std::string format_addresses(const std::vector<drivers::inet::SocketAddress>& addresses);
/// Throws `bad_option`.
std::vector<drivers::inet::SocketAddress> parse_addresses(std::string_view text);

/// A field is empty if the rank does not have that kind of wire.
struct WireAddress {
  static WireAddress parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;

  /// A rank with another key never answers, so its silence must not be excused as computation.
  [[nodiscard]] transport::Responder responder_for(const WireAddress& own) const noexcept {
    return job == own.job ? responder : transport::Responder::engine;
  }
  /// `datagrams`, or for a rank on a DPDK wire, which checks no candidates, the one that is nearest
  /// to its own address.
  [[nodiscard]] std::string datagrams_for(const WireAddress& own) const;

  [[nodiscard]] bool shares_dataplane(const WireAddress& other) const noexcept {
    return !dataplane.empty() && dataplane == other.dataplane;
  }
  [[nodiscard]] bool reaches(const WireAddress& other) const noexcept {
    return shares_dataplane(other) || (!datagrams.empty() && !other.datagrams.empty()) ||
           (!rdma.empty() && !other.rdma.empty());
  }
  /// Whether the two must find each other with a `ConnectivityCheck`.
  [[nodiscard]] bool must_check(const WireAddress& other) const noexcept {
    return !candidates.empty() && !other.candidates.empty() && host != other.host;
  }

  std::string datagrams{};
  std::string rdma{};
  std::string dataplane{};    ///< The id of its dataplane process.
  std::string port{};         ///< Its UDP port there.
  std::string second_rail{};  ///< A second datagram address.
  transport::Responder responder = transport::Responder::engine;
  std::string job{};  ///< See `job_of`.

  /// Whether its wire is `auto`, and will open a UDP socket if the job has other hosts.
  bool can_add_udp = false;
  /// On one rail of `udp`: the host of its socket, and that socket's addresses with the best first.
  std::string host{};
  std::vector<drivers::inet::SocketAddress> candidates{};
};

}  // namespace oriel::dataplane
