// What the wire `auto` means: shared memory on this host, and udp to the rest.
#include "drivers/settings.hpp"
#include "drivers/wires.hpp"

namespace oriel::drivers {
namespace {

bool is_auto(std::string_view names) {
  return split(names, ',').first == "auto" && names.find('+') == std::string_view::npos;
}

// Its options are shm's `cma`, and udp's.
Wires choose_auto(std::string_view name) {
  std::string shm = "shm";
  std::string udp = "udp";
  for (std::string_view options = split(name, ',').second; !options.empty();) {
    const auto [option, rest] = split(options, ',');
    (split(option, '=').first == "cma" ? shm : udp) += fmt::format(",{}", option);
    options = rest;
  }
  if (udp != "udp") Wire::choose(udp, 1);  // so that a job on one host refuses a bad option too
  Wires wires = Wires::choose(shm, 1, false);
  wires.deferred_udp = udp;
  return wires;
}

}  // namespace

Wires Wires::for_job(std::string_view names, int job_size, bool injects_faults) {
  if (!is_auto(names)) return choose(names, job_size, injects_faults);
  Wires wires = choose_auto(names);
  if (injects_faults) {
    wires.shared.reset();
    wires.datagrams = Wire::choose("memif", job_size);
  }
  return wires;
}

Wires Wires::for_service(std::string_view names, bool injects_faults) {
  Wires wires = is_auto(names) ? choose_auto(names) : choose(names, 1, injects_faults);
  wires.add_udp();
  return wires;
}

void Wires::add_udp() {
  if (!deferred_udp.empty()) datagrams = Wire::choose(std::exchange(deferred_udp, {}), 1);
}

}  // namespace oriel::drivers
