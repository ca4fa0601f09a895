// The options that choose a wire and its faults: how they are read, and what the faults do.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "drivers/dpdk/pci_options.hpp"
#include "drivers/fault_injector.hpp"
#include "drivers/loopback.hpp"
#include "drivers/settings.hpp"
#include "drivers/wires.hpp"

namespace oriel::drivers {
namespace {

using pools::FragmentPtr;

template <class Call>
testing::AssertionResult is_refused(Call call, std::string_view words,
                                    Errc cause = Errc::bad_option) {
  try {
    call();
  } catch (const Error& error) {
    const bool says_so = std::string_view(error.what()).find(words) != std::string_view::npos;
    return testing::AssertionResult(error.code() == cause && says_so) << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

TEST(Settings, GiveTheLastValueOfAKeyOrItsDefault) {
  const Settings settings("the list", "size=1,name=x,size=9", {"size", "name", "other"});
  EXPECT_EQ(settings.number("size", 0, 1, 9), 9);
  EXPECT_EQ(settings.number("other", 5, 1, 9), 5);
  EXPECT_EQ(settings.text("name", "none"), "x");
  EXPECT_EQ(settings.text("other", "none"), "none");
}

TEST(Settings, RefuseAnUnknownKeyAndListTheKnownOnes) {
  const auto read = [] { return Settings("the list", "sise=1", {"size", "name"}); };
  EXPECT_TRUE(is_refused(read, "'sise' in the list; the keys are size, name"));
}

TEST(Settings, RefuseAnythingButANumberInRange) {
  for (const char* text : {"n", "n=", "n=0", "n=10", "n=-1", "n=5x", "n= 5", "n=99999999999"}) {
    const Settings settings("the list", text, {"n"});
    EXPECT_TRUE(is_refused([&] { return settings.number("n", 1, 1, 9); }, "from 1 to 9")) << text;
  }
}

TEST(WireChoice, RefusesAnUnknownNameAndListsTheWires) {
  for (const char* name : {"", "tcp", "memif:x", "af_xdp", "af_packet:"}) {
    EXPECT_TRUE(is_refused([&] { Wire::choose(name, 2); }, "choose auto, shm, memif")) << name;
  }
}

TEST(WireChoice, AutoMeansSharedMemoryUnlessFaultsAreInjected) {
  const Wires plain = Wires::for_job("auto", 2, false);
  EXPECT_TRUE(plain.shared && plain.shared->cross_memory_attach && !plain.datagrams);
  const Wires faulty = Wires::for_job("auto", 2, true);
  EXPECT_TRUE(!faulty.shared && faulty.datagrams);
}

TEST(WireChoice, JoinsSharedMemoryAndOneOtherWireWithTheirOwnOptions) {
  const Wires wires = Wires::choose("shm,cma=off+memif,mtu=1500", 2, false);
  EXPECT_TRUE(wires.shared && !wires.shared->cross_memory_attach && wires.datagrams);
}

TEST(WireChoice, RefusesBadUsesOfSharedMemory) {
  EXPECT_TRUE(is_refused([] { Wires::choose("shm+auto", 2, false); }, "joins too many"));
  EXPECT_TRUE(is_refused([] { Wires::choose("memif+memif", 2, false); }, "joins too many"));
  EXPECT_TRUE(is_refused([] { Wires::choose("shm+", 2, false); }, "unknown wire ''"));
  EXPECT_TRUE(is_refused([] { Wires::choose("shm,cma=1", 2, false); }, "give on or off"));
  EXPECT_TRUE(is_refused([] { Wires::choose("shm", 2, true); }, "loses no frames"));
}

TEST(WireChoice, TakesTwoDevicesOfOneKindAsRails) {
  const std::string one = "pci:0000:ff:10.0,ip=10.0.0.1/24";
  const std::string two = one + "+pci:0000:ff:11.0,ip=10.0.1.1/24";
  EXPECT_TRUE(Wires::choose("shm+" + two, 2, false).second_rail);
  const std::array refused{one + "+" + one, one + "+memif", two + "+pci:0000:ff:12.0"};
  for (const std::string& names : refused) {
    EXPECT_TRUE(is_refused([&] { Wires::choose(names, 2, false); }, "joins too many")) << names;
  }
}

TEST(WireChoice, RefusesBadOptions) {
  EXPECT_TRUE(is_refused([] { Wire::choose("memif,port=1", 2); }, "unknown key 'port'"));
  EXPECT_TRUE(is_refused([] { Wire::choose("memif,mtu=575", 2); }, "from 576 to 9000"));
}

TEST(WireChoice, RefusesAnInterfaceThatDoesNotExist) {
  EXPECT_TRUE(is_refused([] { Wire::choose("af_packet:longer-than-any-interface", 2); },
                         "does not exist", Errc::wire_unavailable));
}

TEST(PciOptions, AreReadWithTheirDefaults) {
  const auto plain = dpdk::PciOptions::parse("it", "3B:00.1", "ip=192.0.2.7/25");
  EXPECT_EQ(plain.address, "0000:3b:00.1");
  EXPECT_EQ(plain.self.ip, rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 7)));
  EXPECT_EQ(plain.self.port, rte_cpu_to_be_16(49152));
  EXPECT_TRUE(plain.is_in_subnet(rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 126))));
  EXPECT_FALSE(plain.is_in_subnet(rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 129))));
  EXPECT_FALSE(plain.gateway);

  const auto lone = dpdk::PciOptions::parse("it", "0001:00:04.0",
                                            "ip=192.0.2.7/32,gateway=192.0.2.1,mtu=9000,port=7");
  EXPECT_EQ(lone.gateway, rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 1)));
  EXPECT_EQ(lone.mtu, 9000U);
  EXPECT_EQ(lone.self.port, rte_cpu_to_be_16(7));
}

