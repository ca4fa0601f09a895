// Threads that share a node's groups, requests and completion queues.
#include <poll.h>

#include <array>
#include <atomic>

#include "tests/threads/threads.hpp"

namespace oriel::test {
namespace {

using Threads = Job;

std::size_t size_in(Word round) {
  if (round == 20) return zero_copy_size;
  return round % 8 == 0 ? rendezvous_size : round;
}

TEST_F(Threads, ExchangeMessagesOfEverySortOnOneGroup) {
  in_threads(threads, [&](int thread) {
    for (Word round = 0; round < 40; ++round) {
      const Bytes sent = pattern(size_in(round), scramble(thread, round));
      const Layout whole = Layout::strided<std::uint8_t>(sent.size(), 1, 1);
      Bytes received(sent.size());
      Request send = round % 2 == 0 ? world.send_async(next, thread, sent)
                                    : world.send_synchronous_async(next, thread, sent, whole);
      if (round % 3 == 0) {
        world.receive(any_source, thread, received, whole);
      } else if (round % 3 == 1) {
        world.matched_probe(previous, thread).receive(received);
      } else {
        Request receive = world.receive_async(previous, thread, received);
        Status status;
        EXPECT_EQ(retry([&] { return receive.try_wait(status); }), no_error);
      }
      EXPECT_TRUE(same(received, sent));
      send.wait();
    }
  });
}

TEST_F(Threads, ThatCompeteWithWildcardsGetEachMessageOnce) {
  constexpr Word each = 100;
  std::vector<std::atomic<int>> deliveries(threads * each);
  in_threads(threads, [&](int thread) {
    for (Word i = 0; i < each; ++i) {
      send_word(world, next, thread, thread * each + i);
      ++deliveries.at(receive_word(world, any_source, any_tag));
    }
  });
  for (const std::atomic<int>& count : deliveries) ASSERT_EQ(count, 1);
}

// The long run of calls biases the engine's lock to this thread, and the other revokes the bias.
TEST_F(Threads, ABusyOneAndAnOccasionalOneShareTheEngine) {
  std::atomic<Word> sent = 0;
  constexpr Word count = 1500;
  in_threads(2, [&](int thread) {
    for (Word i = 0; thread == 0 && i < count; ++i, ++sent) {
      send_word(world, me, 1, i);
      EXPECT_EQ(receive_word(world, me, 1), i);
    }
    for (Word mark = 0; thread == 1 && mark < count; mark += 300) {
      retry([&] { return sent >= mark ? no_error : Errc::would_block; });
      send_word(world, next, 2, mark);
      EXPECT_EQ(receive_word(world, previous, 2), mark);
    }
  });
}

TEST_F(Threads, OneThatWaitsHoldsUpNoOtherWhileTheyTimeOutCancelAndPoll) {
  std::atomic<int> working = threads - 1;
  in_threads(threads, [&](int thread) {
    if (thread == 0) {
      EXPECT_EQ(receive_word(world, me, 1), 7U);
      return;
    }
    for (int round = 0; round < 20; ++round) {
      EXPECT_ERROR(timed_out, world.receive(previous, 2, {}, std::chrono::microseconds(50)));
      EXPECT_TRUE(world.receive_async(any_source, 2, {}).cancel());
      node.poll();
      EXPECT_EQ(node.counters().dropped_corrupt, 0U);
    }
    if (--working == 0) send_word(world, me, 1, 7);
  });
}

TEST_F(Threads, MakeUseAndDestroyGroupsOfTheirOwnAtOnce) {
  std::array<Group, threads> parents;
  for (Group& parent : parents) parent = world.duplicate();
  in_threads(threads, [&](int thread) {
    for (int round = 0; round < 8; ++round) {
      Group group = parents[thread].split(0, thread % 2 == 0 ? me : -me);
      const Word word = scramble(thread, round);
      send_word(group, (group.rank() + 1) % ranks, 1, word);
      EXPECT_EQ(receive_word(group, any_source, any_tag), word);
      EXPECT_EQ(group.allreduce(word, Reduction::sum), word * ranks);
    }
  });
}

TEST_F(Threads, ThatShareACompletionQueueGetEachReportOnce) {
  constexpr Tag each = 100;
  std::vector<Word> words(threads * each);
  std::vector<std::atomic<int>> reports(words.size());
  CompletionQueue queue(node);
  in_threads(threads, [&](int thread) {
    for (Tag tag = thread * each; tag < (thread + 1) * each; ++tag) {
      queue.add(world.receive_async(previous, tag, std::span(&words[tag], 1)), tag);
      send_word(world, next, tag, ~tag);
    }
    for (Tag left = each; left > 0; --left) {
      Completed completed;
      ASSERT_EQ(queue.wait({&completed, 1}), 1U);
      EXPECT_EQ(words.at(completed.context), ~completed.context);
      ++reports[completed.context];
    }
  });
  for (const std::atomic<int>& count : reports) ASSERT_EQ(count, 1);
}

TEST_F(Threads, OneThatWaitsOnAQueueHearsOfARequestThatAnotherAdds) {
  CompletionQueue queue(node);
  in_threads(2, [&](int thread) {
    if (thread == 0) {
      Completed completed;
      EXPECT_EQ(queue.wait({&completed, 1}), 1U);
      EXPECT_EQ(completed.context, 9U);
    } else {
      EXPECT_ERROR(timed_out, world.probe(me, 1, briefly));
      queue.add(Request(), 9);
    }
  });
}

TEST_F(Threads, AnEventLoopHearsOfWhatAnotherThreadsCallsComplete) {
  std::array<Word, 50> words{};
  CompletionQueue queue(node);
  pollfd watched{queue.descriptor(), POLLIN, 0};
  in_threads(2, [&](int thread) {
    for (Tag tag = 0; tag < words.size(); ++tag) {
      if (thread == 0) {
        queue.add(world.receive_async(previous, tag, std::span(&words[tag], 1)), tag);
        world.send_synchronous(next, tag, std::span(&tag, 1));
        continue;
      }
      Completed completed;
      ASSERT_EQ(::poll(&watched, 1, -1), 1);
      ASSERT_EQ(queue.poll({&completed, 1}), 1U);
      EXPECT_EQ(words.at(completed.context), completed.context);
    }
  });
}

}  // namespace
}  // namespace oriel::test
