// Measures what a rank costs before it does any work: start-up time, idle processor use and memory.
#include <fmt/core.h>
#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <oriel/oriel.hpp>
#include <thread>

int main() {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds idle_time(4);

  const Clock::time_point start = Clock::now();
  oriel::Node node;
  oriel::Group& world = node.world();
  world.barrier();
  const Seconds start_up = Clock::now() - start;

  // Rank 0 is idle outside Oriel, and the others inside it.
  const std::clock_t before = std::clock();
  if (world.rank() == 0) std::this_thread::sleep_for(idle_time);
  world.barrier();
  const Seconds busy(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);

  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  fmt::print("rank {}: started in {:.2f} s, used {:.1f}% of a core {}, and held {} MiB at most\n",
             world.rank(), start_up.count(), 100 * busy / idle_time,
             world.rank() == 0 ? "asleep" : "in a barrier", usage.ru_maxrss / 1024);
}
