// The ethdev driver's own cost, on a net_ring port that hands mbufs back without copying them.
#include <benchmark/benchmark.h>

#include <vector>

#include "drivers/dpdk/ethdev_driver.hpp"

namespace oriel::drivers::dpdk {
namespace {

using pools::FragmentPtr;

constexpr inet::UdpAddress self{.ip = RTE_BE32(RTE_IPV4(192, 0, 2, 1)), .port = RTE_BE16(49152)};
constexpr std::size_t payload_size = 64;

void bursts(benchmark::State& state) {
  Counters counters;
  pools::FragmentPool pool({});
  EthdevDriver driver({.self = self}, pool, counters);
  const Route route = driver.add_route(
      driver.add_port(std::make_unique<Port>("net_ring", "", ReceivePools{pool.receive_pool()})),
      self);
  std::vector<FragmentPtr> frames(state.range(0));
  const auto send = [&](std::span<FragmentPtr> burst) {
    for (FragmentPtr& frame : burst) {
      frame = pool.take_max(pools::Purpose::data);
      frame->resize(payload_size);
      frame->route = route;
    }
    driver.transmit(burst);
  };

  // The driver answers its own ARP request, which settles the route.
  send(std::span(frames).first(1));
  for (int poll = 0; poll < 4; ++poll) driver.receive(frames);

  for ([[maybe_unused]] auto iteration : state) {
    send(frames);
    if (driver.receive(frames) != frames.size())
      return state.SkipWithError("a frame did not come back");
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
  state.SetLabel("net_ring");
}

void wrap(benchmark::State& state) {
  pools::FragmentPool pool({});
  const bool offloaded = state.range(0) != 0;
  const inet::UdpTemplate headers(self, self, {offloaded, offloaded});
  const FragmentPtr frame = pool.take_eager();
  frame->resize(payload_size);
  for ([[maybe_unused]] auto iteration : state) {
    headers.wrap(*frame);
    benchmark::ClobberMemory();
    rte_pktmbuf_adj(&frame->mbuf, sizeof(inet::UdpHeaders));
  }
}

void unwrap_datagram(benchmark::State& state) {
  pools::FragmentPool pool({});
  const FragmentPtr frame = pool.take_eager();
  frame->resize(payload_size);
  inet::UdpTemplate(self, self, {}).wrap(*frame);
  if (state.range(0) != 0) frame->mbuf.ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD;
  for ([[maybe_unused]] auto iteration : state) {
    if (inet::unwrap(*frame, self) != inet::FrameClass::datagram)
      return state.SkipWithError("the frame was refused");
    benchmark::ClobberMemory();
    rte_pktmbuf_prepend(&frame->mbuf, sizeof(inet::UdpHeaders));
  }
}

BENCHMARK(bursts)->Name("drivers/burst")->ArgName("frames")->Arg(1)->Arg(8)->Arg(burst_size);
BENCHMARK(wrap)->Name("drivers/wrap")->ArgName("offloads")->DenseRange(0, 1);
BENCHMARK(unwrap_datagram)->Name("drivers/unwrap")->ArgName("offloads")->DenseRange(0, 1);

}  // namespace
}  // namespace oriel::drivers::dpdk
