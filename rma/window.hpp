// What one rank knows of a whole window: each rank's part, and the path to it.
#pragma once

#include <cstdint>
#include <vector>

#include "rma/access.hpp"
#include "rma/exposure.hpp"

namespace oriel::rma {

struct Part {
  Rank peer = 0;  ///< Its owner's rank in the job.
  std::uint64_t key = 0;
  std::uint64_t bytes = 0;  ///< As many as there can be, in a dynamic window.
  std::uint32_t unit = 1;
  Exposure* mapped = nullptr;  ///< Null on the software path.
  /// Whether a program that spins on it must also poll: others need this engine meanwhile.
  bool needs_polling = false;
};

struct Window {
  std::vector<Part> parts;  ///< By rank in the window's group.
  Terms terms{};
};

}  // namespace oriel::rma
