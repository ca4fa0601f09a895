#include "bench/command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "bench/fixture.hpp"
#include "bench/interfaces/c.hpp"
#include "bench/interfaces/cpp.hpp"
#include "bench/interfaces/service.hpp"
#include "bench/plain.hpp"
#include "bench/table.hpp"

namespace oriel::bench {
namespace {

/// If not, rank 0 says so.
bool has_two_ranks(const auto& world) {
  if (world.size() != 2 && world.rank() == 0) {
    fmt::print(stderr,
               "oriel bench needs exactly 2 ranks, and this job has {}. Start it with:\n"
               "  oriel run -n 2 -- oriel bench\n",
               world.size());
  }
  return world.size() == 2;
}

void check_options(const Command& command) {
  const Settings& settings = command.settings;
  const bool is_service = command.interface == Command::Interface::service;
  if (is_service && settings.flavour == Flavour::created) {
    throw Error(Errc::bad_option, "a server allocates its windows; leave out --window create");
  }
  if (!is_service && !command.address.empty()) {
    throw Error(Errc::bad_option, "only a service listens; add --interface service");
  }
  const auto all = figures<Fixture<CppInterface>>();
  for (const std::string& part : settings.only) {
    if (std::ranges::none_of(all,
                             [&](const auto& figure) { return has_part(figure.name, part); })) {
      throw Error(Errc::bad_option,
                  fmt::format("no figure's name contains '{}'; --plain prints them all", part));
    }
  }
}

/// `title` says what is measured, for the table's first line.
template <class Interface>
void measure(typename Interface::World& world, const Command& command, const std::string& title) {
  Fixture<Interface> fixture(world, command.settings);
  command.plain ? print_plain(fixture) : print_table(fixture, title, command.brief);
  world.barrier();  // a server keeps its window until the client's last epoch has ended
}

template <class Interface>
int measure_job(typename Interface::World& world, const Command& command, const char* api) {
  if (!has_two_ranks(world)) return EXIT_FAILURE;
  const char* wire = std::getenv("ORIEL_WIRE");
  measure<Interface>(
      world, command,
      fmt::format("2 ranks{}, wire {}, {} window", api,
                  wire != nullptr && *wire != '\0' ? wire : "auto",
                  command.settings.flavour == Flavour::created ? "created" : "allocated"));
  return EXIT_SUCCESS;
}

/// The job only introduces the server to its client, and has ended before the clock runs.
int measure_service(const Command& command) {
  std::optional<Node> job(std::in_place);
  Group& ranks = job->world();
  if (!has_two_ranks(ranks)) return EXIT_FAILURE;
  const pid_t unique = ranks.allreduce(getpid(), Reduction::max);
  const std::string address =
      command.address.empty() ? fmt::format("@oriel-bench-{}", unique) : command.address;

  const bool is_server = ranks.rank() == target;
  if (!is_server) ranks.barrier();
  Node node = is_server ? Node::listen(address) : Node::connect(address);
  if (is_server) ranks.barrier();
  job.reset();

  ServiceInterface::World world(node);
  measure<ServiceInterface>(world, command, "a client and its server at " + address);
  return EXIT_SUCCESS;
}

}  // namespace

int run(const Command& command) {
  check_options(command);
  if (command.interface == Command::Interface::service) return measure_service(command);
  if (command.interface == Command::Interface::c) {
    CInterface::World world;
    return measure_job<CInterface>(world, command, " on the C API");
  }
  Node node;
  return measure_job<CppInterface>(node.world(), command, "");
}

}  // namespace oriel::bench
