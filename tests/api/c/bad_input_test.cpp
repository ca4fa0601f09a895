// Each mistake returns its own error, and changes nothing.
#include <array>

#include "job.hpp"

namespace oriel::test {
namespace {

constexpr int invalid = ORIEL_INVALID_ARGUMENT;

class BadInput : public CAnyWindow {
 protected:
  /// Expects every kind of operation to fail so, and to leave its results alone.
  void expect_all_refused(int code, oriel_place place) {
    const Word zero = 0;
    const Word one = 1;
    Word seen = 9;
    EXPECT_CODE(code, oriel_put(window, place, from(one), forever));
    EXPECT_CODE(code, oriel_put_notify(window, place, from(one), 1, forever));
    EXPECT_CODE(code, oriel_get(window, place, into(seen), forever));
    EXPECT_CODE(code, oriel_accumulate(window, place, from(one), ORIEL_UINT64, ORIEL_SUM, forever));
    EXPECT_CODE(code, oriel_get_accumulate(window, place, from(one), into(seen), ORIEL_UINT64,
                                           ORIEL_SUM, forever));
    EXPECT_CODE(code, oriel_compare_swap(window, place, &zero, &one, &seen, ORIEL_UINT64, forever));
    oriel_request storage{};
    for (oriel_request* request : {&storage, static_cast<oriel_request*>(nullptr)}) {
      EXPECT_CODE(code, oriel_put_async(window, place, from(one), request, forever));
      EXPECT_CODE(code, oriel_get_async(window, place, into(seen), request, forever));
      EXPECT_CODE(code, oriel_accumulate_async(window, place, from(one), ORIEL_UINT64, ORIEL_SUM,
                                               request, forever));
      EXPECT_CODE(code, oriel_get_accumulate_async(window, place, from(one), into(seen),
                                                   ORIEL_UINT64, ORIEL_SUM, request, forever));
      EXPECT_CODE(code, oriel_compare_swap_async(window, place, &zero, &one, &seen, ORIEL_UINT64,
                                                 request, forever));
      EXPECT_FALSE(oriel_request_active(request));
    }
    EXPECT_EQ(seen, 9U);
  }

  void put_seven() { EXPECT_OK(oriel_put(window, word_at(next, 1), from(Word{7}), forever)); }
  void lock_next() { EXPECT_OK(oriel_lock(window, next, ORIEL_EXCLUSIVE, 0, forever)); }
  /// The lock on the next rank still works, and nothing else has reached a window of two words.
  void expect_unharmed() {
    put_seven();
    EXPECT_OK(oriel_unlock(window, next, forever));
    EXPECT_EQ(contents(), (Words{0, 7}));
    EXPECT_CODE(ORIEL_TIMED_OUT,
                oriel_wait_notification(window, ORIEL_ANY_SOURCE, ORIEL_ANY_TAG, nullptr, 0));
  }
};
FOR_EVERY_KIND(BadInput);

TEST_P(BadInput, AnOperationOutsideAnEpochGivesNoEpoch) {
  open(2);
  const auto expect_no_epoch = [&] {
    expect_all_refused(ORIEL_NO_EPOCH, word_at(next, 0));
    for (const int rank : {next, ORIEL_EVERY_RANK}) {
      EXPECT_CODE(ORIEL_NO_EPOCH, oriel_flush(window, rank, forever));
      EXPECT_CODE(ORIEL_NO_EPOCH, oriel_flush_local(window, rank, forever));
    }
    EXPECT_CODE(ORIEL_NO_EPOCH, oriel_complete(window, forever));
    EXPECT_CODE(ORIEL_NO_EPOCH, oriel_wait_exposure(window, forever));
    EXPECT_CODE(ORIEL_NO_EPOCH, oriel_test_exposure(window, 0));
  };
  expect_no_epoch();
  lock_next();
  put_seven();
  EXPECT_OK(oriel_unlock(window, next, forever));
  expect_no_epoch();
  EXPECT_OK(oriel_lock_all(window, ORIEL_IN_RANK_ORDER, 0, forever));
  EXPECT_OK(oriel_unlock_all(window, forever));
  expect_no_epoch();
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_OK(oriel_fence(window, ORIEL_NO_SUCCEED, forever));
  expect_no_epoch();
  lock_next();
  expect_unharmed();
}

TEST_P(BadInput, AnOperationOnARankThatTheEpochLeavesOutGivesNoEpoch) {
  open(2);
  if (ranks == 1) GTEST_SKIP() << "needs 2 ranks";
  EXPECT_OK(oriel_post(window, &previous, 1, 0));
  EXPECT_OK(oriel_start(window, &next, 1, 0));
  expect_all_refused(ORIEL_NO_EPOCH, word_at(me, 0));
  EXPECT_OK(oriel_complete(window, forever));
  EXPECT_OK(oriel_wait_exposure(window, forever));
  lock_next();
  expect_all_refused(ORIEL_NO_EPOCH, word_at(me, 0));
  expect_unharmed();
}

TEST_P(BadInput, AnUnlockWithNoLockGivesNotLocked) {
  open(2);
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock(window, next, forever));
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock_all(window, forever));

