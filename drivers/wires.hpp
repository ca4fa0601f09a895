// The wires that `ORIEL_WIRE` joins with `+`.
#pragma once

#include <memory>
#include <optional>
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

  /// Checks the names and their options, and opens nothing yet. Faults need a datagram wire, so
  /// with them `auto` alone means memif.
  static Wires choose(std::string_view names, int job_size, bool injects_faults);
};

}  // namespace oriel::drivers
