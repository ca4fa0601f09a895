// Finds which wires this machine can use, and what the others lack. It changes nothing.
#pragma once

#include <string>
#include <vector>

#include "drivers/survey/machine.hpp"

namespace oriel::cli {

/// Which of the optional wires the library was built with.
struct Features {
  bool xdp = true;
  bool verbs = true;
};

/// The kernel's interfaces that are up, have an IPv4 address and are no loopback.
std::vector<std::string> usable_interfaces();

/// The report: a line for each wire, followed by its obstacles and the commands that remove them.
std::string diagnose(const drivers::survey::Machine& machine,
                     const std::vector<std::string>& interfaces, Features built = {});

}  // namespace oriel::cli
