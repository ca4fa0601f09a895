// What an empty poll costs beside many peers that have each exchanged a message.
#include <benchmark/benchmark.h>

#include "dataplane/engine/engine.hpp"
#include "drivers/loopback.hpp"

namespace oriel::bench {
namespace {

/// One end of a wire made of two loopbacks.
class WireEnd final : public drivers::Driver {
 public:
  WireEnd(Driver& in, Driver& out) noexcept : in_(in), out_(out) {}

  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return in_.capabilities();
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    return in_.receive(frames);
  }
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override { out_.transmit(frames); }

 private:
  Driver& in_;
  Driver& out_;
};

void idle_poll(benchmark::State& state) {
  using namespace std::chrono_literals;
  const auto peers = static_cast<Rank>(state.range(0));
  Counters counters;
  pools::FragmentPool pool({});
  drivers::Loopback inward(pool);
  drivers::Loopback outward(pool);
  WireEnd near(inward, outward);
  WireEnd far(outward, inward);
  const auto join = [&](dataplane::Engine& engine, WireEnd& end, Rank rank) -> match::Matcher& {
    const transport::Identity identity({}, rank, 1, transport::Identity::random_nonce());
    return engine
        .add_endpoint({identity, std::vector(peers + 1, transport::Path{&end}), 1s, 1 << 20})
        .world.messages();
  };
  dataplane::Engine hub(pool, counters);
  match::Matcher& inbox = join(hub, near, 0);
  Time now;
  for (Rank rank = 1; rank <= peers; ++rank) {
    dataplane::Engine peer(pool, counters);
    join(peer, far, rank).send_detached(0, 0, {});
    match::Receive& arrival = inbox.receive(rank, 0, {});
    for (int left = 40; left > 0; --left) {
      peer.poll(now += 10us);
      hub.poll(now);
    }
    if (!arrival.done) return state.SkipWithError("a peer did not connect");
    inbox.release(arrival);
  }
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(hub.poll(now += 20ns));
}

BENCHMARK(idle_poll)->Name("transport/idle_poll")->ArgName("peers")->Arg(1)->Arg(1024);

}  // namespace
}  // namespace oriel::bench