  EXPECT_OK(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock(window, next, forever));
  put_seven();
  EXPECT_OK(oriel_unlock_all(window, forever));
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock_all(window, forever));

  lock_next();
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock_all(window, forever));
  expect_unharmed();
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock(window, next, forever));
}

TEST_P(BadInput, ALockOnANoLocksWindowGivesLocksDisabled) {
  open(2, {"no_locks=on"});
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock(window, next, ORIEL_EXCLUSIVE, 0, forever));
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
  expect_all_refused(ORIEL_NO_EPOCH, word_at(next, 0));
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock(window, next, forever));

  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock_all(window, ORIEL_IN_RANK_ORDER, 0, forever));
  put_seven();  // the fence's epoch has gone on

  EXPECT_OK(oriel_window_set_options(window, OptionList{"no_locks=off"}, forever));
  lock_next();
  expect_unharmed();
}

TEST_P(BadInput, AnOperationThatTheTypeLacksGivesUnsupportedReduction) {
  open(2);
  lock_next();
  EXPECT_OK(oriel_flush(window, next, forever));  // a mapped part now takes the short way
  const oriel_place place = word_at(next, 0);
  const Word ones = ~Word{0};
  Word seen = 9;
  const std::array<std::pair<int, int>, 6> lacking{{{ORIEL_DOUBLE, ORIEL_BIT_OR},
                                                    {ORIEL_FLOAT, ORIEL_LOGICAL_OR},
                                                    {ORIEL_COMPLEX_FLOAT, ORIEL_MAX},
                                                    {ORIEL_BOOL, ORIEL_SUM},
                                                    {ORIEL_UINT64, ORIEL_MAX_LOC},
                                                    {ORIEL_LOCATED_INT32, ORIEL_SUM}}};
  for (const auto& [type, reduction] : lacking) {
    EXPECT_CODE(ORIEL_UNSUPPORTED_REDUCTION,
                oriel_accumulate(window, place, from(ones), type, reduction, forever));
    EXPECT_CODE(ORIEL_UNSUPPORTED_REDUCTION,
                oriel_get_accumulate_async(window, place, from(ones), into(seen), type, reduction,
                                           nullptr, forever));
  }
  const Word zero = 0;
  EXPECT_CODE(ORIEL_UNSUPPORTED_REDUCTION,
              oriel_compare_swap(window, place, &zero, &ones, &seen, ORIEL_DOUBLE, forever));
  expect_unharmed();
  EXPECT_EQ(seen, 9U);
}

TEST_P(BadInput, AnEpochInTheWayGivesEpochOpen) {
  open(2);
  const auto expect_in_the_way = [&] {
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_lock(window, next, ORIEL_SHARED, 0, forever));
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_start(window, &next, 1, 0));
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_fence(window, 0, forever));
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_window_set_options(window, nullptr, forever));
    EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_window_free(&window, forever));
    put_seven();
  };
  EXPECT_OK(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
  expect_in_the_way();
  EXPECT_OK(oriel_unlock_all(window, forever));

  EXPECT_OK(oriel_post(window, &previous, 1, 0));
  EXPECT_OK(oriel_start(window, &next, 1, 0));
  expect_in_the_way();
  EXPECT_OK(oriel_complete(window, forever));
  EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_post(window, &previous, 1, 0));
  EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_window_free(&window, forever));
  EXPECT_OK(oriel_wait_exposure(window, forever));

  lock_next();
  expect_in_the_way();
  expect_unharmed();
}

TEST_P(BadInput, ARankOutsideTheGroupGivesInvalidRank) {
  open(2);
  std::size_t size = 0;
  for (const int rank : {-1, ranks, INT32_MIN}) {
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_lock(window, rank, ORIEL_SHARED, 0, forever));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_unlock(window, rank, forever));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_start(window, &rank, 1, 0));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_post(window, &rank, 1, 0));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_window_size(window, rank, &size));
    EXPECT_OK(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
    expect_all_refused(ORIEL_INVALID_RANK, word_at(rank, 0));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_flush(window, rank, forever));
    EXPECT_OK(oriel_unlock_all(window, forever));
  }
  lock_next();
  expect_unharmed();
}

TEST_P(BadInput, AnAccessPastTheEndGivesOutOfRange) {
  open(2);
  lock_next();
  expect_all_refused(ORIEL_OUT_OF_RANGE, oriel_at(next, SIZE_MAX - 3));
  if (GetParam() != Kind::dynamic) expect_all_refused(ORIEL_OUT_OF_RANGE, oriel_at(next, 9));
  expect_unharmed();
}

