// The default wire between hosts: which ranks use what, and which addresses they find.
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "tests/api/hosts/hosts.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

std::size_t packets_sent_on(const std::string& interface) {
  std::ifstream table("/proc/self/net/dev");
  for (std::string word; table >> word;) {
    if (word != interface + ':') continue;
    std::size_t figure = 0;
    for (int column = 0; column < 10; ++column) table >> figure;
    return figure;
  }
  throw std::runtime_error("there is no " + interface);
}

/// The ranks meet in a directory, so that only their frames need a network.
class Auto : public OnOwnHosts {
 protected:
  void SetUp() override {
    OnOwnHosts::SetUp();
    if (!IsSkipped()) add_hosts();
  }

  /// Starts a rank on each host of the list, as an ordinary user.
  void run_on(std::string_view hosts, const std::function<void(const Options&)>& body) {
    const Scratch directory;
    permissions(directory.path, std::filesystem::perms::all);
    for (Rank rank = 0; rank < std::ssize(hosts); ++rank) {
      start([&] {
        enter(hosts.substr(rank, 1));
        become_ordinary_user();
        body({.rank = rank,
              .size = std::ssize(hosts),
              .key_file = keyed().key_file,
              .job_directory = directory.path});
      });
    }
    expect_all_to_pass();
  }

  /// Expects a job of two to send its messages through this interface.
  void expect_traffic_on(const std::string& interface, const std::string& wire = "auto") {
    run_on("ab", [&](Options options) {
      constexpr std::size_t rounds = 50;
      options.wire = wire;
      Node node(options);
      const std::size_t before = packets_sent_on(interface);
      for (std::size_t round = 0; round < rounds; ++round) node.world().barrier();
      EXPECT_GE(packets_sent_on(interface) - before, rounds / 2) << interface << " on " << wire;
    });
  }
};

TEST_F(Auto, IsSharedMemoryWithinAHostAndUdpBetweenHosts) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  run_on("abab", [](const Options& options) {
    for (int turn = 0; turn < 2; ++turn) {
      Node node(options);
      EXPECT_EQ(count_udp_sockets(), 2);
      talk_to_all(node);
      EXPECT_FALSE(shares_memory(node.world()));
      Group neighbours = node.world().split(*options.rank % 2, 0);
      EXPECT_TRUE(shares_memory(neighbours));
    }
  });
}

// Rounding shows the brackets. The large terms cancel if each host adds its own first, and swallow
// the small ones if neighbouring ranks do.
TEST_F(Auto, ReducesWithinEachHostFirstInEveryGroup) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  run_on("abab", [](const Options& options) {
    Node node(options);
    const double term = std::array{1e30, 1.0, -1e30, 1.0}.at(*options.rank);
    EXPECT_EQ(node.world().allreduce(term, Reduction::sum), 2.0);
    Group reordered = node.world().split(0, std::array{0, 1, 3, 2}.at(*options.rank));
    EXPECT_EQ(reordered.allreduce(term, Reduction::sum), 2.0);
  });
}

TEST_F(Auto, TakesNoInterfaceEvenAsRoot) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  for (const Rank rank : {0, 1}) {
    start([&] {
      enter(rank == 0 ? "a" : "b");
      Node node(rank_of(rank, 2, "198.18.0.1:7000"));
      EXPECT_EQ(count_udp_sockets(), 1);
      talk_to_all(node);
      run_script(R"sh(
        test "$(ip link show eth0 | grep -c -e xdp -e PROMISC)" = 0
        test "$(wc -l </proc/net/packet)" = 1)sh");
    });
  }
  expect_all_to_pass();
}

TEST_F(Auto, IsUdpBetweenTwoUsersOfOneHost) {
  for (const char* wire : {"auto", "shm+udp"}) {
    for (Rank rank = 0; rank < 3; ++rank) {
      start([&] {
        if (rank == 1) become_ordinary_user();
        Options options = rank_of(rank, 3, "localhost:7000");
        options.wire = wire;
        options.join_timeout = 10s;
        Node node(options);
        talk_to_all(node);
        EXPECT_FALSE(shares_memory(node.world()));
        Group one_user = node.world().split(rank % 2, 0);
        EXPECT_TRUE(shares_memory(one_user));
      });
    }
    expect_all_to_pass();
  }
}

TEST_F(Auto, TakesFaultsBetweenHosts) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  run_on("aab", [](Options options) {
    options.wire = "auto,mtu=1400";
    options.faults = "duplicate=0.5";
    Node node(options);
    talk_to_all(node);
    for (int round = 0; round < 30; ++round) node.world().barrier();
    EXPECT_GT(node.counters().dropped_duplicate, 0U);
  });
}

