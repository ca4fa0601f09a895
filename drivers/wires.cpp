#include "drivers/wires.hpp"

#include "drivers/settings.hpp"

namespace oriel::drivers {

Wires Wires::choose(std::string_view names, int job_size, bool injects_faults) {
  const auto refuse = [names](std::string_view why) {
    return Error(Errc::bad_option, fmt::format("the wire '{}' {}", names, why));
  };
  if (names == "auto" && injects_faults) names = "memif";
  Wires wires;
  for (bool is_last = false; !is_last;) {
    is_last = names.find('+') == std::string_view::npos;
    const auto [name, rest] = split(names, '+');
    names = rest;
    const auto [kind, options] = split(name, ',');
    const bool is_shared = kind == "shm" || kind == "auto";
    if (is_shared ? wires.shared.has_value() : wires.datagrams || wires.rdma) {
      throw refuse("joins too many; give shm, one other wire, or both");
    }
    if (is_shared) {
      const Settings settings(fmt::format("the wire '{}'", name), options, {"cma"});
      wires.shared = {.cross_memory_attach = settings.is_on("cma", true)};
    } else if (split(kind, ':').first == "verbs") {
      wires.rdma = verbs::Options::parse(name);
    } else {
      wires.datagrams = Wire::choose(name, job_size);
    }
  }
  if (injects_faults && !wires.datagrams) {
    throw refuse("loses no frames; inject faults on a datagram wire, such as memif");
  }
  return wires;
}

}  // namespace oriel::drivers
