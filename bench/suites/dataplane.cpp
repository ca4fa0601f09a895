// A program on one core, and its dataplane on another.
#include <benchmark/benchmark.h>

#include <latch>
#include <thread>

#include "bench/suites/far_side.hpp"
#include "bench/suites/two_cores.hpp"

namespace oriel::dataplane {
namespace {

/// Waits until whatever last ran on the far core has gone to sleep.
void let_far_side_settle() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

/// Rank 0 of a job, as a client whose own thread sleeps for as long as this lasts.
class SleepingTarget {
 public:
  explicit SleepingTarget(const Options& options)
      : thread_([this, options] {
          WindowRank rank(options);
          node_ = &rank.node;
          is_there_.count_down();
          may_leave_.wait();
        }) {}

  Node& node() {
    is_there_.wait();
    return *node_;
  }
  /// Call it before rank 1 leaves, which waits for this one.
  void dismiss() { may_leave_.count_down(); }

 private:
  Node* node_ = nullptr;
  std::latch is_there_{1};
  std::latch may_leave_{1};
  std::jthread thread_;
};

void command_round_trip(benchmark::State& state) {
  const std::vector<int> cores = allowed_cores();
  const FarSide far(cores[1], false);
  on_core(cores[0], [&] {
    BareEngine program(far.progress_mode());
    transport::Relay& relay = *program.runtime.relay();
    const auto command = [&] {
      program.executor.run({}, [&relay, ticket = std::uint64_t{0}]() mutable {
        if (ticket == 0) ticket = relay.echo();
        return relay.has_echoed(ticket) ? success : Errc::would_block;
      });
    };
    report_medians(state, [&] {
      let_far_side_settle();
      const double bare = time_bare_trips(cores[1], [](auto echo) { echo(); });
      return compare_with_bare_trip(state, bare, trips, command);
    });
  }).get();
}

/// The rate of 8-byte puts to rank 0, per second.
double put_rate(WindowRank& origin) {
  constexpr int batches = 100;
  let_far_side_settle();
  auto epoch = origin.window.lock(0, Lock::shared);
  const auto batch = [&] {
    for (std::size_t index = 0; index < FarSide::window_words; ++index) epoch.put(index, index);
    epoch.flush();
  };
  seconds_for(batches / 10, batch);
  return FarSide::window_words / seconds_for(batches, batch);
}

// Both ranks are the one core's clients, so it sends each frame, and receives and applies it too.
void small_puts(benchmark::State& state) {
  const std::vector<int> cores = allowed_cores();
  const FarSide far(cores[1], true);
  on_core(cores[0], [&] {
    WindowRank linked_origin(far.options("linked", 1, "caller"));
    SleepingTarget target(far.options("clients", 0, far.progress_mode()));
    WindowRank client(far.options("clients", 1, far.progress_mode()));
    report_medians(state, [&] {
      const double served = put_rate(client);
      const double linked = put_rate(linked_origin);
      return Sample{
          {"dataplane_per_s", served}, {"linked_per_s", linked}, {"ratio", served / linked}};
    });
    target.dismiss();
  }).get();
}

/// There is no third core for a target that polls, so the origin's thread does that as it waits.
double time_put_and_flush(WindowRank& origin, Node* polled) {
  let_far_side_settle();
  auto epoch = origin.window.lock(0, Lock::shared);
  const auto put_and_flush = [&] {
    epoch.put(0, 1);
    while (epoch.try_flush() == Errc::would_block) {
      if (polled != nullptr) polled->poll();
    }
  };
  seconds_for(trips / 5, put_and_flush);
  return seconds_for(trips, put_and_flush);
}

// The origin is a linked program, at the other end of a memif link.
void sleeping_target(benchmark::State& state) {
  const std::vector<int> cores = allowed_cores();
  const FarSide far(cores[1], true);
  on_core(cores[0], [&] {
    WindowRank to_linked(far.options("linked", 1, "caller"));
    SleepingTarget target(far.options("mixed", 0, far.progress_mode()));
    WindowRank to_client(far.options("mixed", 1, "caller"));
    report_medians(state, [&] {
      const double sleeping = time_put_and_flush(to_client, nullptr);
      const double polling = time_put_and_flush(to_client, &target.node());
      return Sample{{"sleeping_ns", sleeping * 1e9},
                    {"polling_ns", polling * 1e9},
                    {"linked_ns", time_put_and_flush(to_linked, nullptr) * 1e9},
                    {"ratio", sleeping / polling}};
    });
    target.dismiss();
  }).get();
}

[[maybe_unused]] const bool has_dataplane_benchmarks = [] {
  if (allowed_cores().size() < 2) return false;
  using benchmark::RegisterBenchmark;
  RegisterBenchmark("dataplane/command_round_trip", command_round_trip)->UseManualTime();
  RegisterBenchmark("dataplane/small_puts", small_puts)->UseRealTime();
  RegisterBenchmark("dataplane/sleeping_target", sleeping_target)->UseRealTime();
  return true;
}();

}  // namespace
}  // namespace oriel::dataplane
