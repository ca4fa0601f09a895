// Threads in the C API, where a window's epochs belong to all of them.
#include <oriel/oriel.h>

#include <latch>
#include <string>

#include "tests/threads/threads.hpp"

#define EXPECT_OK(call) EXPECT_EQ(call, ORIEL_OK) << oriel_last_error()

namespace oriel::test {
namespace {

constexpr Word tickets_each = 20;
constexpr std::int64_t forever = ORIEL_FOREVER;

class ThreadsInC : public ::testing::TestWithParam<Flavour> {
 protected:
  void SetUp() override {
    ASSERT_EQ(oriel_node_create(nullptr, &node), ORIEL_OK) << oriel_last_error();
    world = oriel_node_world(node);
    me = oriel_group_rank(world);
    ranks = oriel_group_size(world);
    EXPECT_OK(GetParam() == Flavour::allocate
                  ? oriel_window_allocate(world, sizeof memory, nullptr, &window, forever)
                  : oriel_window_create(world, &memory, sizeof memory, nullptr, &window, forever));
  }
  void TearDown() override {
    EXPECT_OK(oriel_window_free(&window, forever));
    EXPECT_OK(oriel_node_free(node, ORIEL_FOREVER));
  }

  [[nodiscard]] int add_one(Rank rank) const {
    const Word one = 1;
    return oriel_accumulate(window, oriel_at(rank, 0), oriel_from(&one, sizeof one), ORIEL_UINT64,
                            ORIEL_SUM, forever);
  }
  [[nodiscard]] Word count() const { return *static_cast<Word*>(oriel_window_local(window)); }

  Word memory = 0;
  oriel_node* node = nullptr;
  oriel_group* world = nullptr;
  oriel_window* window = nullptr;
  Rank me = 0;
  int ranks = 0;
};
FOR_BOTH_FLAVOURS(ThreadsInC);

TEST_P(ThreadsInC, UseAnEpochThatOneBeganAndAnotherEnds) {
  const auto add_everywhere = [&](int) {
    for (Word turn = 0; turn < tickets_each * ranks; ++turn) {
      EXPECT_OK(add_one(static_cast<Rank>(turn % ranks)));
      if (turn % 5 != 0) continue;
      EXPECT_OK(oriel_flush(window, ORIEL_EVERY_RANK, forever));
    }
  };
  EXPECT_OK(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
  in_threads(threads, add_everywhere);
  in_threads(1, [&](int) { EXPECT_OK(oriel_unlock_all(window, forever)); });
  in_threads(1, [&](int) { EXPECT_OK(oriel_fence(window, 0, forever)); });
  in_threads(threads, add_everywhere);
  EXPECT_OK(oriel_fence(window, ORIEL_NO_SUCCEED, forever));
  EXPECT_EQ(count(), 2 * tickets_each * threads * ranks);
}

TEST_P(ThreadsInC, ThatRaceToLockOneRankHoldItInTurnAndAreToldWhenAnotherDoes) {
  in_threads(threads, [&](int) {
    for (Word turn = 0; turn < tickets_each * ranks; ++turn) {
      const oriel_place place = oriel_at(static_cast<Rank>(turn % ranks), 0);
      retry([&] {
        const int outcome = oriel_lock(window, place.rank, ORIEL_EXCLUSIVE, 0, forever);
        if (outcome == ORIEL_EPOCH_OPEN) return make_error_code(Errc::would_block);
        EXPECT_OK(outcome);
        return no_error;
      });
      Word word = 0;
      EXPECT_OK(oriel_get(window, place, oriel_into(&word, sizeof word), forever));
      ++word;
      EXPECT_OK(oriel_put(window, place, oriel_from(&word, sizeof word), forever));
      EXPECT_OK(oriel_unlock(window, place.rank, forever));
    }
  });
  EXPECT_OK(oriel_barrier(world, forever));
  EXPECT_EQ(count(), tickets_each * threads * ranks);
}

TEST_P(ThreadsInC, EachSeeTheirOwnLastError) {
  std::latch all_have_failed(threads);
  in_threads(threads, [&](int thread) {
    const Rank absent = 1000 + thread;
    EXPECT_EQ(add_one(absent), ORIEL_INVALID_RANK);
    all_have_failed.arrive_and_wait();
    const std::string text = oriel_last_error();
    EXPECT_NE(text.find(std::to_string(absent)), std::string::npos) << text;
  });
}

}  // namespace
}  // namespace oriel::test
