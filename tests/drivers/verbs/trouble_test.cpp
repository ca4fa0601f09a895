// Each way in which the device can fail gives every rank concerned an error that names it.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "../../api/harness.hpp"
#include "spy.hpp"

namespace oriel::test {
namespace {

void limit_memlock(std::size_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

/// In this thread and those that it starts. An open device would refuse the changed credentials.
void become_subject_to_memlock() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  ASSERT_EQ(syscall(SYS_capget, &header, capabilities.data()), 0);
  capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
  ASSERT_EQ(syscall(SYS_capset, &header, capabilities.data()), 0);
}

void set_lab_interface(const std::string& state) {
  ASSERT_TRUE(std::ifstream("/run/lab/command")) << "this is for scripts/lab alone";
  ASSERT_TRUE(shell("ip link set d0 " + state));
}

TEST(Trouble, ADeviceThatOneRankLacksIsNamedOnAll) {
  for (const auto& [wire, words] : {std::pair{"verbs:nonesuch", "no RDMA device 'nonesuch', only"},
                                    {"verbs,port=9", "rxe0 has no port 9"},
                                    {"verbs,ip=198.18.9.9", "no such GID or address"}}) {
    const Options options{.wire = launched_rank() == 1 ? wire : "verbs"};
    EXPECT_ERROR_NAMING(wire_unavailable, words, Node(options));
  }
}

TEST(Trouble, RanksWithDifferentKeysDoNotConnect) {
  const std::string key_file =
      std::getenv("ORIEL_JOB_DIR") + ("/test-key-" + std::to_string(launched_rank()));
  std::ofstream(key_file) << key_file;
  // A gather has no deadline, so the timeout limits only the wait for an answer.
  Node host({.wire = "shm"});
  Node node({.rank = launched_rank(),
             .size = 2,
             .key_file = key_file,
             .join_timeout = std::chrono::seconds(2),
             .gather = through(host.world())});
  EXPECT_ERROR(peer_unreachable, node.world().barrier());
}

TEST(Trouble, AQueuePairInErrorFailsWhatWaitsOnBothRanks) {
  for (const bool of_frames : {true, false}) {
    Node node;
    Group& world = node.world();
    const Rank peer = 1 - world.rank();
    auto window = Window<Word>::allocate(world, 1);
    auto epoch = window.lock(peer, Lock::exclusive);
    Request receive = world.receive_async(peer, 1, {});
    epoch.flush();
    if (world.rank() == 1) {
      notify(world, 0);
    } else {
      wait_for(world, 1);
      ibv_qp_attr state{};
      state.qp_state = IBV_QPS_ERR;
      for (ibv_qp* pair : reliable_pairs()) {
        if ((pair->srq != nullptr) != of_frames) continue;
        ASSERT_EQ(ibv_modify_qp(pair, &state, IBV_QP_STATE), 0);
      }
      if (!of_frames) {
        EXPECT_ERROR(link_failed, epoch.get(0));
      }
    }
    EXPECT_ERROR_NAMING(link_failed, "queue pair", receive.wait());
    EXPECT_ERROR(link_failed, epoch.get(0));
    EXPECT_ERROR(link_failed, epoch.unlock());
  }
}

TEST(SmallMemlock, FailsAWindowOnEveryRankButNoTransfer) {
  constexpr std::size_t size = 3 * mebibyte;
  become_subject_to_memlock();
  if (launched_rank() == 1) limit_memlock(10 * mebibyte);
  Node node({.pool_frames = 256});
  Group& world = node.world();
  EXPECT_ERROR_NAMING(cannot_pin, "memlock", Window<std::uint8_t>::allocate(world, 4 * size));
  auto dynamic = Window<std::uint8_t>::create_dynamic(world);
  auto window = Window<std::uint8_t>::allocate(world, world.rank() == 0 ? size : 0);
  window.lock(0, Lock::shared).flush();

  Bytes data = pattern(size, 1);
  Bytes inbox(size);
  if (world.rank() == 0) {
    world.send(1, 1, data);
    world.receive(1, 1, inbox);
  } else {
    limit_memlock(0);
    EXPECT_ERROR_NAMING(cannot_pin, "memlock", dynamic.attach(0, data));
    EXPECT_ERROR(not_attached, dynamic.detach(0));
    world.receive(0, 1, inbox);
    EXPECT_TRUE(same(inbox, data));
    world.send(0, 1, data);
    window.lock(0, Lock::exclusive).put(0, data);
    scribble(inbox);
    window.lock(0, Lock::exclusive).get(0, inbox);
  }
  EXPECT_TRUE(same(inbox, data));
}

TEST(SmallMemlock, ThatALinksOwnMemoryExceedsIsNamedOnBothRanks) {
  become_subject_to_memlock();
  limit_memlock(RLIM_INFINITY);
  Node node;
  auto window = Window<Word>::allocate(node.world(), 1);
  if (node.world().rank() == 0) {
    notify(node.world(), 1);
    EXPECT_ERROR_NAMING(cannot_pin, "memlock", wait_for(node.world(), 1));
  } else {
    wait_for(node.world(), 0);
    limit_memlock(0);
    EXPECT_ERROR_NAMING(cannot_pin, "memlock", window.lock(0, Lock::shared).get(0));
  }
}

TEST(SmallMemlock, ThatTheFramesExceedIsNamedOnEveryRank) {
  become_subject_to_memlock();
  if (launched_rank() == 1) limit_memlock(0);
  EXPECT_ERROR_NAMING(cannot_pin, "the memlock limit is 0 KiB", Node());
}

TEST(PortDown, FailsWhatWaitsAndThenRefusesANewNode) {
  {
    Node node;
    Group& world = node.world();
    auto window = Window<Word>::allocate(world, 1);
    auto epoch = window.lock(1 - world.rank(), Lock::exclusive);
    if (world.rank() == 0) {
      wait_for(world, 1);
      set_lab_interface("down");
      EXPECT_ERROR(link_failed, epoch.get(0));
    } else {
      notify(world, 0);
    }
    EXPECT_ERROR_NAMING(link_failed, "port is down", world.receive(1 - world.rank(), 1, {}));
  }
  EXPECT_ERROR_NAMING(wire_unavailable, "port 1 of rxe0 is down", Node());
}

// Rank 2 ends without a word. The launcher takes its status for a success. Rank 0 shares memory
// with it, and rank 1 knows it by the device alone.
TEST(Vanishing, AHoldersLocksAreTakenBack) {
  Node node({.wire = launched_rank() == 1 ? "verbs" : "shm+verbs"});
  Group& world = node.world();
  auto written = Window<Word>::allocate(world, 1);
  auto read = Window<Word>::allocate(world, 1);
  auto untouched = Window<Word>::allocate(world, 1);
  if (world.rank() == 2) {
    auto writer = written.lock(0, Lock::exclusive);
    auto reader = read.lock(1, Lock::shared);
    reader.flush();
    for (const Rank rank : {0, 1}) world.send_synchronous(rank, 1, {});
    _exit(0);
  }
  world.receive(2, 1, {});
  EXPECT_ERROR(owner_died, written.lock(0, Lock::exclusive).get(0));
  EXPECT_EQ(read.lock(1, Lock::exclusive).get(0), 0U);
  EXPECT_ERROR(peer_lost, untouched.lock(2, Lock::shared).get(0));
  EXPECT_EQ(untouched.lock(0, Lock::exclusive).get(0), 0U);
  notify(world, 1 - world.rank());
  wait_for(world, 1 - world.rank());
}

// All through the lock recovery the survivors contend for locks, in the dead rank's window and in
// another.
TEST(VanishingAmidWork, LetsNoTwoSurvivorsHoldALock) {
  Node node;
  Group& world = node.world();
  auto window = Window<Word>::allocate(world, 2);
  auto held = Window<Word>::allocate(world, 1);
  Group survivors = world.split(world.rank() / 2, 0);
  auto apart = Window<Word>::allocate(survivors, 1);
  std::optional<Epoch<Word>> holder;
  if (world.rank() == 1) holder.emplace(held.lock(0, Lock::exclusive)).flush();
  world.barrier();
  if (world.rank() == 2) {
    auto reader = window.lock(0, Lock::shared);
    reader.flush();
    auto waiter = held.lock(0, Lock::shared);
    for (const Rank rank : {0, 1}) world.send_synchronous(rank, 1, {});
    _exit(0);
  }
  world.receive(2, 1, {});
  Word turns = 0;
  for (int left = 20; left > 0; ++turns) {
    window.lock(0, Lock::shared).fetch_add(0, 1);
    {
      auto writer = apart.lock(0, Lock::exclusive);
      writer.put(0, writer.get(0) + 1);
    }
    Status ignored;
    if (world.try_probe(2, 2, ignored) != Errc::peer_lost) continue;
    auto writer = window.lock(0, Lock::exclusive);
    writer.put(1, writer.get(1) + 1);
    --left;
  }
  if (world.rank() == 0) {
    EXPECT_ERROR(timed_out, held.lock(0, Lock::shared, briefly));
  }
  survivors.barrier();
  holder.reset();
  EXPECT_EQ(held.lock(0, Lock::exclusive).get(0), 0U);
  send_word(world, 1 - world.rank(), 3, turns);
  turns += receive_word(world, 1 - world.rank(), 3);
  EXPECT_EQ(window.lock(0, Lock::shared).get(0), turns);
  EXPECT_EQ(window.lock(0, Lock::shared).get(1), 40U);
  EXPECT_EQ(apart.lock(0, Lock::shared).get(0), turns);
  survivors.barrier();
}

}  // namespace
}  // namespace oriel::test
