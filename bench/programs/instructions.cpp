// Counts the instructions of small operations, which a busy machine does not change:
//
//   oriel run -n 2 --wire WIRE -- instructions
//
// Rank 0's parent single-steps it through each operation with ptrace. That makes rank 0 so slow
// that each reply has arrived by its first poll. The ranks' clocks are slowed too, or every timer
// would fire. A figure is the minimum of many tries, less the count for an empty operation.
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <oriel/oriel.hpp>

#include "bench/workload.hpp"

namespace oriel::bench {
namespace {

constexpr int warm_ups = 300;
constexpr int tries = 16;

/// The parent's count of steps. `SIGUSR1` starts the stepping, and then stops it.
volatile long& steps = *static_cast<long*>(
    ::mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));

/// The time, in nanoseconds, from which the clocks run slowly. Zero if they do not.
std::atomic<std::int64_t> slow_since = 0;

int trace(pid_t child) {
  bool is_stepping = false;
  int status = 0;
  while (::waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    long signal = WSTOPSIG(status);
    if (signal == SIGUSR1) is_stepping = !is_stepping;
    if (signal == SIGTRAP) steps = steps + 1;
    if (signal == SIGUSR1 || signal == SIGTRAP) signal = 0;
    ::ptrace(is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, child, nullptr, signal);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

long fewest_steps(auto before, auto counted, auto after) {
  long fewest = std::numeric_limits<long>::max();
  for (int round = -warm_ups; round < tries; ++round) {
    before();
    steps = 0;
    if (round >= 0) std::raise(SIGUSR1);
    counted();
    if (round >= 0) std::raise(SIGUSR1);
    if (round >= 0) fewest = std::min(fewest, long{steps});
    after();
  }
  return fewest;
}

constexpr auto nothing = [] {};

void count(std::string_view name, auto before, auto counted, auto after) {
  static const long overhead = fewest_steps(nothing, nothing, nothing);
  fmt::print("{} {}\n", name, fewest_steps(before, counted, after) - overhead);
}

constexpr Word one = 1;

void count_epoch(const std::string& path, Window<Word>& window) {
  const auto all = window.lock_all();
  const auto put = [&] { all[target].put_async(0, std::span(&one, 1)); };
  const auto flush = [&] { all[target].flush(); };
  count(path + "_first_put", nothing, put, flush);
  count(path + "_next_put", put, put, flush);
  count(path + "_flush", put, flush, nothing);
}

void count_lock(const std::string& path, Window<Word>& window) {
  const auto locked_put = [&] {
    auto epoch = window.lock(target, Lock::exclusive);
    epoch.put_async(0, std::span(&one, 1));
    epoch.unlock();
  };
  count(path + "_lock_put_unlock", nothing, locked_put, nothing);
}

// These need no engine, unless the node has no standby thread.
void count_mapped_epoch() {
  Node node;
  if (node.world().size() != 2) throw std::runtime_error("it needs a job of 2 ranks");
  auto window = Window<Word>::allocate(node.world(), 1);
  if (node.world().rank() == origin && window.path(target) == Path::mapped)
    count_epoch("mapped", window);
}

int run() {
  count_mapped_epoch();
  // Without a standby thread, nothing takes a reply before the counted call does.
  Node node({.progress = "caller,standby=off"});
  Group& world = node.world();
  std::array<Word, 1> word{};
  auto allocated = Window<Word>::allocate(world, 1);
  auto created = Window<Word>::create(world, word);
  const auto send = [&] { world.send(1 - world.rank(), 0, word); };
  const auto receive = [&] { world.receive(1 - world.rank(), 0, word); };
  slow_since = std::chrono::steady_clock::now().time_since_epoch().count();
  if (world.rank() == origin) {
    if (allocated.path(target) == Path::mapped) count_lock("mapped", allocated);
    count_epoch("software", created);
    count_lock("software", created);
    count("send", nothing, send, receive);
    count("receive", send, receive, nothing);
  } else {
    // A target that slept would have to be woken, at the origin's expense.
    for (int left = 2 * (warm_ups + tries); left > 0; --left) {
      for (Request next = world.receive_async(origin, 0, word); !next.test();) continue;
      send();
    }
  }
  slow_since = 0;
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace oriel::bench

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  constexpr std::int64_t slowdown = 10'000;
  constexpr std::int64_t second = 1'000'000'000;
  static auto* const real =
      reinterpret_cast<decltype(clock_gettime)*>(::dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = real(clock, time);
  if (const std::int64_t since = oriel::bench::slow_since; since != 0 && clock == CLOCK_MONOTONIC) {
    const std::int64_t now = since + (time->tv_sec * second + time->tv_nsec - since) / slowdown;
    *time = {now / second, now % second};
  }
  return result;
}

int main() try {
  const pid_t child = ::fork();
  if (child > 0) return oriel::bench::trace(child);
  if (child < 0 || ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0)
    throw std::system_error(errno, std::generic_category(), "it cannot trace itself");
  return oriel::bench::run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "instructions: %s\n", error.what());
  return EXIT_FAILURE;
}
