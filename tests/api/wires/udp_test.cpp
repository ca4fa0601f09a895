// The udp wire between two hosts: beside the other wires, over IPv6, and with many senders.
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "../harness.hpp"

namespace oriel::test {
namespace {

// Rank 0 serves, and rank 1 is its client. The job's own node keeps them in step.
class Pairing : public Job {
 protected:
  void exchange(const std::string& server, const std::string& client, const std::string& address) {
    SCOPED_TRACE(client + " to " + server);
    const Bytes sent = pattern(mebibyte + 13, me);
    Bytes received(sent.size());
    if (me == 1) world.barrier();
    Node service = me == 0 ? Node::listen(address, {.wire = server})
                           : Node::connect(address, {.wire = client});
    if (me == 0) world.barrier();
    Group& group = service.world();
    if (me == 1) group.send(0, 1, sent);
    const Status status = group.receive(me == 0 ? any_source : 0, 1, received);
    if (me == 0) group.reply(status, 1, sent);
    EXPECT_TRUE(same(received, pattern(sent.size(), next)));
    // A GSO packet that arrived whole would count as one of these.
    EXPECT_EQ(service.counters().dropped_malformed + service.counters().dropped_corrupt, 0U);
    world.barrier();
  }
};

TEST_F(Pairing, UdpAndAfPacketServeEachOther) {
  exchange("af_packet:wire0", "udp:wire0", "198.18.0.1:7001");
  exchange("udp:wire0", "af_packet:wire0", "198.18.0.1:7002");
}

TEST_F(Pairing, UdpReachesAServerAtEitherFamilyOfItsInterface) {
  ASSERT_TRUE(shell("ip address add fd00::" + std::to_string(me + 1) + "/64 dev wire0 nodad"));
  world.barrier();
  exchange("udp:wire0", "udp:wire0", "[fd00::1]:7003");
  exchange("udp", "udp", "[fd00::1]:7004");
  Node job({.wire = "udp:fd00::/64"});
  exercise(job.world());
}

// Last, since an XDP program turns a veth's GSO off.
TEST_F(Pairing, UdpAndAfXdpServeEachOther) {
  exchange("af_xdp:wire0", "udp:wire0", "198.18.0.1:7005");
  exchange("udp:wire0", "af_xdp:wire0", "198.18.0.1:7006");
}

// Rank 0 sends on a second node, which moves only when it is called. The job's own keeps the ranks
// in step.
class EarlyData : public Job {
 protected:
  enum class Receive { posted, late, too_short };

  // Unless the payload `goes_early`, the sender polls until it is done.
  void transfer(std::size_t size, Receive receive, bool goes_early = false) {
    const Bytes sent = pattern(size, ++transfers_);
    if (me == 0) {
      world.barrier();
      Request send = group_.send_async(1, 1, sent);
      static_cast<void>(send.test());
      if (goes_early) world.barrier();
      send.wait();
      return;
    }
    Bytes buffer(receive == Receive::too_short ? size / 2 : size);
    Request request;
    if (receive != Receive::late) request = group_.receive_async(0, 1, buffer);
    world.barrier();
    if (receive == Receive::late) {
      group_.probe(0, 1);
      request = group_.receive_async(0, 1, buffer);
    }
    if (receive == Receive::too_short) {
      EXPECT_ERROR(truncated, request.wait());
    } else {
      request.wait(std::chrono::seconds(20));
    }
    EXPECT_TRUE(same(buffer, std::span(sent).first(buffer.size())));
    if (goes_early) world.barrier();
  }

 private:
  Node second_{{.progress = "caller,standby=off"}};
  Group& group_ = second_.world();
  Word transfers_ = 0;
};

TEST_F(EarlyData, ArrivesWithItsRequestOnceAReceiveHasBeenFoundPosted) {
  transfer(eager_limit + 1, Receive::posted);
  transfer(eager_limit + 1, Receive::posted, true);
}

TEST_F(EarlyData, IsSentAgainUnlessAReceiveHadRoomForAll) {
  for (const std::size_t size : {eager_limit + 1, 64 * kibibyte, 64 * kibibyte + 1, mebibyte}) {
    for (const Receive receive : {Receive::posted, Receive::late, Receive::too_short}) {
      transfer(size, Receive::posted);
      transfer(size, receive);
    }
  }
}

// The job's wire asks for the buffer that `net.core.rmem_max` allows by default.
TEST(Incast, EveryRankSendsToOneWithoutPrivileges) {
  ASSERT_TRUE(shell("ip link set lo up"));  // for the ranks of one host
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);

  constexpr std::size_t size = 128 * kibibyte;
  Node node;
  Group& world = node.world();
  std::vector<Bytes> messages(world.rank() == 0 ? world.size() : 0, Bytes(size));
  std::vector<Request> receives;
  for (Rank from = 1; from < std::ssize(messages); ++from) {
    receives.push_back(world.receive_async(from, 1, messages[from]));
  }
  const Bytes own = pattern(size, world.rank());
  world.barrier();
  if (world.rank() != 0) world.send(0, 1, own);
  for (Request& receive : receives) receive.wait();
  for (Rank from = 1; from < std::ssize(messages); ++from) {
    EXPECT_TRUE(same(messages[from], pattern(size, from))) << "from rank " << from;
  }
}

}  // namespace
}  // namespace oriel::test
