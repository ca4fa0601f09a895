// Two ranks, each with a NIC of its own. `in_guest` picks the suite that fits their wires.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include "tests/api/harness.hpp"

namespace oriel::test {
namespace {

// A barrier that needs no NIC.
void meet_through_files() {
  static int meetings = 0;
  const std::string stem =
      std::getenv("ORIEL_JOB_DIR") + ("/test-met" + std::to_string(++meetings));
  std::ofstream(stem + "-" + std::to_string(launched_rank())).close();
  while (!std::filesystem::exists(stem + "-" + std::to_string(1 - launched_rank()))) {
    std::this_thread::sleep_for(briefly);
  }
}

void move_own_cable(const char* way) {
  ASSERT_EQ(std::system(("lab-cable " + std::to_string(launched_rank()) + " " + way).c_str()), 0);
}

// Rank 0 has a NIC, and rank 1 is on udp.
TEST(Pairing, ANicAndTheKernelServeEachOther) {
  for (const Rank server : {0, 1}) {
    const char* address = server == 0 ? "198.19.1.1:7001" : "198.19.1.254:7002";
    const bool serves = launched_rank() == server;
    const Bytes message = pattern(200 * kibibyte + 13, server);
    Node node = serves ? Node::listen(address) : Node::connect(address);
    Bytes received(message.size());
    if (!serves) node.world().send(0, 1, message);
    const Status status = node.world().receive(serves ? any_source : 0, 1, received);
    if (serves) node.world().reply(status, 1, received);
    EXPECT_TRUE(same(received, message));
    EXPECT_EQ(node.counters().dropped_malformed + node.counters().dropped_corrupt, 0U);
  }
}

// This comes first in its job, since the later tests' node keeps the NIC. They show that it works
// again.
TEST(Link, ThatGoesDownEndsTheWaitsForAPeer) {
  Node node({.wire = std::getenv("ORIEL_WIRE") + std::string(",link_timeout_ms=3000")});
  Group& world = node.world();
  const Rank peer = 1 - world.rank();
  Mapping memory(mebibyte);
  std::optional registration(node.register_memory(memory.bytes()));
  auto window = Window<std::uint8_t>::allocate(world, mebibyte);
  {
    auto epoch = window.lock(peer, Lock::shared);
    epoch.flush();
    meet_through_files();
    move_own_cable("out");
    EXPECT_ERROR(link_failed, epoch.put(0, memory.bytes()));
    EXPECT_GT(node.counters().frames_attached, 0U);
    registration.reset();  // with frames still in the NIC's ring
    EXPECT_ERROR(link_failed, receive_word(world, peer, 1));
    EXPECT_ERROR(link_failed, send_word(world, peer, 1, 7));
  }
  meet_through_files();
  move_own_cable("in");
}

class OnNics : public Job {
 protected:
  static constexpr std::size_t size = 512 * kibibyte;
  // All but a short last piece, at an MTU of 9,000.
  static constexpr std::size_t full_frames = size / 9000;

  /// Sends fresh bytes from `memory` round the ring, and gives how many frames were attached.
  std::uint64_t exchange(std::span<std::uint8_t> memory) {
    fill(memory, ++round_ * ranks + me);
    Bytes arrived(memory.size());
    const std::uint64_t before = node.counters().frames_attached;
    Request receive = world.receive_async(previous, 1, std::span(arrived));
    world.send(next, 1, memory);
    receive.wait();
    EXPECT_TRUE(same(arrived, pattern(memory.size(), round_ * ranks + previous)));
    // A retransmission is a copy, and so would hide a NIC that read the wrong memory.
    EXPECT_EQ(node.counters().dropped_corrupt, 0U);
    return node.counters().frames_attached - before;
  }

  Mapping mapping{size};

