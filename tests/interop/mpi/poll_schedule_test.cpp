// How often the host's progress loop polls Oriel.
#include "interop/mpi/node/poll_schedule.hpp"

#include <gtest/gtest.h>

namespace oriel::mpi {
namespace {

/// Runs turns up to and including the next that polls.
int turns_to_a_poll(PollSchedule& schedule) {
  int turns = 1;
  while (!schedule.is_due()) ++turns;
  return turns;
}

TEST(PollSchedule, GapsAreAShareOfTheSilenceAndEndWithTraffic) {
  PollSchedule schedule;
  int polls = 0;
  for (int silence = 0; silence < 20 * PollSchedule::longest_gap; ++polls) {
    const int gap = turns_to_a_poll(schedule);
    ASSERT_LE(gap, 1 + std::min(silence / 16, PollSchedule::longest_gap));
    silence += gap;
    schedule.note_silence();
  }
  EXPECT_LT(polls, 300);
  schedule.note_traffic();
  EXPECT_EQ(turns_to_a_poll(schedule), 1);
}

}  // namespace
}  // namespace oriel::mpi
