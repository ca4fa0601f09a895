// What the pinned seat adds to a call, and how work grows with the number of engines.
//
// A virtual machine's cores move, and the time between them with them. So each iteration measures
// both sides of a comparison, one straight after the other, and `ratio` is the median of the pairs.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "dataplane/seat.hpp"

namespace oriel::dataplane {
namespace {

using Seconds = std::chrono::duration<double>;

/// A job of one.
struct Seated {
  explicit Seated(const std::string& progress)
      : config(Config::from({.progress = progress, .rank = 0, .size = 1})) {}

  Config config;
  Member member{config};
  Seat seat{member, config};
};

std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

/// Starts `work` on a thread of its own, so that the benchmark's keeps its affinity.
template <class Work>
auto on_core(int core, Work work) {
  return std::async(std::launch::async, [=] {
    pin(::pthread_self(), core);
    return work();
  });
}

template <class Work>
double seconds_for(int count, Work work) {
  const Time start = Clock::now();
  for (int done = 0; done < count; ++done) work();
  return Seconds(Clock::now() - start).count() / count;
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

constexpr int trips = 5000;

// The engine's own thread echoes, as one long command, so both figures are for the same two
// threads.
double time_bare_trips(Seat& seat, int core) {
  alignas(128) static std::atomic<int> ping;
  alignas(128) static std::atomic<int> pong;
  ping = pong = -1;
  const auto echo = on_core(core, [&seat] {
    seat.call([] {
      for (int trip = 0; trip <= trips; ++trip) {
        while (ping.load(std::memory_order_acquire) != trip) {
        }
        pong.store(trip, std::memory_order_release);
      }
    });
  });
  int trip = 0;
  const auto bounce = [&trip] {
    ping.store(trip, std::memory_order_release);
    while (pong.load(std::memory_order_acquire) != trip) {
    }
    ++trip;
  };
  bounce();
  return seconds_for(trips, bounce);
}

/// Each command carries an argument there and a result back.
double time_commands(Seat& seat) {
  std::uint64_t count = 0;
  const auto command = [&] { count = seat.call([count] { return count + 1; }); };
  seconds_for(trips / 10, command);
  return seconds_for(trips, command);
}

void pinned_round_trip(benchmark::State& state) {
  const std::vector<int> cores = allowed_cores();
  Seated engine(fmt::format("pinned:{}", cores[1]));
  std::vector<double> bare, commands, ratios;
  for ([[maybe_unused]] auto iteration : state) {
    on_core(cores[0], [&] {
      bare.push_back(time_bare_trips(engine.seat, cores[1]));
      commands.push_back(time_commands(engine.seat));
    }).get();
    ratios.push_back(commands.back() / bare.back());
    state.SetIterationTime(commands.back() * trips);
  }
  state.counters["bare_ns"] = median(bare) * 1e9;
  state.counters["command_ns"] = median(commands) * 1e9;
  state.counters["ratio"] = median(ratios);
}

/// Messages from a rank to itself, which pass through every layer above the wire.
class Traffic {
 public:
  Traffic(const std::string& progress, std::size_t size)
      : engine_(progress), sent_(size), received_(size) {}

  bool exchange() {
    match::Matcher& matcher = engine_.member.endpoint().world.messages();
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
    return engine_.seat.run({}, step) == success;
  }

 private:
  Seated engine_;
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
  std::vector<double> alone, together, ratios;
  for ([[maybe_unused]] auto iteration : state) {
    alone.push_back((start(0).get() + start(1).get()) / 2);
    std::array both{start(0), start(1)};
    const std::array rates{both[0].get(), both[1].get()};
    if (rates[0] == 0 || rates[1] == 0) return state.SkipWithError("a message failed");
    together.push_back(rates[0] + rates[1]);
    ratios.push_back(together.back() / alone.back());
  }
  state.counters["one_per_s"] = median(alone);
  state.counters["two_per_s"] = median(together);
  state.counters["ratio"] = median(ratios);
}

[[maybe_unused]] const bool is_registered = [] {
  if (allowed_cores().size() < 2) return false;
  using benchmark::RegisterBenchmark;
  RegisterBenchmark("seats/pinned_round_trip", pinned_round_trip)->UseManualTime();
  for (const bool is_pinned : {false, true}) {
    RegisterBenchmark(is_pinned ? "seats/two_engines/pinned" : "seats/two_engines/caller",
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