 private:
  Word round_ = 0;
};

using ZeroCopy = OnNics;

TEST_F(ZeroCopy, SendsFromMemoryOnlyWhileItIsRegistered) {
  EXPECT_EQ(exchange(mapping.bytes()), 0U);
  {
    const Registration registration = node.register_memory(mapping.bytes());
    EXPECT_GE(exchange(mapping.bytes()), full_frames);
    Mapping other(size);
    EXPECT_EQ(exchange(other.bytes()), 0U);
  }
  EXPECT_EQ(exchange(mapping.bytes()), 0U);
}

TEST_F(ZeroCopy, ServesPuts) {
  const Registration registration = node.register_memory(mapping.bytes());
  const auto exposed = mapping.bytes().first(size / 2);
  const auto source = mapping.bytes().last(size / 2);
  fill(source, me);
  auto window = Window<std::uint8_t>::create(world, exposed);
  const std::uint64_t before = node.counters().frames_attached;
  Bytes read(size / 2);
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(0, source);
  epoch.flush();
  epoch.get(0, std::span(read));
  epoch.unlock();
  world.barrier();
  EXPECT_TRUE(same(read, source));
  EXPECT_TRUE(same(exposed, pattern(size / 2, previous)));
  EXPECT_GE(node.counters().frames_attached - before, full_frames / 2);
  EXPECT_EQ(node.counters().dropped_corrupt, 0U);
}

TEST_F(ZeroCopy, SendsNewPagesAtAnOldAddress) {
  for (int round = 0; round < 3; ++round) {
    mapping.remap();
    const Registration registration = node.register_memory(mapping.bytes());
    EXPECT_GE(exchange(mapping.bytes()), full_frames);
  }
}

TEST_F(ZeroCopy, CopiesOnlyTheEdgesOfUnalignedMemory) {
  const auto memory = mapping.bytes().subspan(101, size - 200);
  const Registration registration = node.register_memory(memory);
  EXPECT_GE(exchange(memory), full_frames - 2);
}

TEST_F(ZeroCopy, OutlastsAnOverlappingRegistration) {
  std::optional part(node.register_memory(mapping.bytes().subspan(size / 4, size / 2)));
  const Registration whole = node.register_memory(mapping.bytes());
  part.reset();
  EXPECT_GE(exchange(mapping.bytes()), full_frames - 2);
}

TEST_F(ZeroCopy, ReleasesWhatEachRegistrationTook) {
  // More than DPDK has room for at once.
  for (int round = 0; round < 300; ++round) {
    const Registration registration = node.register_memory(mapping.bytes().first(::getpagesize()));
  }
  const Registration registration = node.register_memory(mapping.bytes());
  EXPECT_GE(exchange(mapping.bytes()), full_frames);
}

TEST_F(ZeroCopy, RefusesMemoryThatCannotBePinnedAndGoesOn) {
  Mapping sealed(size);
  ASSERT_EQ(::mprotect(sealed.bytes().data(), size, PROT_READ), 0);
  EXPECT_ERROR_NAMING(cannot_pin, "writable", node.register_memory(sealed.bytes()));
  const Registration registration = node.register_memory(mapping.bytes());
  EXPECT_GE(exchange(mapping.bytes()), full_frames);
}

using Jumbo = OnNics;

TEST_F(Jumbo, FramesCarryNearlyNineThousandBytes) {
  const Registration registration = node.register_memory(mapping.bytes());
  const std::uint64_t frames = exchange(mapping.bytes());
  EXPECT_GE(frames, full_frames);
  EXPECT_LE(frames, size / 8800 + 1);
  Mapping copied(size);
  EXPECT_EQ(exchange(copied.bytes()), 0U);
  EXPECT_EQ(node.counters().dropped_malformed, 0U);
}

// Rank 1's NIC has no IOMMU, and rank 0 asks for jumbo frames alone.
using Unequal = OnNics;

TEST_F(Unequal, RanksAgreeOnTheSmallerMtuAndOneWithoutAnIommuCopies) {
  const Registration registration = node.register_memory(mapping.bytes());
  const std::uint64_t attached = exchange(mapping.bytes());
  if (me == 0) {
    EXPECT_GE(attached, size / 1500);
  } else {
    EXPECT_EQ(attached, 0U);
  }
}

}  // namespace
}  // namespace oriel::test