TEST_P(BadInput, ANumberThatIsNoConstantGivesInvalidArgument) {
  open(2);
  const oriel_place place = word_at(next, 0);
  Word word = 1;
  for (const int number : {-1, 32, 256}) {
    EXPECT_CODE_NAMING(invalid, "lock mode", oriel_lock(window, next, number, 0, forever));
    EXPECT_CODE_NAMING(invalid, "acquire", oriel_lock_all(window, number, 0, forever));
    EXPECT_CODE_NAMING(invalid, "promises", oriel_lock(window, next, 0, number, forever));
    EXPECT_CODE_NAMING(invalid, "promises", oriel_lock_all(window, 0, number, forever));
    EXPECT_CODE_NAMING(invalid, "promises", oriel_fence(window, number, forever));
    EXPECT_CODE_NAMING(invalid, "promises", oriel_start(window, &next, 1, number));
    EXPECT_CODE_NAMING(invalid, "promises", oriel_post(window, &previous, 1, number));
    lock_next();
    EXPECT_CODE_NAMING(invalid, "element type",
                       oriel_accumulate(window, place, from(word), number, ORIEL_SUM, forever));
    EXPECT_CODE_NAMING(invalid, "reduction",
                       oriel_accumulate(window, place, from(word), ORIEL_INT8, number, forever));
    EXPECT_CODE_NAMING(invalid, "element type",
                       oriel_compare_swap(window, place, &word, &word, &word, number, forever));
    expect_unharmed();
  }
}

TEST_P(BadInput, SidesThatDoNotFitGiveInvalidArgument) {
  open(2);
  lock_next();
  const oriel_place place = word_at(next, 0);
  const OwnedLayout two = every(1, 2);
  Word word = 1;
  Words pair(2, 1);
  oriel_layout* halves = nullptr;
  EXPECT_OK(oriel_layout_strided(2, 4, 8, &halves));
  EXPECT_CODE(invalid, oriel_put(window, word_at(next, 0, two.get()), from(word), forever));
  EXPECT_CODE(invalid, oriel_put(window, place, {&word, sizeof word, two.get()}, forever));
  EXPECT_CODE(invalid, oriel_get(window, place, {&word, sizeof word, two.get()}, forever));
  EXPECT_CODE(invalid, oriel_accumulate(window, place, oriel_from(&word, 7), ORIEL_UINT64,
                                        ORIEL_SUM, forever));
  EXPECT_CODE(invalid, oriel_accumulate(window, word_at(next, 0, halves), from(word), ORIEL_UINT64,
                                        ORIEL_SUM, forever));
  EXPECT_CODE(invalid, oriel_get_accumulate(window, place, from(word), into(pair), ORIEL_UINT64,
                                            ORIEL_SUM, forever));
  EXPECT_CODE(invalid, oriel_compare_swap(window, word_at(next, 0, two.get()), &word, &word, &word,
                                          ORIEL_UINT64, forever));
  EXPECT_CODE(invalid, oriel_put_notify(window, place, from(word), ORIEL_ANY_TAG, forever));
  oriel_layout_free(halves);
  expect_unharmed();
}

TEST_P(BadInput, ANullPointerGivesInvalidArgument) {
  open(2);
  const oriel_place place = word_at(next, 0);
  Word word = 1;
  std::size_t size = 0;
  EXPECT_CODE(invalid, oriel_start(window, nullptr, 1, 0));
  EXPECT_CODE(invalid, oriel_post(window, nullptr, 1, 0));
  lock_next();
  EXPECT_CODE(invalid, oriel_put(window, place, oriel_from(nullptr, 8), forever));
  EXPECT_CODE(invalid, oriel_get(window, place, oriel_into(nullptr, 8), forever));
  EXPECT_CODE(invalid, oriel_get_accumulate(window, place, oriel_from(nullptr, 8), into(word),
                                            ORIEL_UINT64, ORIEL_SUM, forever));
  EXPECT_CODE(invalid, oriel_compare_swap(window, place, nullptr, &word, &word, 0, forever));
  EXPECT_CODE(invalid, oriel_compare_swap(window, place, &word, nullptr, &word, 0, forever));
  EXPECT_CODE(invalid, oriel_compare_swap(window, place, &word, &word, nullptr, 0, forever));
  EXPECT_CODE(invalid, oriel_window_size(window, me, nullptr));
  EXPECT_CODE(invalid, oriel_window_displacement_unit(window, me, nullptr));
  EXPECT_CODE(invalid, oriel_window_option(window, nullptr, &size));
  EXPECT_CODE(invalid, oriel_window_option(window, "no_locks", nullptr));
  EXPECT_CODE(invalid, oriel_window_attach(window, 64, nullptr, 8));
  EXPECT_CODE(invalid, oriel_notification_request(window, previous, 1, nullptr));
  expect_unharmed();
}

