// A wire that has an IP address, and so can carry a server or its client.
#pragma once

#include <span>
#include <string_view>

#include "drivers/inet/resolver.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers {

class IpWire : public Wire {
 public:
  /// Makes `wanted` the wire's address. Call it before `open`. Throws `bad_option` unless the
  /// address is this wire's or a wildcard. It or `open` throws `wire_unavailable` if the port is
  /// taken.
  virtual void listen_at(const inet::SocketAddress& wanted) = 0;
  /// Lets a wire that has addresses of both families choose one that reaches `server`. Call it
  /// before `open`.
  virtual void prepare_to_dial(const inet::SocketAddress& /*server*/) {}
  /// Adds a route to `peer`. Call it after `open`. Throws `peer_unreachable`, naming `who`.
  virtual Route route_to(std::string_view who, const inet::SocketAddress& peer) = 0;
  /// The same for a server whose name has these addresses. By default it takes the first IPv4 one.
  virtual Route route_to_any(std::string_view who, std::span<const inet::SocketAddress> addresses) {
    return route_to(who, inet::first_ipv4_or_any(addresses));
  }
  std::vector<Route> connect(std::span<const std::string> addresses, Time deadline) final;

 protected:
  Rank rank_ = 0;  ///< For `open` to set.
};

}  // namespace oriel::drivers
