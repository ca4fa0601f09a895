// A program's side of attaching to a dataplane process.
#pragma once

#include <optional>
#include <span>

#include "dataplane/bootstrap/address_exchange.hpp"
#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/control_socket.hpp"
#include "dataplane/bootstrap/wire_address.hpp"
#include "drivers/shm/mesh.hpp"
#include "transport/relay/relay.hpp"

namespace oriel::dataplane {

/// Both steps block, and throw as `Node` does.
class DaemonLink {
 public:
  /// Has the dataplane open its wire for this rank.
  DaemonLink(const Config& config, const AddressExchange& roster);

  [[nodiscard]] const std::string& wire() const noexcept { return wire_; }
  [[nodiscard]] const WireAddress& address() const noexcept { return address_; }
  /// Set if that wire includes shared memory, which needs no dataplane: the program uses it itself.
  [[nodiscard]] std::optional<drivers::shm::MeshOptions> shared() const noexcept { return shared_; }

  /// `ranks` has a job's addresses, of which those are empty that the dataplane need not reach.
  transport::Relay::Resources finish(std::span<const WireAddress> ranks) &&;

 private:
  Duration patience_;
  base::Descriptor socket_;
  ControlSocket conversation_;
  std::string wire_;
  WireAddress address_;
  std::size_t arena_size_ = 0;
  std::optional<drivers::shm::MeshOptions> shared_;
};

}  // namespace oriel::dataplane
