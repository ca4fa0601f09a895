// The program whose logs and checkpoints, as release 0.1 kept them, are in stored_by_0.1.tar.gz.
// It must not change.
#pragma once

#include <array>
#include <oriel/oriel.hpp>

namespace oriel::test {

/// For two ranks. Returns whether it started from a checkpoint, and its result, which is 21.
inline std::pair<bool, long> run_stored_job() {
  Node node;
  Group& world = node.world();
  Group copy = world.duplicate();
  const bool is_restored = node.restore().has_value();
  if (!is_restored) {
    world.barrier();
    node.checkpoint(std::string_view("some state"));
  }
  std::array<long, 1> value{world.rank() == 1 ? 10 : 0};
  copy.broadcast(1, value);
  world.send(1 - world.rank(), 5, value);
  world.receive(any_source, any_tag, value);
  return {is_restored, world.allreduce(value[0] + world.rank(), Reduction::sum)};
}

}  // namespace oriel::test
