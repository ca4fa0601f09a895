// Jobs that meet at ORIEL_ROOT, with no launcher and no shared directory.
#include <arpa/inet.h>
#include <oriel/oriel.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <fstream>
#include <thread>

#include "base/descriptor.hpp"
#include "tests/api/hosts/hosts.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;
using base::Descriptor;

const std::string root_address = "127.0.0.1:7000";

/// A TCP socket that listens on a port of 127.0.0.1, or is connected to it once that listens.
Descriptor tcp_socket(std::uint16_t port, bool listens) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  Descriptor socket;
  await([&] {
    socket = Descriptor(::socket(AF_INET, SOCK_STREAM, 0));
    if (!listens) return ::connect(socket.get(), name, sizeof address) == 0;
    return ::bind(socket.get(), name, sizeof address) == 0 && ::listen(socket.get(), 8) == 0;
  });
  return socket;
}

class Root : public OnOwnHosts {
 protected:
  Child& start_rank(const Options& options) {
    return start([&] {
      become_ordinary_user();
      Node node(options);
      talk_to_all(node);
    });
  }
  Child& start_rank(Rank rank, int size) { return start_rank(rank_of(rank, size, root_address)); }

  void start_failing(Options options, Errc cause, const std::vector<std::string>& words,
                     std::chrono::milliseconds timeout = 60s) {
    options.join_timeout = timeout;
    start([&] { expect_error(cause, words, [&] { const Node node(options); }); });
  }

  /// Waits until a rank has sent its introduction, and has had rank 0's answer to it.
  static void await_admission() {
    run_script(R"(
      until ss -Hti 'dport = :7000' | grep -qE 'bytes_received:(8[0-9])\b'; do sleep 0.01; done)");
  }
};

TEST_F(Root, TheEnvironmentAloneStartsAJobWhoseRankZeroComesLast) {
  for (const char* rank : {"2", "1", "0"}) {
    const Flag has_started;
    start([&] {
      become_ordinary_user();
      ::setenv("ORIEL_ROOT", "localhost:7000", 1);
      ::setenv("ORIEL_RANK", rank, 1);
      ::setenv("ORIEL_SIZE", "3", 1);
      ::setenv("ORIEL_KEY_FILE", keyed().key_file->c_str(), 1);
      has_started.raise();
      for (int turn = 0; turn < 3; ++turn) {
        Node node;
        talk_to_all(node);
        EXPECT_TRUE(shares_memory(node.world()));
        EXPECT_EQ(count_udp_sockets(), 0);
      }
    });
    has_started.wait();
  }
  expect_all_to_pass();
}

TEST_F(Root, ACProgramJoinsOverIpv6) {
  start_rank(rank_of(0, 2, "[::1]:7000"));
  start([&] {
    become_ordinary_user();
    Node node(rank_of(1, 2, "localhost:7000"));
    talk_to_all(node);
  });
  expect_all_to_pass();
  for (const char* rank : {"rank=0", "rank=1"}) {
    start([&] {
      const std::string key = "key_file=" + *keyed().key_file;
      const std::array<const char*, 5> options{"root=[::1]:7000", rank, "size=2", key.c_str()};
      oriel_node* node = nullptr;
      ASSERT_EQ(oriel_node_create(options.data(), &node), ORIEL_OK);
      EXPECT_EQ(oriel_node_free(node, ORIEL_FOREVER), ORIEL_OK);
    });
  }
  expect_all_to_pass();
}

TEST_F(Root, ANameMayAppearLateAndHaveAddressesThatDoNotAnswer) {
  start_rank(rank_of(1, 2, "first:7000"));
  start_rank(rank_of(0, 2, "127.0.0.3:7000"));
  const Descriptor silent = tcp_socket(7000, true);
  add_names("127.0.0.1 first\n127.0.0.2 first\n127.0.0.3 first");
  expect_all_to_pass();
}