TEST_F(Auto, PassesOverAddressesThatDoNotWork) {
  // The same address on both hosts, a subnet with no route, a route that leads nowhere, and a link
  // that is down, all ahead of the one that works.
  add_cable("docker0", "172.17.0.1/16", "172.17.0.1/16");
  add_cable("private0", "198.18.1.1/24", "198.18.2.2/24");
  add_cable("silent0", "198.18.3.1/24", "198.18.3.2/24");
  add_cable("down0", "198.18.4.1/24", "198.18.4.2/24");
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  run_script(R"(
    ip -n b link set down0 down
    ip -n a neighbour add 198.18.3.2 lladdr 02:00:00:00:00:01 dev silent0
    ip -n b neighbour add 198.18.3.1 lladdr 02:00:00:00:00:01 dev silent0)");
  expect_traffic_on("eth0");
  expect_traffic_on("eth0", "auto,port=7000");  // so docker0's address leads to a socket of the job
}

TEST_F(Auto, WorksWhereTheHostsShareOnlyIpv6) {
  add_cable("eth0", "fd00::1/64", "fd00::2/64");
  expect_traffic_on("eth0");
  add_cable("eth1", "198.18.1.1/24", "");
  expect_traffic_on("eth0");
}

// A macvlan reports its parent's speed, and a veth's own does not count.
TEST_F(Auto, PrefersTheFasterLinkUnlessAnotherIsNamed) {
  add_cable("slow0", "198.18.0.1/24", "198.18.0.2/24");
  add_cable("parent0", "", "");
  run_script(R"(
    for host in a b; do ip -n $host link add fast0 link parent0 up type macvlan; done
    ip -n a address add 198.18.1.1/24 dev fast0
    ip -n b address add 198.18.1.2/24 dev fast0
    for host in a b; do
      until ip -n $host link show fast0 | grep -q 'state UP'; do sleep 0.02; done
    done)");
  expect_traffic_on("fast0");
  expect_traffic_on("slow0", "shm+udp:slow0");
  expect_traffic_on("slow0", "udp:198.18.0.0/24");
  add_names("198.18.0.9 slow-host");
  expect_traffic_on("slow0", "udp:slow-host/24");
}

// Each host offers its addresses in the order of its interfaces, which here is not the other's.
TEST_F(Auto, HostsMayChooseDifferentLinks) {
  run_script(R"(
    ip -n a link add eth0 index 10 type veth peer name eth0 index 21 netns b
    ip -n a link add eth1 index 11 type veth peer name eth1 index 20 netns b
    for link in 0 1; do
      ip -n a address add 198.18.$link.1/24 dev eth$link
      ip -n b address add 198.18.$link.2/24 dev eth$link
      for host in a b; do ip -n $host link set eth$link up; done
    done)");
  run_on("ab", [](const Options& options) {
    Node node(options);
    talk_to_all(node);
    const std::string link = options.rank == 0 ? "eth1" : "eth0";
    const std::size_t before = packets_sent_on(link);
    for (int round = 0; round < 50; ++round) node.world().barrier();
    EXPECT_GE(packets_sent_on(link) - before, 25U);
  });
}

TEST_F(Auto, PassesAFirewallThatAdmitsRepliesAndNamesOneThatAdmitsNothing) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  const auto drop_on_b = [](const std::string& match) {
    run_script("ip netns exec b nft 'table inet t { chain c { type filter hook input priority 0; " +
               match + " drop; }; }'");
  };
  drop_on_b("meta l4proto udp ct state new");
  run_on("aabb", [](const Options& options) {
    Node node(options);
    talk_to_all(node);
  });
  drop_on_b("meta l4proto udp");
  run_on("ab", [](Options options) {
    options.join_timeout = 3s;
    expect_error(Errc::peer_unreachable, {"firewall"}, [&] { const Node node(options); });
  });
}

TEST_F(Auto, WithNoWorkingAddressEveryRankSaysWhatWasTried) {
  add_cable("docker0", "172.17.0.1/16", "172.17.0.1/16");
  add_cable("private0", "198.18.1.1/24", "198.18.2.2/24");
  add_cable("silent0", "198.18.3.1/24", "198.18.3.2/24");
  run_script("ip -n a neighbour add 198.18.3.2 lladdr 02:00:00:00:00:01 dev silent0");
  run_on("ab", [](Options options) {
    options.wire = "auto,port=7000";
    options.join_timeout = 3s;
    const int other = 2 - *options.rank;
    expect_error(
        Errc::peer_unreachable,
        {fmt::format("no address of rank {}", other - 1), "172.17.0.1:7000 (leads to this host)",
         fmt::format("198.18.{0}.{0}:7000 (Network is unreachable)", other),
         fmt::format("198.18.3.{}:7000 (no answer)", other)},
        [&] { const Node node(options); });
  });
}

