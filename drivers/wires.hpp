// The wires that `ORIEL_WIRE` joins with `+`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "drivers/shm/mesh.hpp"
#include "drivers/verbs/wire.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers {

/// At least one is set. Shared memory serves the ranks on this host, and one other wire the rest.
struct Wires {
  std::optional<shm::MeshOptions> shared;
  std::unique_ptr<Wire> datagrams;
  std::unique_ptr<Wire> second_rail;  ///< Of the same kind.
  std::optional<verbs::Options> rdma;
  /// Under `auto`, the name of the udp wire that `add_udp` chooses. A job on one host never does.
  std::string deferred_udp;

  /// Checks the names and their options, and opens nothing yet. Faults need a datagram wire.
  static Wires choose(std::string_view names, int job_size, bool injects_faults);
  /// The same, but `auto` also has a `deferred_udp`, and with faults has memif in place of shm.
  static Wires for_job(std::string_view names, int job_size, bool injects_faults);
  /// For a server or a client at an IP address, where `auto` means udp.
  static Wires for_service(std::string_view names, bool injects_faults);

  /// Makes `deferred_udp`, if it is set, the datagram wire.
  void add_udp();
};

}  // namespace oriel::drivers
