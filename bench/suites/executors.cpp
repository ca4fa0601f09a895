// What the pinned executor adds to a call, and how work grows with the number of engines.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <array>

#include "bench/suites/two_cores.hpp"

namespace oriel::dataplane {
namespace {

void pinned_round_trip(benchmark::State& state) {
  const std::vector<int> cores = allowed_cores();
  BareEngine engine(fmt::format("pinned:{}", cores[1]));
  // Each command carries an argument there and a result back.
  std::uint64_t count = 0;
  const auto command = [&] { count = engine.executor.call([count] { return count + 1; }); };
  on_core(cores[0], [&] {
    report_medians(state, [&] {
      // The engine's own thread echoes, so that both figures are for the same two threads.
      const double bare = time_bare_trips(cores[1], [&](auto echo) { engine.executor.call(echo); });
      return compare_with_bare_trip(state, bare, trips / 10, command);
    });
  }).get();
}

/// Messages from a rank to itself, which pass through every layer above the wire.
class Traffic {
 public:
  Traffic(const std::string& progress, std::size_t size)
      : engine_(progress), sent_(size), received_(size) {}

  bool exchange() {
    match::Matcher& matcher = engine_.runtime.endpoint().world.messages();
    const auto step = [this, &matcher, receive = static_cast<match::Receive*>(nullptr),
                       send = static_cast<match::Send*>(nullptr)]() mutable {
      if (receive == nullptr) {
        receive = &matcher.receive(0, 1, received_);
        send = &matcher.send(0, 1, sent_, false);
      }
      if (!receive->done || !send->done) return Errc::would_block;
      const Errc outcome = receive->error;
      matcher.release(*receive);
      matcher.release(*send);
      return outcome;
    };
    return engine_.executor.run({}, step) == success;
  }

 private:
  BareEngine engine_;
  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
};

/// Messages a second, or 0 after a failure.
double rate_of(Traffic& traffic) {
  constexpr int batch = 16;
  const Time start = Clock::now();
  int count = 0;
  for (; Clock::now() - start < std::chrono::milliseconds(20); count += batch) {
    for (int i = 0; i < batch; ++i) {
      if (!traffic.exchange()) return 0;
    }
  }
  return count / Seconds(Clock::now() - start).count();
}

// An engine and the thread that calls it have one core between them, alone or beside the other.
void two_engines(benchmark::State& state, bool is_pinned) {
  const std::vector<int> cores = allowed_cores();
  const auto make = [&](int core) {
    const std::string progress = is_pinned ? fmt::format("pinned:{}", core) : "caller";
    return on_core(core, [&] { return std::make_unique<Traffic>(progress, state.range(0)); }).get();
  };
  const std::array traffic{make(cores[0]), make(cores[1])};
  const auto start = [&](int which) {
    return on_core(cores[which], [&, which] { return rate_of(*traffic[which]); });
  };
  report_medians(state, [&] {
    const double alone = (start(0).get() + start(1).get()) / 2;
    std::array both{start(0), start(1)};
    const std::array rates{both[0].get(), both[1].get()};
    if (rates[0] == 0 || rates[1] == 0) state.SkipWithError("a message failed");
    const double together = rates[0] + rates[1];
    return Sample{{"one_per_s", alone}, {"two_per_s", together}, {"ratio", together / alone}};
  });
}

[[maybe_unused]] const bool is_registered = [] {
  if (allowed_cores().size() < 2) return false;
  using benchmark::RegisterBenchmark;
  RegisterBenchmark("executors/pinned_round_trip", pinned_round_trip)->UseManualTime();
  for (const bool is_pinned : {false, true}) {
    RegisterBenchmark(is_pinned ? "executors/two_engines/pinned" : "executors/two_engines/caller",
                      two_engines, is_pinned)
        ->ArgName("bytes")
        ->Arg(8)
        ->Arg(256 << 10)
        ->UseRealTime();
  }
  return true;
}();

}  // namespace
}  // namespace oriel::dataplane
