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

/// The kernel's interfaces that are up and are no loopback, by the addresses that they have.
struct Interfaces {
  static Interfaces of_this_host();

  std::vector<std::string> ipv4{};
  std::vector<std::string> ipv6_only{};  ///< A link-local address does not count.
};

/// The report: a line for each wire, followed by its obstacles and the commands that remove them.
std::string diagnose(const drivers::survey::Machine& machine, const Interfaces& interfaces,
                     Features built = {});

}  // namespace oriel::cli
