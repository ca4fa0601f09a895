// Jobs that cannot recover, or that do what no replay covers. job_test.cpp checks what is said.
#include "incarnations.hpp"

namespace oriel::test {
namespace {

std::string setting() { return std::getenv("SETTING"); }

// Rank 0's second incarnation does something else at the step that the setting names. It swallows
// errors.
TEST(Diverges, FromItsFirstIncarnation) {
  Node node;
  Group& world = node.world();
  const auto diverges = [](const char* step) { return incarnation() != 0 && setting() == step; };
  if (world.rank() == 1) {
    for (const Tag tag : {1, 2}) send_word(world, 0, tag, 0);
    return await_flag("never");
  }
  try {
    receive_word(world, 1, diverges("receive") ? 9 : 1);
    if (diverges("extra")) notify(world, 0);
    if (!diverges("probe")) world.probe(any_source, 2);
    receive_word(world, any_source, 2);
    if (diverges("leave")) return;
    send_word(world, 1, diverges("tag") ? 4 : 3, diverges("bytes") ? 8 : 7);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::diverged);
    await_flag("never");
  }
  die_in(0, 0);
}

// The setting is a shell command, which rank 0 runs in its logs' directory before it comes back.
TEST(Finds, ItsFilesChanged) {
  if (incarnation() != 0) {
    ASSERT_TRUE(shell("cd \"$ORIEL_RECOVERY_DIR/rank-0\" && " + setting()));
  }
  Node node;
  Group& world = node.world();
  if (!node.restore()) node.checkpoint(std::string_view("some state"));
  if (world.rank() == 1) {
    for (Word word = 0; word < 3; ++word) send_word(world, 0, 0, word);
    for (Word word = 0; word < 3; ++word) EXPECT_EQ(receive_word(world, 0, 0), word);
    return;
  }
  for (Word word = 0; word < 3; ++word) send_word(world, 1, 0, receive_word(world, 1, 0));
  die_in(0, 0);
}

TEST(Fills, TheDisk) {
  Node node;
  ASSERT_FALSE(node.restore());
  const Bytes bytes(2 * mebibyte);
  EXPECT_ERROR_NAMING(log_failed, "checkpoint", node.checkpoint(bytes));
  EXPECT_NO_THROW(node.checkpoint({}));
  EXPECT_ERROR_NAMING(log_failed, "No space left", node.world().send(0, 0, bytes));
  EXPECT_ERROR(log_failed, node.world().barrier());
  if (!HasFailure()) std::puts("went on");
}

TEST(Records, MoreThanTheDiskHolds) {
  Node node;
  for (;;) node.world().receive_async(any_source, 0, {}).cancel();
}

TEST(Asks, ForWhatReplayCannotCover) {
  Node node;
  EXPECT_ERROR_NAMING(not_recoverable, "no windows", Window<Word>::allocate(node.world(), 1));
  EXPECT_ERROR_NAMING(not_recoverable, "no windows", Window<Word>::create_dynamic(node.world()));
  EXPECT_ERROR_NAMING(not_recoverable, "no descriptor", CompletionQueue(node).descriptor());
  EXPECT_ERROR_NAMING(not_recoverable, "one Node", Node());
  EXPECT_ERROR_NAMING(not_recoverable, "no server", Node::connect("@oriel-test-nobody"));
  node.world().barrier();
}

TEST(Receives, InTwoThreadsAtOnce) {
  Node node;
  in_threads(2, [&](int /*thread*/) {
    EXPECT_ERROR_NAMING(not_recoverable, "one thread", node.world().receive(any_source, 0, {}));
  });
}

TEST(Loses, ARankThatLeavesWithoutAWord) {
  Node node;
  Group& world = node.world();
  world.barrier();
  if (world.rank() == 1) {
    send_word(world, 0, 0, 6);
    await_flag("heard");
    std::_Exit(EXIT_SUCCESS);
  }
  EXPECT_EQ(receive_word(world, 1, 0), 6);
  Request receipt = world.send_synchronous_async(1, 0, {});
  raise_flag("heard");
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.receive(1, 0, {}));
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", receipt.wait());
  if (setting() == "die") die_in(0, 0);
}

TEST(Serves, ItsLastMessagesAlthoughARankHasGone) {
  Node node;
  Group& world = node.world();
  world.barrier();
  if (world.rank() == 2) std::_Exit(EXIT_SUCCESS);
  EXPECT_ERROR(peer_lost, world.receive(2, 0, {}));
  Bytes bytes = pattern(mebibyte, world.rank());
  if (world.rank() == 1) return world.send(0, 0, bytes);
  std::this_thread::sleep_for(5 * briefly);
  world.receive(1, 0, bytes);
  EXPECT_TRUE(same(bytes, pattern(mebibyte, 1)));
}

TEST(Outlives, ItsLogger) {
  Node node;
  Group& world = node.world();
  std::puts("started");
  std::fflush(stdout);
  for (Word word = 0;; ++word) {
    send_word(world, 0, 0, word);
    receive_word(world, any_source, 0);
  }
}

}  // namespace
}  // namespace oriel::test
