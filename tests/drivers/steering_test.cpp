// Flow rules, on DPDK's tap driver, which carries them out with the kernel's traffic control.
#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <array>
#include <list>

#include "drivers/dpdk/switch.hpp"

namespace oriel::drivers::dpdk {
namespace {

class TapWire final : public EthernetWire {
 public:
  TapWire() { self_ = {.ip = inet_addr("198.18.7.2"), .port = htons(7000)}; }

  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override { return {frames}; }
  std::unique_ptr<Port> start(const ReceivePools& pools) override {
    return std::make_unique<Port>("net_tap", "iface=steered0", pools);
  }
  [[nodiscard]] EthdevConfig config_for(const Port& /*port*/) const override { return {self_}; }
  [[nodiscard]] rte_be32_t next_hop(std::string_view /*who*/,
                                    const inet::UdpAddress& peer) const override {
    return peer.ip;
  }
};

// Each datagram comes from a port of its own, which without a rule would spread them over the
// queues.
TEST(Steering, BringsEachPortsFramesStraightToItsCore) {
  if (::access("/run/lab/command", F_OK) != 0) GTEST_SKIP() << "needs the kernel of scripts/lab";
  constexpr std::size_t count = 50;
  TapWire wire;
  std::array pools{pools::FragmentPool(wire.pool_sizes(4096)),
                   pools::FragmentPool(wire.pool_sizes(4096))};
  PortMux mux(&wire, {pools[0].receive_pool(), pools[1].receive_pool()}, RTE_ETHER_MTU);
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
  ASSERT_EQ(std::system("ip address add 198.18.7.1/24 dev steered0 && ip link set steered0 up && "
                        "ip neighbour add 198.18.7.2 lladdr 2:0:0:0:0:1 dev steered0"),
            0);
  std::list<Switch> cores;
  for (const std::size_t core : {0, 1})
    cores.emplace_back(mux, core, pools.at(core), [](std::size_t) {});

  for (const std::size_t core : {0, 1}) {
    const auto number = mux.bind(core, 0);
    ASSERT_TRUE(number->is_steered());
    Switch::VirtualPort virtual_port(core == 0 ? cores.front() : cores.back(), number->port());
    const auto to =
        std::bit_cast<sockaddr>(sockaddr_in{AF_INET, number->port(), {mux.config().self.ip}, {}});
    for (std::size_t sent = 0; sent < count; ++sent) {
      const base::Descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
      ASSERT_EQ(::sendto(socket.get(), "x", 1, 0, &to, sizeof to), 1);
    }
    const Time deadline = Clock::now() + std::chrono::seconds(20);
    for (std::size_t received = 0; received < count;) {
      ASSERT_LT(Clock::now(), deadline) << received << " came to core " << core;
      for (Switch& each : cores) each.poll({});
      rte_mbuf* frame = nullptr;
      received += virtual_port.receive({&frame, 1});
      rte_pktmbuf_free(frame);
    }
  }
  for (const Switch& each : cores) EXPECT_EQ(each.handed_over(), 0U);
}

}  // namespace
}  // namespace oriel::drivers::dpdk