TEST(PciOptions, ThatAreBadAreNamed) {
  const std::string device = "pci:0000:3b:00.0";
  const std::string good = device + ",ip=192.0.2.7/24";
  for (const auto& bad : std::vector<std::pair<std::string, const char*>>{
           {"pci", "needs a PCI address"},
           {"pci:eth0,ip=192.0.2.7/24", "needs a PCI address"},
           {"pci:../0000:3b:00.0,ip=192.0.2.7/24", "needs a PCI address"},
           {device, "as in ip="},
           {device + ",ip=192.0.2.7", "as in ip="},
           {device + ",ip=192.0.2/24", "as in ip="},
           {device + ",ip=192.0.2.7/33", "from 1 to 32"},
           {device + ",ip=192.0.2.0/24", "no host may have"},
           {device + ",ip=192.0.2.255/24", "no host may have"},
           {device + ",ip=224.0.0.1/24", "no host may have"},
           {good + ",gateway=", "bad gateway"},
           {good + ",gateway=192.0.2", "bad gateway"},
           {good + ",gateway=192.0.2.7", "bad gateway"},
           {good + ",gateway=198.51.100.1", "bad gateway"},
           {good + ",mtu=9001", "from 576 to 9000"},
           {good + ",port=0", "from 1 to 65535"},
           {good + ",link_timeout_ms=0", "'link_timeout_ms'"},
           {good + ",queue=1", "unknown key 'queue'"}}) {
    EXPECT_TRUE(is_refused([&] { Wire::choose(bad.first, 2); }, bad.second)) << bad.first;
  }
}

TEST(WireChoice, LimitsMemifToOneMoreRankThanDpdkHasPorts) {
  constexpr int most = RTE_MAX_ETHPORTS + 1;
  EXPECT_TRUE(Wire::choose("memif", most));
  EXPECT_TRUE(is_refused([] { Wire::choose("memif", most + 1); },
                         "at most " + std::to_string(most) + " ranks"));
}

TEST(Faults, AreReadByName) {
  const Faults faults = Faults::parse("seed=9,corrupt=0.4,reorder=0.3,duplicate=0.2,drop=0.1");
  EXPECT_EQ(faults.drop, 0.1);
  EXPECT_EQ(faults.duplicate, 0.2);
  EXPECT_EQ(faults.reorder, 0.3);
  EXPECT_EQ(faults.corrupt, 0.4);
  EXPECT_EQ(faults.seed, 9U);
  EXPECT_TRUE(faults.any());
  EXPECT_FALSE(Faults::parse("seed=9").any());
}

TEST(Faults, MustBeChances) {
  for (const char* text : {"drop=1.1", "drop=-0.1", "drop=nan", "drop=10%"}) {
    EXPECT_TRUE(is_refused([&] { Faults::parse(text); }, "'drop'")) << text;
  }
}

class Injection : public testing::Test {
 public:
  using Numbers = std::vector<std::uint64_t>;

