// Joining and leaving. Each test has a node of its own.
#include <array>

#include "job.hpp"

namespace oriel::test {
namespace {

class OwnNode : public ::testing::Test {
 protected:
  void join(const OptionList& options = {}) {
    EXPECT_OK(oriel_node_create(options, &node));
    world = oriel_node_world(node);
    next = (oriel_group_rank(world) + 1) % oriel_group_size(world);
  }

  oriel_node* node = nullptr;
  oriel_group* world = nullptr;
  int next = 0;
};

TEST_F(OwnNode, ABadOptionIsNamedAndGivesNoNode) {
  const std::array<std::pair<const char*, const char*>, 8> cases{{
      {"wire", "name=value"},
      {"wires=shm", "choose from wire"},
      {"wire=carrier_pigeon", "carrier_pigeon"},
      {"progress=never", "never"},
      {"rank=first", "rank"},
      {"join_timeout_ms=1s", "join_timeout_ms"},
      {"receive_buffers=0", "receive_buffers"},
      {"displacement_unit=8", "displacement_unit"},
  }};
  for (const auto& [bad, words] : cases) {
    EXPECT_CODE_NAMING(ORIEL_BAD_OPTION, words, oriel_node_create(OptionList{bad}, &node));
    EXPECT_EQ(node, nullptr);
  }
}

TEST_F(OwnNode, ItsWindowOptionsAreDefaultsThatAWindowOverrides) {
  join({"no_locks=on", "coalescing_size=100"});
  oriel_window* window = nullptr;
  EXPECT_OK(oriel_window_allocate(world, 8, OptionList{"coalescing_size=200"}, &window, forever));
  std::size_t value = 0;
  EXPECT_OK(oriel_window_option(window, "coalescing_size", &value));
  EXPECT_EQ(value, 200U);
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  EXPECT_OK(oriel_window_free(&window, forever));
  EXPECT_OK(oriel_node_free(node, ORIEL_FOREVER));
}

TEST_F(OwnNode, WithoutAStandbyThreadPollingServesTheOthers) {
  join({"progress=caller,standby=off"});
  Word word = 0;
  oriel_window* window = nullptr;
  EXPECT_OK(oriel_window_create(world, &word, sizeof word, nullptr, &window, forever));
  if (oriel_group_rank(world) == 0) {
    bool has_moved = word != 0;  // the put may have come while the window was being made
    while (word == 0) has_moved |= oriel_node_poll(node);
    EXPECT_TRUE(has_moved);
    EXPECT_EQ(word, 7U);
  }
  if (next == 0) {
    EXPECT_OK(oriel_lock(window, 0, ORIEL_SHARED, 0, forever));
    EXPECT_OK(oriel_put(window, word_at(0, 0), from(Word{7}), forever));
    EXPECT_OK(oriel_unlock(window, 0, forever));
  }
  EXPECT_OK(oriel_window_free(&window, forever));
  EXPECT_OK(oriel_node_free(node, ORIEL_FOREVER));
}

TEST_F(OwnNode, WindowsLeftAreCountedAndTheirHandlesStaySafe) {
  join();
  std::array<oriel_window*, 3> windows{};
  for (oriel_window*& window : windows) {
    EXPECT_OK(oriel_window_allocate(world, 8, nullptr, &window, forever));
  }
  EXPECT_OK(oriel_lock(windows[1], next, ORIEL_EXCLUSIVE, 0, forever));
  EXPECT_OK(oriel_fence(windows[2], 0, forever));
  EXPECT_OK(oriel_put(windows[1], word_at(next, 0), from(Word{7}), forever));
  EXPECT_OK(oriel_flush(windows[1], next, forever));
  EXPECT_OK(oriel_barrier(world, forever));

  EXPECT_CODE_NAMING(ORIEL_WINDOWS_LEFT, "3 windows", oriel_node_free(node, ORIEL_FOREVER));
  EXPECT_EQ(*static_cast<Word*>(oriel_window_local(windows[1])), 7U);
  for (oriel_window*& window : windows) {
    EXPECT_CODE(ORIEL_WINDOW_FREED, oriel_put(window, word_at(next, 0), from(Word{8}), forever));
    EXPECT_CODE(ORIEL_WINDOW_FREED, oriel_unlock(window, next, forever));
    EXPECT_CODE(ORIEL_WINDOW_FREED, oriel_window_free(&window, forever));
    EXPECT_EQ(window, nullptr);
  }
}

TEST_F(OwnNode, LeavingReleasesTheLocksThatWereStillHeld) {
  join();
  oriel_window* window = nullptr;
  EXPECT_OK(oriel_window_allocate(world, sizeof(Word), nullptr, &window, forever));
  const bool leaves_first = next == 1;
  const auto lock_and_count = [&](int rank) {
    Word before = 9;
    EXPECT_OK(oriel_lock(window, rank, ORIEL_EXCLUSIVE, 0, forever));
    EXPECT_OK(oriel_get_accumulate(window, word_at(rank, 0), from(Word{1}), into(before),
                                   ORIEL_UINT64, ORIEL_SUM, forever));
    EXPECT_EQ(before, leaves_first ? 0U : 1U);
  };
  if (!leaves_first) {
    EXPECT_OK(oriel_barrier(world, forever));
  }
  for (const int rank : {0, 1}) lock_and_count(rank);
  if (leaves_first) {
    EXPECT_OK(oriel_barrier(world, forever));
  }
  EXPECT_CODE(ORIEL_WINDOWS_LEFT, oriel_node_free(node, forever));
  EXPECT_CODE(ORIEL_WINDOW_FREED, oriel_window_free(&window, forever));
}

TEST_F(OwnNode, AWindowMayBeLeftBetweenPostAndWait) {
  join();
  oriel_window* window = nullptr;
  EXPECT_OK(oriel_window_create_dynamic(world, nullptr, &window, forever));
  EXPECT_OK(oriel_post(window, &next, 1, 0));
  EXPECT_OK(oriel_start(window, &next, 1, 0));
  EXPECT_OK(oriel_barrier(world, forever));
  EXPECT_CODE_NAMING(ORIEL_WINDOWS_LEFT, "1 window not", oriel_node_free(node, ORIEL_FOREVER));
  EXPECT_CODE(ORIEL_WINDOW_FREED, oriel_window_free(&window, forever));
}

TEST_F(OwnNode, CollectivesThatDifferAreNamedOnEveryRank) {
  join();
  Word word = 1;
  const int reduction = oriel_group_rank(world) == 0 ? ORIEL_SUM : ORIEL_MAX;
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT,
                     "(sum) of 1 uint64 where rank 1 called allreduce (max)",
                     oriel_allreduce(world, &word, sizeof word, ORIEL_UINT64, reduction, forever));
  EXPECT_OK(oriel_node_free(node, forever));
}

TEST_F(OwnNode, CallsThatNeedARankWhichIsLeavingFail) {
  join();
  if (oriel_group_rank(world) == 0) {
    EXPECT_CODE_NAMING(ORIEL_PEER_LOST, "rank 1", oriel_barrier(world, forever));
    EXPECT_CODE_NAMING(ORIEL_PEER_LOST, "rank 1", oriel_probe(world, 1, 0, nullptr, forever));
  }
  EXPECT_OK(oriel_node_free(node, forever));
}

TEST_F(OwnNode, FreeingItReturnsAFailureThatNoCallCollected) {
  join();
  Word word = 0;
  EXPECT_OK(oriel_broadcast(world, oriel_group_rank(world), &word, sizeof word, forever));
  oriel_node* second = nullptr;
  EXPECT_OK(oriel_node_create(nullptr, &second));
  int named = oriel_node_free(node, forever) == ORIEL_INVALID_ARGUMENT ? 1 : 0;
  EXPECT_OK(oriel_allreduce(oriel_node_world(second), &named, sizeof named, ORIEL_INT32, ORIEL_SUM,
                            forever));
  EXPECT_GE(named, 1);
  EXPECT_OK(oriel_node_free(second, forever));
}

TEST_F(OwnNode, LeavingWithoutWaitingFailsThoseWhoNeedThisRank) {
  join();
  EXPECT_OK(oriel_barrier(world, forever));
  if (next == 1) {
    EXPECT_CODE_NAMING(ORIEL_TIMED_OUT, "other ranks", oriel_node_free(node, 0));
  } else {
    EXPECT_CODE(ORIEL_PEER_LOST, oriel_probe(world, 0, 1, nullptr, forever));
    EXPECT_OK(oriel_node_free(node, forever));
  }
}

}  // namespace
}  // namespace oriel::test
