// The last rank dies or falls silent, and the others go on. The launcher takes `_exit(0)` for a
// success.
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

/// Destructors wait for nobody once a rank has died.
void meet_survivors(Group& world) {
  const Rank survivors = world.size() - 1;
  for (Rank rank = 0; rank < survivors; ++rank) notify(world, rank);
  for (Rank rank = 0; rank < survivors; ++rank) wait_for(world, rank);
}

void expect_owner_died_until_repaired(Group& world, Window<Word>& window) {
  EXPECT_ERROR(owner_died, window.lock(0, Lock::shared).get(0));
  meet_survivors(world);
  if (world.rank() == world.size() - 2) {
    auto repair = window.lock(0, Lock::repair);
    EXPECT_EQ(repair.get(0), 1U);
    EXPECT_EQ(repair.get(1), 0U);
    repair.put(0, 2);
  }
  meet_survivors(world);
  EXPECT_EQ(window.lock(0, Lock::exclusive).get(0), 2U);
}

TEST(Dying, FailsWhatDependsOnTheRankAndFreesItsLocks) {
  Node node;
  Group& world = node.world();
  const Rank victim = world.size() - 1;
  const std::string name = "rank " + std::to_string(victim);
  std::array<Word, 2> memory{};
  auto allocated = Window<Word>::allocate(world, 2);
  auto created = Window<Word>::create(world, std::span(memory));
  auto read = Window<Word>::allocate(world, 1);
  auto awaited = Window<Word>::allocate(world, 1);
  std::optional<Epoch<Word>> lasting;
  if (world.rank() == 0) lasting.emplace(awaited.lock(0, Lock::exclusive));
  world.barrier();

  if (world.rank() == victim) {
    std::array holds{allocated.lock(0, Lock::exclusive), created.lock(0, Lock::exclusive),
                     read.lock(0, Lock::shared)};
    for (auto& hold : holds) {
      hold.put(0, 1);
      hold.flush();
    }
    auto waiter = awaited.lock(0, Lock::exclusive);
    for (Rank rank = 0; rank < victim; ++rank) world.send_synchronous(rank, 1, {});
    _exit(0);
  }
  Request posted = world.receive_async(victim, 2, {});
  world.receive(victim, 1, {});
  EXPECT_ERROR(owner_died, [&] {
    auto epoch = allocated.lock(0, Lock::exclusive);
    epoch.put(1, 9);
    epoch.unlock();
  }());
  EXPECT_ERROR_NAMING(peer_lost, name, posted.wait());
  EXPECT_ERROR_NAMING(peer_lost, name, created.lock(victim, Lock::shared).get(0));
  EXPECT_ERROR_NAMING(peer_lost, name, world.barrier());
  EXPECT_ERROR_NAMING(peer_lost, name, read.fence());
  EXPECT_ERROR_NAMING(peer_lost, name, allocated.post(std::array{victim}).wait());
  EXPECT_EQ(read.lock(0, Lock::exclusive).get(0), 1U);
  expect_owner_died_until_repaired(world, allocated);
  expect_owner_died_until_repaired(world, created);

  if (world.rank() != 0) {
    EXPECT_ERROR(timed_out, awaited.lock(0, Lock::shared).flush(briefly));
  }
  meet_survivors(world);
  lasting.reset();
  EXPECT_EQ(awaited.lock(0, Lock::exclusive).get(0), 0U);
  meet_survivors(world);
}

TEST(DyingClient, LeavesItsLockToTheServer) {
  const char* const address = "198.18.0.1:7000";
  if (launched_rank() == 1) {
    Node node = Node::connect(address);
    notify(node.world(), 0);
    wait_for(node.world(), 0);
    auto window = Window<Word>::open(node, "table");
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.flush();
    node.world().send_synchronous(0, 1, {});
    _exit(0);
  }
  Node node = Node::listen(address);
  auto window = Window<Word>::serve(node, "table", 1);
  const Rank client = node.world().receive(any_source, any_tag, {}).source;
  notify(node.world(), client);
  node.world().receive(client, 1, {});
  EXPECT_ERROR(owner_died, window.lock(0, Lock::exclusive));
}