using NullHandles = CWindow;

TEST_F(NullHandles, GiveInvalidArgument) {
  Word word = 0;
  std::size_t size = 0;
  int number = 0;
  oriel_request request{};
  oriel_completed completed{};
  oriel_group* made = nullptr;
  oriel_layout* layout = nullptr;
  oriel_queue* queue = nullptr;
  EXPECT_CODE(invalid, oriel_node_create(nullptr, nullptr));
  EXPECT_CODE(invalid, oriel_group_job_rank(nullptr, 0, &number));
  EXPECT_CODE(invalid, oriel_group_job_rank(group, 0, nullptr));
  EXPECT_CODE(invalid, oriel_group_duplicate(nullptr, &made, forever));
  EXPECT_CODE(invalid, oriel_group_split(group, 0, 0, nullptr, forever));
  EXPECT_CODE(invalid, oriel_broadcast(group, 0, nullptr, 8, forever));
  EXPECT_CODE(invalid, oriel_allgather(group, &word, 8, nullptr, forever));
  EXPECT_CODE(invalid, oriel_allreduce(group, nullptr, 8, ORIEL_INT8, ORIEL_SUM, forever));
  EXPECT_CODE(invalid, oriel_layout_strided(1, 1, 1, nullptr));
  EXPECT_CODE(invalid, oriel_layout_indexed(nullptr, 1, &layout));
  EXPECT_CODE(invalid, oriel_layout_repeated(nullptr, 1, 1, &layout));
  EXPECT_CODE(invalid, oriel_send(nullptr, 0, 1, from(word), forever));
  EXPECT_CODE(invalid, oriel_send(group, next, 1, oriel_from(nullptr, 8), forever));
  EXPECT_CODE(invalid, oriel_send_async(group, next, 1, from(word), nullptr));
  EXPECT_CODE(invalid, oriel_receive(group, previous, 1, oriel_into(nullptr, 8), nullptr, forever));
  EXPECT_CODE(invalid, oriel_matched_probe(group, previous, 1, nullptr, nullptr, forever));
  EXPECT_CODE(invalid, oriel_message_receive_async(nullptr, into(word), &request));
  EXPECT_CODE(invalid, oriel_wait(nullptr, nullptr, forever));
  EXPECT_CODE(invalid, oriel_test_any(&request, 1, nullptr, nullptr, 0));
  EXPECT_CODE(invalid, oriel_wait_all(nullptr, 1, nullptr, forever));
  EXPECT_CODE(invalid, oriel_queue_create(nullptr, &queue));
  EXPECT_CODE(invalid, oriel_queue_add(nullptr, &request, 0));
  EXPECT_CODE(invalid, oriel_queue_wait(nullptr, &completed, 1, &size, forever));
  EXPECT_CODE(invalid, oriel_queue_descriptor(nullptr, &number));
  EXPECT_CODE(invalid, oriel_window_allocate(nullptr, 8, nullptr, &window, forever));
  EXPECT_CODE(invalid, oriel_window_allocate(group, 8, nullptr, nullptr, forever));
  EXPECT_CODE(invalid, oriel_window_set_options(nullptr, nullptr, forever));
  EXPECT_CODE(invalid, oriel_lock(nullptr, 0, ORIEL_SHARED, 0, forever));
  EXPECT_CODE(invalid, oriel_fence(nullptr, 0, forever));
  EXPECT_CODE(invalid, oriel_flush(nullptr, 0, forever));
  EXPECT_CODE(invalid, oriel_put(nullptr, word_at(0, 0), from(word), forever));
}

TEST_F(NullHandles, AreEmptyWhereACallCannotFail) {
  EXPECT_EQ(oriel_node_world(nullptr), nullptr);
  EXPECT_FALSE(oriel_node_poll(nullptr));
  EXPECT_EQ(oriel_group_rank(nullptr), 0);
  EXPECT_EQ(oriel_group_size(nullptr), 0);
  EXPECT_EQ(oriel_layout_size(nullptr), 0U);
  EXPECT_EQ(oriel_layout_extent(nullptr), 0U);
  EXPECT_FALSE(oriel_request_cancel(nullptr));
  EXPECT_FALSE(oriel_queue_cancel(nullptr, 0));
  EXPECT_EQ(oriel_window_local(nullptr), nullptr);
  EXPECT_OK(oriel_node_free(nullptr, ORIEL_FOREVER));
  EXPECT_OK(oriel_window_free(nullptr, forever));
  oriel_group_free(nullptr);
  oriel_layout_free(nullptr);
  oriel_message_free(nullptr);
  oriel_queue_free(nullptr);
  oriel_request_free(nullptr);
}

}  // namespace
}  // namespace oriel::test
