// A rank that is busy with one neighbour still serves the others.
#include <array>
#include <cstdint>
#include <cstdlib>

#include "tests/api/shm/job.hpp"

namespace oriel::test {
namespace {

// Each receive finds its message in the ring, and so would never need to poll.
TEST(Fairness, ARankThatReceivesAStreamServesAThirdRanksPut) {
  const Flag is_streaming;
  const Flag is_served;
  Job(3).run(
      [&](Node& node) {
        Group& world = node.world();
        std::array<std::uint64_t, 1> memory{};
        auto window = Window<std::uint64_t>::create(world, memory);
        std::array<bool, 1> is_last{};
        for (int count = 0; world.rank() != 2 && !is_last[0]; ++count) {
          if (world.rank() == 0) {
            world.receive(1, 0, is_last);
            if (count == 1000) is_streaming.raise();
          } else {
            is_last[0] = is_served.is_raised();
            world.send(0, 0, is_last);
          }
        }
        if (world.rank() == 2) {
          is_streaming.wait();
          window.lock(0, Lock::exclusive).put(0, 7);
          is_served.raise();
        }
        EXPECT_EQ(memory[0], world.rank() == 0 ? 7 : 0);
        world.barrier();
      },
      [](Rank) { ::setenv("ORIEL_PROGRESS", "caller,standby=off", 1); });
}

}  // namespace
}  // namespace oriel::test