TEST_F(Root, RankZeroNeedNotKnowTheNameThatTheOthersDial) {
  Options first = rank_of(0, 2, "known-elsewhere:7000");
  Options second = rank_of(1, 2, root_address);
  first.join_timeout = second.join_timeout = 10s;
  start_rank(first);
  start_rank(second);
  expect_all_to_pass();
}

// With only the root's port left for outgoing connections, an early rank connects to itself.
TEST_F(Root, ARankThatComesEarlyDoesNotTakeThePort) {
  const std::string ports = "/proc/sys/net/ipv4/ip_local_port_range";
  std::ofstream(ports) << "7000 7000";
  start_failing(rank_of(1, 2, root_address), Errc::peer_unreachable, {}, 50ms);
  expect_all_to_pass();
  std::ofstream(ports) << "32768 60999";
  start_failing(rank_of(0, 2, root_address), Errc::peer_unreachable, {"did not join"}, 50ms);
  expect_all_to_pass();
}

// CMake and environment modules give PACKAGE_ROOT that meaning.
TEST_F(Root, AnInstallPrefixInTheVariableIsNoAddress) {
  start([] {
    ::setenv("ORIEL_ROOT", "/opt/oriel", 1);
    EXPECT_EQ(Node().world().size(), 1);
  });
  expect_all_to_pass();
}

TEST_F(Root, SilentAndGarbledConnectionsHoldNothingUp) {
  start_rank(0, 2);
  std::vector<Descriptor> strangers;
  while (strangers.size() < 300) strangers.push_back(tcp_socket(7000, false));
  const std::string greeting = "oriel root 1 " + std::string(32, '0') + '\n';
  for (const std::string& text :
       {std::string("GET / HTTP/1.1\r\n\r\n"), greeting + "\xff\xff\xff\xff",
        greeting +
            std::string("\5\0\0\0"
                        "1 2 0",
                        9) +
            std::string(32, 'x'),
        greeting + '\5'}) {
    strangers.push_back(tcp_socket(7000, false));
    ASSERT_EQ(::send(strangers.back().get(), text.data(), text.size(), 0), std::ssize(text));
  }
  start_rank(1, 2);
  expect_all_to_pass();
}

