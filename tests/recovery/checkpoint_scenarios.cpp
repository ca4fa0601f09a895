// Checkpoints: where a replay starts, and what the logs may forget.
#include <oriel/oriel.h>

#include <algorithm>

#include "incarnations.hpp"

namespace oriel::test {
namespace {

namespace fs = std::filesystem;

Word restore_word(Node& node) {
  Word word = 0;
  if (const auto saved = node.restore()) std::memcpy(&word, saved->data(), sizeof word);
  return word;
}

std::size_t bytes_on_disk() {
  std::size_t bytes = 0;
  for (const auto& file : fs::recursive_directory_iterator(logs_of(launched_rank()))) {
    std::error_code has_gone;
    const std::size_t size = file.file_size(has_gone);
    bytes += has_gone ? 0 : size;
  }
  return bytes;
}

TEST(Checkpoints, AreWhereTheReplayStartsAfterThePrologue) {
  Node node;
  Group group = node.world().duplicate();
  Word secret = group.rank() == 1 ? 77 : 0;
  group.broadcast(1, std::span(&secret, 1));
  EXPECT_EQ(secret, 77);
  const Rank next = (group.rank() + 1) % group.size();
  // It waits in its sender's log across all the checkpoints.
  send_word(group, next, 1, 5);

  const Word first = restore_word(node);
  if (incarnation() != 0) {
    EXPECT_EQ(first, group.rank() == 0 ? 40 + 3 * (incarnation() - 1) : 63);
  }
  for (Word round = first; round < 100; ++round) {
    const Bytes sent = pattern(20 * kibibyte, round);
    Bytes received(sent.size());
    group.send(next, 0, sent);
    group.receive(any_source, 0, received);
    ASSERT_TRUE(same(received, sent));
    EXPECT_EQ(group.duplicate().allreduce(round, Reduction::max), round);
    // The second incarnation takes one that the first did not, in the midst of its replay.
    const bool is_due =
        (round + 1) % (group.rank() == 0 ? 10 : 7) == 0 || (incarnation() == 1 && round == 42);
    if (is_due) node.checkpoint(std::span<const Word>(std::array{round + 1}));
    if (round == 47) die_in(0, 0);
    if (round == 44) die_in(1, 0);
    if (round == 65) die_in(0, 1);
  }
  EXPECT_EQ(receive_word(group, any_source, 1), 5);
}

TEST(Checkpoints, KeepDiskUseFlat) {
  Node node;
  Group& world = node.world();
  ASSERT_FALSE(node.restore());
  Bytes bytes(16 * kibibyte);
  std::array<std::size_t, 2> peaks{};
  for (int stretch = 0; stretch < 100; ++stretch) {
    for (int left = 50; left > 0; --left) {
      world.send((world.rank() + 1) % world.size(), 0, bytes);
      world.receive(any_source, 0, bytes);
      for (int small = 0; small < 4; ++small) world.barrier();
    }
    node.checkpoint(bytes);
    world.barrier();
    peaks[stretch / 50] = std::max(peaks[stretch / 50], bytes_on_disk());
  }
  EXPECT_LT(peaks[0], 8 * mebibyte) << "of 39 MiB sent";
  EXPECT_LE(peaks[1], peaks[0] * 3 / 2);
}

// Each incarnation is killed at another point of writing one.
TEST(Checkpoints, AreAtomic) {
  constexpr std::size_t size = 4 * mebibyte;
  Node node;
  if (const auto saved = node.restore()) {
    ASSERT_EQ(saved->size(), size);
    EXPECT_EQ(std::ranges::count(*saved, saved->front()), size);
  }
  if (node.world().rank() != 0 || incarnation() == 8) return;
  node.checkpoint(std::span<const std::uint8_t>(Bytes(size)));
  const std::jthread killer([] {
    std::this_thread::sleep_for(std::chrono::microseconds(1700 * incarnation()));
    kill(getpid(), SIGKILL);
  });
  for (std::uint8_t fill = 1;; ++fill)
    node.checkpoint(std::span<const std::uint8_t>(Bytes(size, fill)));
}

TEST(Checkpoints, AreRefusedWhereNoRestartCouldGoOn) {
  Node node;
  EXPECT_ERROR_NAMING(invalid_argument, "before restore", node.checkpoint({}));
  Request open = node.world().receive_async(any_source, 0, {});
  EXPECT_ERROR_NAMING(invalid_argument, "1 receives", node.restore());
  open = {};
  EXPECT_FALSE(node.restore());
  EXPECT_ERROR_NAMING(invalid_argument, "already", node.restore());
  open = node.world().receive_async(any_source, 0, {});
  EXPECT_ERROR_NAMING(invalid_argument, "finish or cancel", node.checkpoint({}));
  open = {};
  Group late = node.world().duplicate();
  EXPECT_ERROR_NAMING(invalid_argument, "after restore", node.checkpoint({}));
  late = {};
  EXPECT_NO_THROW(node.checkpoint({}));
}

TEST(Checkpoints, WorkFromC) {
  oriel_node* node = nullptr;
  void* state = nullptr;
  std::size_t size = 0;
  ASSERT_EQ(oriel_node_create(nullptr, &node), ORIEL_OK);
  ASSERT_EQ(oriel_node_restore(node, &state, &size), ORIEL_OK);
  EXPECT_EQ(state != nullptr ? std::string(static_cast<char*>(state), size) : "none",
            incarnation() == 0 ? "none" : "saved");
  std::free(state);
  EXPECT_EQ(oriel_node_checkpoint(node, "saved", 5), ORIEL_OK);
  die_in(0, 0);
  EXPECT_EQ(oriel_node_free(node, ORIEL_FOREVER), ORIEL_OK);
}

}  // namespace
}  // namespace oriel::test
