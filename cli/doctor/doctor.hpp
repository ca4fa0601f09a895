// `oriel doctor`: which wires this machine can use, and what the others lack. It only reads.
#pragma once

#include <string>
#include <vector>

#include "drivers/survey/machine.hpp"

namespace oriel::cli {

/// The optional wires that the library has.
struct Features {
  bool xdp = true;
  bool verbs = true;
};

/// One way to name a wire, and what stands in its way.
struct Finding {
  std::string wire;
  drivers::survey::Obstacles obstacles{};
};

/// The kernel's interfaces that are up, have an IPv4 address and are no loopback.
std::vector<std::string> usable_interfaces();

/// The report.
std::string diagnose(const drivers::survey::Machine& machine,
                     const std::vector<std::string>& interfaces, Features built = {});

}  // namespace oriel::cli