// Rank 1 connects through a relay, which changes one bit of its shared memory's address.
TEST_F(Root, AnAddressThatIsChangedOnTheWayIsNotUsed) {
  start_failing(rank_of(0, 2, root_address), Errc::peer_unreachable, {"rank 1", "did not sign"});
  start_failing(rank_of(1, 2, "127.0.0.1:7001"), Errc::peer_unreachable, {"did not sign"});
  const Descriptor listener = tcp_socket(7001, true);
  const std::array ends{tcp_socket(7000, false), Descriptor(::accept(listener.get(), {}, {}))};
  for (bool is_open = true; is_open;) {
    std::array<pollfd, 2> watched{{{ends[0].get(), POLLIN, 0}, {ends[1].get(), POLLIN, 0}}};
    ASSERT_GT(::poll(watched.data(), watched.size(), 60'000), 0);
    const std::size_t from = watched[0].revents != 0 ? 0 : 1;
    std::string bytes(4096, '\0');
    bytes.resize(std::max<ssize_t>(::recv(ends[from].get(), bytes.data(), bytes.size(), 0), 0));
    if (const std::size_t at = bytes.find("oriel-shm-"); at != std::string::npos) bytes[at] ^= 1;
    is_open = ::send(ends[1 - from].get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }
  expect_all_to_pass();
}

TEST_F(Root, ARankWithAnotherKeyIsToldAndTheJobStillForms) {
  Options stranger = rank_of(1, 2, root_address);
  stranger.key_file = scratch.path / "other-key";
  start_rank(0, 2);
  expect_error(Errc::wrong_key, {"ORIEL_KEY_FILE"}, [&] { const Node node(stranger); });
  start_rank(1, 2);
  expect_all_to_pass();

  start_failing(stranger, Errc::wrong_key, {});
  start_failing(rank_of(0, 2, root_address), Errc::peer_unreachable, {"rank 1 ", "another key"},
                2s);
  expect_all_to_pass();
}

TEST_F(Root, ARankThatDiesWhileItWaitsCanBeStartedAgain) {
  start_rank(0, 3);
  Child& first_attempt = start_rank(1, 3);
  await_admission();
  first_attempt.kill();
  start_rank(1, 3);
  start_rank(2, 3);
  expect_all_to_pass();
}

TEST_F(Root, ARepeatedRankFailsAll) {
  for (const Rank rank : {1, 1, 0}) {
    start_failing(rank_of(rank, 3, root_address), Errc::bad_option, {"two", "ORIEL_RANK=1"});
  }
  expect_all_to_pass();
}

TEST_F(Root, SizesThatDifferFailAll) {
  const std::vector<std::string> words{"rank 2 has ORIEL_SIZE=4, but rank 0 has 3"};
  for (const Rank rank : {0, 1})
    start_failing(rank_of(rank, 3, root_address), Errc::bad_option, words);
  await_admission();
  start_failing(rank_of(2, 4, root_address), Errc::bad_option, words);
  expect_all_to_pass();
}

TEST_F(Root, AllAreToldWhoIsMissingWhenTheFirstRunsOutOfTime) {
  const std::vector<std::string> words{"ranks 1, 3 did not join"};
  start_failing(rank_of(0, 4, root_address), Errc::peer_unreachable, words, 1h);
  tcp_socket(7000, false);
  start_failing(rank_of(2, 4, root_address), Errc::peer_unreachable, words, 200ms);
  expect_all_to_pass();
}

TEST_F(Root, OneRanksFailureReachesTheOthers) {
  Options failing = rank_of(1, 2, root_address);
  failing.progress = "dataplane:" + (scratch.path / "absent").string();
  start_failing(failing, Errc::wire_unavailable, {"absent"});
  start_failing(rank_of(0, 2, root_address), Errc::wire_unavailable, {"rank 1", "absent"});
  expect_all_to_pass();
}

TEST_F(Root, AnInterfaceThatOneRankLacksFailsAll) {
  for (const char* wire : {"udp:absent0", "af_packet:absent0"}) {
    Options failing = rank_of(1, 2, root_address);
    failing.wire = wire;
    start_failing(failing, Errc::wire_unavailable, {"absent0"}, 10s);
    start_failing(rank_of(0, 2, root_address), Errc::wire_unavailable, {"rank 1", "absent0"}, 10s);
    expect_all_to_pass();
  }
}

TEST_F(Root, AnAddressThatCannotWorkIsNamed) {
  const Descriptor busy = tcp_socket(7000, true);
  const auto fails = [&](Rank rank, const char* root, Errc cause, const char* words) {
    start_failing(rank_of(rank, 2, root), cause, {words}, 100ms);
  };
  fails(0, "127.0.0.1:7000", Errc::wire_unavailable, "already in use");
  fails(0, "198.18.0.1:7000", Errc::wire_unavailable, "start rank 0 on that host");
  fails(1, "127.0.0.1:7000", Errc::peer_unreachable, "what listens there stayed silent");
  fails(1, "localhost:7001", Errc::peer_unreachable, "127.0.0.1:7001 (Connection refused)");
  fails(0, "nowhere:7002", Errc::peer_unreachable, "did not join the job at ORIEL_ROOT=nowhere");
  fails(1, "nowhere:7000", Errc::bad_option, "resolve 'nowhere'");
  for (const char* root :
       {"a", "a:", "a:0", "a:65536", ":7000", "::1:7000", "10.0.1:7000", "a b:1"}) {
    fails(1, root, Errc::bad_option, "HOST:PORT");
  }
  start_failing({.rank = 0, .size = 2, .root = root_address}, Errc::bad_option, {"ORIEL_KEY_FILE"});
  start_failing({.root = root_address}, Errc::bad_option, {"ORIEL_SIZE"});
  expect_all_to_pass();
}

}  // namespace
}  // namespace oriel::test
