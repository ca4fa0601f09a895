// A client's side of attaching to a dataplane process. See `ControlSocket` for the messages.
#pragma once

#include <optional>
#include <span>

#include "dataplane/bootstrap/address_exchange.hpp"
#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/control_socket.hpp"
#include "dataplane/bootstrap/wire_address.hpp"
#include "dataplane/engine/address_choice.hpp"
#include "drivers/shm/mesh.hpp"
#include "transport/relay/relay.hpp"

namespace oriel::dataplane {

/// Its steps block, and throw as `Node` does.
class DaemonLink {
 public:
  /// Has the dataplane open its wire for this rank.
  DaemonLink(const Config& config, const AddressExchange& exchange);

  /// Has it open a UDP socket too, if its wire is `auto`. That changes `address`.
  void add_udp();
  /// See `LocalNetwork::check_addresses`.
  void check_addresses(std::span<const WireAddress> ranks, const ChoiceBarrier& barrier);
  /// `ranks` has a job's addresses. Those that the dataplane need not reach are empty.
  transport::Relay::Resources finish(std::span<const WireAddress> ranks) &&;

  std::string wire;
  WireAddress address;
  /// Set if the wire includes shared memory, which the client uses itself, without the dataplane.
  std::optional<drivers::shm::MeshOptions> shared;

 private:
  Duration timeout_;
  base::Descriptor socket_;
  ControlSocket control_;
  std::size_t arena_size_ = 0;
};

}  // namespace oriel::dataplane
