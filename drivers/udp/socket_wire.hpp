// The udp wire: chooses the socket's address, and finds the routes to peers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/ip_wire.hpp"
#include "drivers/udp/socket_driver.hpp"

namespace oriel::drivers::udp {

/// `udp` has every address of the host. `udp:IFACE` and `udp:CIDR` have one: the first that
/// matches, in the order of `host_addresses`, and of the server's family if one is dialled.
class SocketWire final : public IpWire {
 public:
  /// `name` is the whole of `udp[:IFACE|:CIDR][,OPTION...]`. Throws `bad_option`, or
  /// `wire_unavailable` if no address matches.
  explicit SocketWire(std::string_view name);

  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override;
  Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) override;
  [[nodiscard]] std::string address() const override;

  void listen_at(const inet::SocketAddress& wanted) override;
  void prepare_to_dial(const inet::SocketAddress& server) override;
  Route route_to(std::string_view who, const inet::SocketAddress& peer) override;
  /// Runs an `AddressRace` among those to which a route leads.
  Route route_to_any(std::string_view who, std::span<const inet::SocketAddress> addresses) override;

  /// The addresses at which peers may find this wire, with the fastest link first and
  /// loopback last. Call it after `open`.
  [[nodiscard]] std::vector<inet::SocketAddress> candidates() const;

 private:
  /// Those of `addresses_` that the socket has.
  [[nodiscard]] std::vector<inet::HostAddress> own_addresses() const;
  [[nodiscard]] std::size_t mtu() const;
  void choose_family_of(const inet::SocketAddress& other);

  std::string name_;
  bool has_every_address_ = false;
  std::vector<inet::HostAddress> addresses_;  // those that the name allows
  std::size_t most_mtu_ = 0;
  bool encrypts_ = true;
  std::string capture_directory_;
  SocketOptions socket_;
  std::optional<SocketDriver> driver_;
};

}  // namespace oriel::drivers::udp