  static constexpr std::size_t count = 10'000;
  static constexpr double tolerance = 0.015;  // five standard deviations, at a chance of 0.1

  static double share(std::size_t part) { return static_cast<double>(part) / count; }
  static Numbers all_in_order() {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  /// Sends each number as a frame, half of it in attached memory, and returns those that arrive.
  Numbers arrivals(const Faults& faults, unsigned stream = 0) {
    Loopback wire(pool);
    FaultInjector injector(wire, pool, faults, stream);
    Numbers arrived;
    const auto receive = [&] {
      std::array<FragmentPtr, burst_size> frames;
      for (const FragmentPtr& frame : std::span(frames).first(injector.receive(frames))) {
        EXPECT_EQ(frame->size(), sizeof(std::uint64_t));
        std::memcpy(&arrived.emplace_back(), frame->data(), sizeof(std::uint64_t));
      }
    };
    for (std::uint64_t number = 0; number < count; ++number) {
      std::uint64_t memory = number;
      const Bytes bytes = std::as_bytes(std::span(&memory, 1));
      const FragmentPtr kept = pool.take_copy(bytes.first(4));
      FragmentPtr frame = kept->share();
      // DPDK counts references to each segment, so both holders of the head need one to the tail.
      kept->chain(pool.take_user(bytes.subspan(4)));
      rte_mbuf_refcnt_update(kept->mbuf.next, 1);
      injector.transmit({&frame, 1});
      originals_changed += memory != number || std::memcmp(kept->data(), &number, 4) != 0;
      receive();
    }
    for (int poll = 0; poll < 16; ++poll) receive();
    return arrived;
  }

  void TearDown() override {
    EXPECT_EQ(originals_changed, 0U);
    EXPECT_EQ(pool.in_use(), 0U);
  }

  pools::FragmentPool pool{{.frames = 256}};
  std::size_t originals_changed = 0;
};

TEST_F(Injection, OfNothingPassesEveryFrameInOrder) { EXPECT_EQ(arrivals({}), all_in_order()); }

TEST_F(Injection, DropsAtTheGivenRate) {
  const Numbers arrived = arrivals({.drop = 0.1});
  EXPECT_NEAR(share(arrived.size()), 0.9, tolerance);
  EXPECT_TRUE(std::ranges::is_sorted(arrived));
  EXPECT_EQ(arrivals({.drop = 1}), Numbers{});
}

TEST_F(Injection, DuplicatesAtTheGivenRate) {
  Numbers arrived = arrivals({.duplicate = 0.1});
  EXPECT_NEAR(share(arrived.size()), 1.1, tolerance);
  arrived.erase(std::unique(arrived.begin(), arrived.end()), arrived.end());
  EXPECT_EQ(arrived, all_in_order());
}

TEST_F(Injection, ReordersWithoutLosingAFrame) {
  Numbers arrived = arrivals({.reorder = 0.1});
  std::size_t overtaken = 0;
  std::uint64_t newest = 0;
  for (const std::uint64_t number : arrived) {
    overtaken += number < newest;
    newest = std::max(newest, number);
  }
  // Polls age a delayed frame too, so some are let go before another has passed them.
  EXPECT_GT(share(overtaken), 0.05);
  EXPECT_LT(share(overtaken), 0.1 + tolerance);
  std::ranges::sort(arrived);
  EXPECT_EQ(arrived, all_in_order());
}

TEST_F(Injection, FlipsOneBitAtTheGivenRateAndOnlyInACopy) {
  const Numbers arrived = arrivals({.corrupt = 0.1});
  ASSERT_EQ(arrived.size(), count);
  std::size_t damaged = 0;
  for (std::uint64_t number = 0; number < count; ++number) {
    ASSERT_LE(std::popcount(arrived[number] ^ number), 1);
    damaged += arrived[number] != number;
  }
  EXPECT_NEAR(share(damaged), 0.1, tolerance);
}

TEST_F(Injection, RepeatsOnlyForTheSameSeedAndStream) {
  const auto seeded = [](std::uint64_t seed) { return Faults{0.1, 0.1, 0.1, 0.1, seed}; };
  const Numbers first = arrivals(seeded(5));
  EXPECT_EQ(arrivals(seeded(5)), first);
  EXPECT_NE(arrivals(seeded(6)), first);
  EXPECT_NE(arrivals(seeded(5), 1), first);
}

}  // namespace
}  // namespace oriel::drivers