TEST_F(Auto, AFailureInALaterRoundReachesEveryRank) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  run_on("aab", [](Options options) {
    options.wire = "auto,port=7000";
    expect_error(Errc::wire_unavailable, {"7000"}, [&] { const Node node(options); });
  });
  run_on("ab", [&](Options options) {
    if (options.rank == 1) options.key_file = scratch.path / "other-key";
    expect_error(Errc::wrong_key, {"ORIEL_KEY_FILE"}, [&] { const Node node(options); });
  });
}

TEST_F(Auto, RefusesABadOptionOfEitherWireEvenOnOneHost) {
  expect_error(Errc::bad_option, {"colour"}, [] { const Node node({.wire = "auto,colour=red"}); });
  expect_error(Errc::bad_option, {"cma"}, [] { const Node node({.wire = "auto,mtu=900,cma=2"}); });
  const Node node({.wire = "auto,cma=off,encrypt=off"});
  EXPECT_EQ(count_udp_sockets(), 0);
}

TEST_F(Auto, WireOptionsTakeHostNames) {
  add_names("192.0.2.7 self\n192.0.2.1 router\n198.18.0.1 distant\nfd00::1 only-six");
  const auto refuses = [](const std::string& options, const std::string& words) {
    expect_error(Errc::bad_option, {words},
                 [&] { const Node node({.wire = "pci:ffff:ff:1f.7," + options}); });
  };
  refuses("ip=self/24,gateway=router,mtu=1", "'mtu'");  // which is read after the two names
  refuses("ip=self/24,gateway=distant", "bad gateway");
  refuses("ip=self/24,gateway=nowhere", "cannot resolve 'nowhere'");
  refuses("ip=only-six/24", "no IPv4 address");
  expect_error(Errc::bad_option, {"'mtu'"},
               [] { const Node node({.wire = "verbs,ip=self,mtu=1"}); });
  expect_error(Errc::bad_option, {"cannot resolve"},
               [] { const Node node({.wire = "verbs,ip=nowhere"}); });
}

TEST_F(Auto, ARankOnAfPacketFindsItsPeersAddressOnItsOwnSubnet) {
  add_cable("first0", "198.19.0.1/24", "");
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  for (const Rank rank : {0, 1}) {
    start([&] {
      enter(rank == 0 ? "a" : "b");
      Options options = rank_of(rank, 2, "198.18.0.1:7000");
      if (rank == 1) options.wire = "af_packet:eth0";
      Node node(options);
      talk_to_all(node);
    });
  }
  expect_all_to_pass();
}

// Each rank is process 1 of its own PID namespace, and has a /dev/shm and a /tmp of its own.
TEST_F(Auto, ContainersOnOneKernelShareMemoryIfTheyShareANetwork) {
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  add_names("198.18.0.1 first");
  constexpr std::string_view hosts = "aab";
  for (Rank rank = 0; rank < 3; ++rank) {
    start([&] {
      enter(hosts.substr(rank, 1));
      std::string key(32, '\0');
      std::ifstream(*keyed().key_file).read(key.data(), std::ssize(key));
      ASSERT_EQ(::unshare(CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC), 0);
      EXPECT_TRUE(Child([&] {
                    for (const char* path : {"/dev/shm", "/tmp", "/run"}) {
                      ASSERT_EQ(::mount("none", path, "tmpfs", 0, nullptr), 0);
                    }
                    ASSERT_EQ(::mount("none", "/proc", "proc", 0, nullptr), 0);
                    become_ordinary_user();
                    ::umask(077);
                    std::ofstream("/tmp/key") << key;
                    Node node(
                        {.rank = rank, .size = 3, .key_file = "/tmp/key", .root = "first:7000"});
                    talk_to_all(node);
                    Group neighbours = node.world().split(hosts[rank], 0);
                    EXPECT_TRUE(shares_memory(neighbours));
                    // Large enough for cross-memory attach, which cannot name the other's process.
                    std::vector<int> large(1 << 20, rank);
                    node.world().broadcast(0, large);
                    EXPECT_EQ(large, std::vector<int>(1 << 20, 0));
                  }).passes());
    });
  }
  expect_all_to_pass();
}

TEST_F(Auto, ADataplaneOpensASocketOnlyForAJobWithOtherHosts) {
  add_cable("docker0", "172.17.0.1/16", "172.17.0.1/16");
  add_cable("private0", "198.18.1.1/24", "198.18.2.2/24");
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  const std::string through_dataplane = start_dataplane("a");
  run_on("aa", [&](Options options) {
    options.progress = through_dataplane;
    Node node(options);
    talk_to_all(node);
    EXPECT_EQ(count_udp_sockets(), 0);
  });
  run_on("aab", [&](Options options) {
    if (options.rank != 2) options.progress = through_dataplane;
    Node node(options);
    talk_to_all(node);
  });
}

}  // namespace
}  // namespace oriel::test
