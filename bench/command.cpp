#include "bench/command.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <oriel/oriel.hpp>

#include "bench/figures.hpp"
#include "bench/fixture.hpp"
#include "bench/table.hpp"
#include "bench/workloads.hpp"

namespace oriel::bench {

int run(const Settings& settings) {
  Node node;
  Group& world = node.world();
  if (world.size() != 2) {
    if (world.rank() == 0) {
      fmt::print(stderr,
                 "oriel bench needs exactly 2 ranks, and this job has {}. Start it with:\n"
                 "  oriel run -n 2 -- oriel bench\n",
                 world.size());
    }
    return EXIT_FAILURE;
  }

  const Flavour flavour = settings.create_window ? Flavour::created : Flavour::allocated;
  const bool sweeps = settings.sizes || (!settings.plain && !settings.brief);
  Fixture fixture(world, flavour, sweeps ? largest_transfer : 2 * mebibyte);
  if (settings.sizes) {
    print_plain_sizes(fixture);
  } else if (settings.plain) {
    print_plain(fixture);
  } else if (settings.brief) {
    print_brief_table(fixture);
  } else {
    print_full_table(fixture);
  }
  return EXIT_SUCCESS;
}

}  // namespace oriel::bench