TEST(Silence, ARankThatComputesForLongerThanTheTimeoutIsAlive) {
  constexpr std::chrono::seconds timeout(2);
  Node node({.peer_timeout = timeout});
  node.world().barrier();
  const auto end = std::chrono::steady_clock::now() + 1.25 * timeout;
  while (node.world().rank() == 1 && std::chrono::steady_clock::now() < end) {
  }
  EXPECT_NO_THROW(node.world().barrier());
}

TEST(Silence, TheHostOfARankWithoutStandbyAnswersForItUntilItIsCutOff) {
  constexpr std::chrono::seconds timeout(1);
  Node node({.progress = launched_rank() == 1 ? std::optional("caller,standby=off") : std::nullopt,
             .peer_timeout = timeout});
  Group& world = node.world();
  const std::filesystem::path is_over = std::getenv("ORIEL_JOB_DIR") + std::string("/is-over");
  world.barrier();
  if (world.rank() == 1) {
    std::this_thread::sleep_for(2 * timeout);
    world.send_synchronous(0, 1, {});
    ASSERT_TRUE(shell("ip address flush dev wire0"));
    while (!exists(is_over)) std::this_thread::sleep_for(briefly);
    _exit(0);
  }
  EXPECT_NO_THROW(world.receive(1, 1, {}));
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.receive(1, 2, {}));
  std::ofstream(is_over) << "yes";
}

TEST(Silence, AStoppedWriterLosesItsLockAndCannotWriteOnceItRunsAgain) {
  Node node({.peer_timeout = std::chrono::seconds(2)});
  Group& world = node.world();
  const std::filesystem::path has_tried = std::getenv("ORIEL_JOB_DIR") + std::string("/has-tried");
  auto window = Window<Word>::allocate(world, 1);
  if (world.rank() == 1) {
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.flush();
    const Word process = getpid();
    world.send_synchronous(0, 1, std::span(&process, 1));
    std::raise(SIGSTOP);
    EXPECT_ERROR_NAMING(peer_lost, "rank 0", (epoch.put(0, 7), epoch.flush()));
    std::ofstream(has_tried) << "yes";
    return;
  }
  const auto writer = static_cast<pid_t>(receive_word(world, 1, 1));
  EXPECT_ERROR(owner_died, window.lock(0, Lock::exclusive));
  window.lock(0, Lock::repair).unlock();
  kill(writer, SIGCONT);
  while (!exists(has_tried)) std::this_thread::sleep_for(briefly);
  EXPECT_EQ(window.lock(0, Lock::shared).get(0), 0U);
}

// Rank 1 shares rank 0's host, and the others do not.
TEST(AStoppedClient, HasItsAllocatedWindowServedToLocalAndRemoteRanks) {
  Node node;
  Group& world = node.world();
  auto window = Window<Word>::allocate(world, 1);
  Group host = world.split_by_host();
  EXPECT_EQ(Window<Word>::allocate_shared(host, 1).path(0), Path::mapped);
  Group others = world.split(world.rank() == 0 ? 0 : 1, 0);
  Word owner = getpid();
  world.broadcast(0, std::span(&owner, 1));
  world.barrier();
  if (world.rank() == 0) {
    std::raise(SIGSTOP);
    EXPECT_EQ(window.lock(0, Lock::shared).get(0), world.size() - 1);
    return;
  }
  const std::string stopped = "grep -q '^State:.T' /proc/" + std::to_string(owner) + "/status";
  while (!shell(stopped)) std::this_thread::sleep_for(briefly);
  window.lock(0, Lock::exclusive).fetch_add(0, 1);
  others.barrier();
  if (others.rank() == 0) kill(static_cast<pid_t>(owner), SIGCONT);
}

}  // namespace
}  // namespace oriel::test
