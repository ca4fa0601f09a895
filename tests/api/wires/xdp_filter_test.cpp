// af_xdp beside the kernel, on the two hosts of in_namespaces.
#include <arpa/inet.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "../harness.hpp"

namespace oriel::test {
namespace {

bool has_filter() { return shell("ip link show wire0 | grep -q prog/xdp"); }

void pass_a_byte(Group& world, int type) {
  sockaddr_in name{AF_INET, htons(7001), {inet_addr("198.18.0.1")}, {}};
  const auto* address = reinterpret_cast<sockaddr*>(&name);
  const int own = socket(AF_INET, type, 0);
  char byte = 'x';
  if (world.rank() == 0) {
    ASSERT_EQ(bind(own, address, sizeof name), 0);
    listen(own, 1);
    world.barrier();
    EXPECT_EQ(read(type == SOCK_STREAM ? accept(own, nullptr, nullptr) : own, &byte, 1), 1);
  } else {
    world.barrier();
    ASSERT_EQ(connect(own, address, sizeof name), 0);
    EXPECT_EQ(write(own, &byte, 1), 1);
  }
}

TEST(XdpFilter, RefusesASecondRankAndGoesWithAKilledOne) {
  const pid_t child = fork();
  if (child == 0) {
    const Node node({.rank = 0, .size = 1});
    std::raise(SIGSTOP);
  }
  waitpid(child, nullptr, WUNTRACED);
  const auto second =
      fails_with(Errc::wire_unavailable, "oriel dataplane", [] { Node({.rank = 0, .size = 1}); });
  const bool had_filter = has_filter();
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_TRUE(second);
  EXPECT_TRUE(had_filter);
  while (has_filter()) usleep(1000);
}

TEST(XdpLeftover, OfAnotherSocketProgramIsReplacedAndAnyOtherIsNamed) {
  const auto attach = [](const std::string& object, const std::string& section) {
    return shell("ip link set wire0 xdpdrv object /usr/lib/*/bpf/" + object + " section " +
                 section);
  };
  ASSERT_TRUE(attach("xdp-dispatcher.o", "xdp"));
  EXPECT_ERROR_NAMING(wire_unavailable, "xdp off", Node({.rank = 0, .size = 1}));
  ASSERT_TRUE(shell("ip link set wire0 xdp off") && attach("xsk_def_xdp_prog.o", "xdp"));
  shared_node().world().barrier();
  EXPECT_TRUE(shell("ip -details link show wire0 | grep -q oriel_filter"));
}

TEST(SharedInterface, ArpPingTcpAndOtherUdpPortsStillWork) {
  Group& world = shared_node().world();
  world.barrier();
  ASSERT_TRUE(has_filter());
  ASSERT_TRUE(shell("ip neighbour flush dev wire0"));
  world.barrier();
  EXPECT_TRUE(shell("ping -q -c 1 -w 20 198.18.0." + std::to_string(2 - world.rank())));
  pass_a_byte(world, SOCK_STREAM);
  pass_a_byte(world, SOCK_DGRAM);
  world.barrier();
}

}  // namespace
}  // namespace oriel::test
