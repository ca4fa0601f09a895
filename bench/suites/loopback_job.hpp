// A job of two ranks in one engine, so that one thread pays for both ends and for no port.
#pragma once

#include <benchmark/benchmark.h>

#include <string_view>

#include "dataplane/engine/engine.hpp"
#include "drivers/loopback.hpp"

namespace oriel::bench {

class LoopbackJob {
 public:
  static constexpr Rank origin_rank = 0;
  static constexpr Rank target_rank = 1;

  [[nodiscard]] dataplane::Endpoint& origin() const noexcept { return origin_; }
  [[nodiscard]] dataplane::Endpoint& target() const noexcept { return target_; }

  /// Polls until `check` gives something other than `would_block`. Returns whether it succeeded.
  template <class Check>
  bool wait(Check check) {
    constexpr int most_polls = 10'000'000;
    Errc outcome = check();
    for (int polls = 0; outcome == Errc::would_block && polls < most_polls; ++polls) {
      engine_.poll(Clock::now());
      outcome = check();
    }
    return outcome == success;
  }

  /// Times `step`, which returns whether it worked. An untimed first step takes the handshake.
  template <class Step>
  void measure(benchmark::State& state, Step step) {
    if (!step()) return state.SkipWithError("the first operation failed");
    const std::uint64_t frames_before = counters_.frames_sent;
    for ([[maybe_unused]] auto iteration : state) {
      if (!step()) return state.SkipWithError("an operation failed");
    }
    state.counters["frames"] = {static_cast<double>(counters_.frames_sent - frames_before),
                                benchmark::Counter::kAvgIterations};
    state.SetLabel("loopback");
  }

 private:
  dataplane::Endpoint& join(Rank rank) {
    constexpr std::string_view key = "a key for a wire that stays in the process";
    constexpr std::size_t unexpected_limit = std::size_t{32} << 20;
    const transport::Identity identity(std::as_bytes(std::span(key)), rank, 1,
                                       transport::Identity::random_nonce());
    return engine_.add_endpoint(
        {identity, {{&wire_}, {&wire_}}, std::chrono::seconds(10), unexpected_limit});
  }

  Counters counters_;
  pools::FragmentPool pool_{{}};
  drivers::Loopback wire_{pool_};
  dataplane::Engine engine_{pool_, counters_};
  dataplane::Endpoint& origin_ = join(origin_rank);
  dataplane::Endpoint& target_ = join(target_rank);
};

}  // namespace oriel::bench
