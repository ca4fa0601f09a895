// Sending, matching and probing tagged messages.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Messages : public Job {};

constexpr std::array<std::size_t, 3> one_frame_eager_and_rendezvous{100, eager_limit,
                                                                    rendezvous_size};

TEST_F(Messages, OfEverySizeReachPostedReceives) {
  const auto sizes = boundary_sizes();
  std::vector<Bytes> inboxes;
  std::vector<Request> receives;
  for (const std::size_t size : sizes) {
    scribble(inboxes.emplace_back(size + 1));
    receives.push_back(world.receive_async(previous, size, inboxes.back()));
  }
  world.barrier();
  for (const std::size_t size : sizes) {
    Bytes data = pattern(size, size + me);
    world.send(next, size, data);
    scribble(data);
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::span inbox(inboxes[i]);
    EXPECT_TRUE(describes(receives[i].wait(), previous, sizes[i], sizes[i]));
    EXPECT_TRUE(same(inbox.first(sizes[i]), pattern(sizes[i], sizes[i] + previous)));
    EXPECT_TRUE(is_scribbled(inbox.last(1)));
  }
}

TEST_F(Messages, AReplyInAJobGoesToTheSource) {
  world.send(next, 1, {});
  const Status request = world.receive(any_source, 1, {});
  EXPECT_EQ(request.client, 0U);
  world.reply(request, 2, {});
  EXPECT_TRUE(describes(world.receive(any_source, 2, {}), next, 2, 0));
  EXPECT_THROW(world.reply(Status{}, 2, {}), Error);
}

TEST_F(Messages, OfEverySizeWaitForLaterReceivesInAnyOrder) {
  auto sizes = boundary_sizes();
  std::vector<Bytes> data;
  std::vector<Request> sends;
  sends.reserve(sizes.size());
  for (const std::size_t size : sizes) {
    sends.push_back(world.send_async(next, size, data.emplace_back(pattern(size, size + me))));
  }
  world.probe(previous, sizes.back());
  std::ranges::reverse(sizes);
  for (const std::size_t size : sizes) {
    Bytes inbox(size);
    EXPECT_TRUE(describes(world.receive(previous, size, inbox), previous, size, size));
    EXPECT_TRUE(same(inbox, pattern(size, size + previous)));
  }
  wait_all(sends);
}

TEST_F(Messages, UpToTheEagerLimitLeaveWithoutAReceive) {
  Bytes data = pattern(eager_limit, me);
  world.send(next, 1, data);
  scribble(data);
  world.barrier();
  world.receive(previous, 1, data);
  EXPECT_TRUE(same(data, pattern(eager_limit, previous)));
}

TEST_F(Messages, SmallOnesNeverOvertakeLargeOnes) {
  constexpr Word count = 120;
  const auto size_of = [](Word i) { return one_frame_eager_and_rendezvous[scramble(1, i) % 3]; };
  std::vector<Bytes> data;
  std::vector<Request> sends;
  for (Word i = 0; i < count; ++i) {
    sends.push_back(world.send_async(next, 1, data.emplace_back(pattern(size_of(i), i))));
  }
  Bytes inbox(rendezvous_size);
  for (Word i = 0; i < count; ++i) {
    const Status status =
        world.receive(i % 2 == 0 ? previous : any_source, i % 4 < 2 ? 1 : any_tag, inbox);
    ASSERT_TRUE(same(std::span(inbox).first(status.bytes), data[i])) << "message " << i;
  }
  wait_all(sends);
}

TEST_F(Messages, TheEarliestMatchingReceiveWinsWhateverItsWildcards) {
  std::array kinds{0, 1, 2, 3};
  do {
    std::array<Word, 4> words{};
    std::array<Request, 4> receives;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      receives[i] = world.receive_async(kinds[i] % 2 == 0 ? previous : any_source,
                                        kinds[i] < 2 ? 1 : any_tag, std::span(&words[i], 1));
    }
    world.barrier();
    for (Word word = 1; word <= 4; ++word) send_word(world, next, 1, word);
    wait_all(receives);
    ASSERT_EQ(words, (std::array<Word, 4>{1, 2, 3, 4}));
  } while (std::next_permutation(kinds.begin(), kinds.end()));
}

TEST_F(Messages, WildcardsTakeTheEarliestThatIsStillWaiting) {
  for (Tag tag = 1; tag <= 4; ++tag) send_word(world, next, tag, tag);
  EXPECT_EQ(receive_word(world, any_source, 4), 4U);
  EXPECT_EQ(receive_word(world, previous, 2), 2U);
  EXPECT_EQ(receive_word(world, any_source, any_tag), 1U);
  EXPECT_EQ(receive_word(world, previous, any_tag), 3U);
}

TEST_F(Messages, AnySourceGetsEachSendersMessagesOnceAndInOrder) {
  constexpr Word each = 300;
  for (Word i = 0; i < each; ++i) send_word(world, 0, 1, i);
  if (me != 0) return;
  std::vector<Word> received(ranks);
  for (Word i = 0; i < each * ranks; ++i) {
    Word word = 0;
    const Status status = world.receive(any_source, 1, std::span(&word, 1));
    ASSERT_EQ(word, received.at(status.source)++);
  }
  EXPECT_EQ(received, std::vector<Word>(ranks, each));
}

// In a job that mixes wires, these arrive on both at once.
TEST_F(Messages, PostedAnySourceReceivesEachTakeOneMessageOfAnySize) {
  constexpr Tag each = 12;
  const auto payload = [](Rank source, Tag tag) {
    return pattern(tag % 3 == 0 ? rendezvous_size : tag, scramble(source, tag));
  };
  std::vector<Bytes> buffers(each * ranks, Bytes(rendezvous_size));
  std::vector<Request> receives;
  receives.reserve(buffers.size());
  for (Bytes& buffer : buffers)
    receives.push_back(world.receive_async(any_source, any_tag, buffer));
  for (Tag tag = 0; tag < each; ++tag) {
    const Bytes sent = payload(me, tag);
    for (Rank rank = 0; rank < ranks; ++rank) world.send(rank, tag, sent);
  }
  std::vector<Tag> received(ranks);
  for (std::size_t i = 0; i < receives.size(); ++i) {
    const Status status = receives[i].wait();
    ASSERT_EQ(status.tag, received.at(status.source)++);
    ASSERT_TRUE(
        same(std::span(buffers[i]).first(status.bytes), payload(status.source, status.tag)));
  }
  EXPECT_EQ(received, std::vector<Tag>(ranks, each));
}

TEST_F(Messages, ANamedSourcePassesOverOtherSenders) {
  for (Rank rank = 0; rank < ranks; ++rank) send_word(world, rank, 1, me);
  for (Rank rank = 0; rank < ranks; ++rank) world.probe(rank, 1);
  for (Rank rank = ranks - 1; rank >= 0; --rank) {
    EXPECT_EQ(receive_word(world, rank, 1), static_cast<Word>(rank));
  }
}

TEST_F(Messages, AllSixtyFourBitsOfATagCount) {
  std::vector<Tag> tags{0, any_tag - 1};
  for (int bit = 0; bit < 64; ++bit) tags.push_back(Tag{1} << bit);
  for (const Tag tag : tags) send_word(world, next, tag, tag);
  std::ranges::reverse(tags);
  for (const Tag tag : tags) EXPECT_EQ(receive_word(world, previous, tag), tag);
}

TEST_F(Messages, ASynchronousSendCompletesOnlyOnceMatched) {
  for (const std::size_t size : {std::size_t{0}, std::size_t{100}, rendezvous_size}) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_synchronous_async(next, 1, data);
    world.probe(previous, 1);
    world.barrier();
    EXPECT_FALSE(send.test(briefly));
    world.barrier();
    Bytes inbox(size);
    world.receive(previous, 1, inbox);
    send.wait();
    EXPECT_TRUE(same(inbox, data));
  }
}

TEST_F(Messages, ABlockingSynchronousSendMeetsAPostedReceive) {
  for (const std::size_t size : one_frame_eager_and_rendezvous) {
    Bytes inbox(size);
    Request receive = world.receive_async(previous, 1, inbox);
    Bytes data = pattern(size, me);
    world.send_synchronous(next, 1, data);
    scribble(data);
    EXPECT_TRUE(describes(receive.wait(), previous, 1, size));
    EXPECT_TRUE(same(inbox, pattern(size, previous)));
  }
}

TEST_F(Messages, TruncationFillsTheBufferAndSparesWhatFollows) {
  for (const std::size_t size : one_frame_eager_and_rendezvous) {
    for (const std::size_t room : {std::size_t{0}, size / 2, size - 1}) {
      for (const bool posted : {true, false}) {
        SCOPED_TRACE(::testing::Message() << size << " into " << room << ", posted " << posted);
        const Bytes data = pattern(size, room);
        Bytes memory(size);
        scribble(memory);
        const auto buffer = std::span(memory).first(room);
        Request receive = posted ? world.receive_async(previous, 1, buffer) : Request();
        world.barrier();
        Request send = world.send_async(next, 1, data);
        send_word(world, next, 1, 7);
        if (posted) {
          EXPECT_ERROR_NAMING(truncated, std::to_string(size), receive.wait());
          EXPECT_FALSE(receive.active());
        } else {
          world.probe(previous, 1);
          EXPECT_ERROR(truncated, world.receive(previous, 1, buffer));
        }
        EXPECT_EQ(receive_word(world, previous, 1), 7U);
        send.wait();
        EXPECT_TRUE(same(buffer, std::span(data).first(room)));
        EXPECT_TRUE(is_scribbled(std::span(memory).subspan(room)));
      }
    }
  }
}

TEST_F(Messages, AProbeDescribesAMessageAndLeavesItInPlace) {
  for (const std::size_t size : one_frame_eager_and_rendezvous) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 5, data);
    Status status;
    EXPECT_EQ(retry([&] { return world.try_probe(any_source, 5, status); }), no_error);
    EXPECT_TRUE(describes(status, previous, 5, size));
    EXPECT_TRUE(describes(world.probe(any_source, any_tag), previous, 5, size));
    EXPECT_EQ(world.try_probe(previous, 6, status), Errc::would_block);
    Bytes inbox(size);
    world.receive(previous, 5, inbox);
    EXPECT_TRUE(same(inbox, data));
    send.wait();
  }
}

TEST_F(Messages, AMatchedProbeHidesItsMessageFromReceives) {
  for (const std::size_t size : one_frame_eager_and_rendezvous) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 1, data);
    send_word(world, next, 1, 7);
    Message message = world.matched_probe(any_source, any_tag);
    EXPECT_TRUE(describes(message.status(), previous, 1, size));
    EXPECT_EQ(receive_word(world, previous, 1), 7U);
    Bytes inbox(size);
    EXPECT_TRUE(describes(message.receive(inbox), previous, 1, size));
    EXPECT_TRUE(same(inbox, data));
    EXPECT_ERROR(invalid_argument, message.receive(inbox));
    send.wait();
  }
}

TEST_F(Messages, AMatchedMessagesBytesStayValidWhileOtherTrafficFlows) {
  for (const std::size_t size : {std::size_t{0}, std::size_t{100}, eager_limit, rendezvous_size}) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 1, data);
    Message message;
    EXPECT_EQ(retry([&] { return world.try_matched_probe(previous, 1, message); }), no_error);
    const auto bytes = message.bytes();
    // More than a small pool holds, so that a frame released too soon is used again.
    const Bytes traffic = pattern(400 * kibibyte, 2);
    Bytes inbox(traffic.size());
    Request receive = world.receive_async(previous, 2, inbox);
    world.send(next, 2, traffic);
    receive.wait();
    EXPECT_TRUE(std::ranges::equal(bytes, std::as_bytes(std::span(data)))) << size << " bytes";
    inbox.resize(size);
    message.receive_async(inbox).wait();
    EXPECT_TRUE(same(inbox, data));
    send.wait();
  }
}

TEST_F(Messages, ReceivingAMatchedMessageCanTruncate) {
  send_word(world, next, 1, 7);
  Bytes inbox(3);
  EXPECT_ERROR(truncated, world.matched_probe(previous, 1).receive(inbox));
}

TEST_F(Messages, DestroyingAMatchedMessageDiscardsItAndFreesItsSender) {
  for (const std::size_t size : one_frame_eager_and_rendezvous) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 1, data);
    send_word(world, next, 1, 7);
    (void)world.matched_probe(previous, 1);
    EXPECT_EQ(receive_word(world, previous, 1), 7U);
    send.wait();
  }
}

TEST_F(Messages, AnEmptyOrMovedFromMessageCannotBeRead) {
  Message message;
  EXPECT_EQ(world.try_matched_probe(any_source, 2, message), Errc::would_block);
  EXPECT_ERROR(invalid_argument, message.bytes());
  EXPECT_ERROR(invalid_argument, message.receive_async({}));
  send_word(world, next, 1, 7);
  message = world.matched_probe(previous, 1);
  Message taken(std::move(message));
  EXPECT_ERROR(invalid_argument, message.bytes());  // NOLINT(bugprone-use-after-move)
  EXPECT_TRUE(describes(taken.status(), previous, 1, sizeof(Word)));
  EXPECT_EQ(taken.bytes().size(), sizeof(Word));
}

TEST_F(Messages, TrySendTakesUpToTheEagerLimit) {
  Bytes data = pattern(eager_limit + 1, 1);
  EXPECT_EQ(world.try_send(next, 1, data), Errc::too_large);
  data.pop_back();
  EXPECT_EQ(retry([&] { return world.try_send(next, 1, data); }), no_error);
  scribble(data);
  EXPECT_TRUE(describes(world.receive(previous, 1, data), previous, 1, eager_limit));
  EXPECT_TRUE(same(data, pattern(eager_limit, 1)));
}

TEST_F(Messages, AWrongRankIsRefusedByEveryCall) {
  Status status;
  Message message;
  for (const Rank wrong : {ranks, 4711, -2}) {
    EXPECT_ERROR_NAMING(invalid_rank, std::to_string(wrong), world.send(wrong, 1, {}));
    EXPECT_ERROR(invalid_rank, world.send_async(wrong, 1, {}));
    EXPECT_ERROR(invalid_rank, world.send_synchronous(wrong, 1, {}));
    EXPECT_ERROR(invalid_rank, world.send_synchronous_async(wrong, 1, {}));
    EXPECT_ERROR_NAMING(invalid_rank, std::to_string(wrong), world.receive(wrong, 1, {}));
    EXPECT_ERROR(invalid_rank, world.receive_async(wrong, 1, {}));
    EXPECT_ERROR(invalid_rank, world.probe(wrong, 1));
    EXPECT_ERROR(invalid_rank, world.matched_probe(wrong, 1));
    EXPECT_EQ(world.try_send(wrong, 1, {}), Errc::invalid_rank);
    EXPECT_EQ(world.try_probe(wrong, 1, status), Errc::invalid_rank);
    EXPECT_EQ(world.try_matched_probe(wrong, 1, message), Errc::invalid_rank);
  }
  send_word(world, next, 1, 7);
  EXPECT_EQ(receive_word(world, previous, any_tag), 7U);
}

TEST_F(Messages, WildcardsCannotBeSent) {
  EXPECT_ERROR(invalid_rank, world.send(any_source, 1, {}));
  EXPECT_ERROR_NAMING(invalid_argument, "tag", world.send(next, any_tag, {}));
  EXPECT_EQ(world.try_send(next, any_tag, {}), Errc::invalid_argument);
}

TEST_F(Messages, NewPagesAtAnOldAddressSendTheirOwnBytes) {
  Mapping pages(256 * kibibyte);
  Bytes inbox(pages.bytes().size());
  for (Word round = 0; round < 8; ++round) {
    Request receive = world.receive_async(previous, 1, inbox);
    fill(pages.bytes(), round);
    world.send(next, 1, pages.bytes());
    pages.remap();
    receive.wait();
    ASSERT_TRUE(same(inbox, pattern(inbox.size(), round)));
  }
}

TEST_F(Messages, UnderWaySurviveAForkWhoseChildOverwritesTheirBuffers) {
  Bytes sent = pattern(zero_copy_size, me);
  Bytes received(zero_copy_size);
  Request send = world.send_async(next, 1, sent);
  Request receive = world.receive_async(previous, 1, received);
  const pid_t child = ::fork();
  if (child == 0) {
    scribble(sent);
    scribble(received);
    ::_exit(7);
  }
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 7);
  receive.wait();
  send.wait();
  EXPECT_TRUE(same(received, pattern(zero_copy_size, previous)));
}

TEST_F(Messages, ALargeSendCompletesAmidAFloodOfShortOnes) {
  constexpr Word count = 1000;
  const Bytes filler = pattern(900, 1);
  const Bytes data = pattern(mebibyte, 2);
  std::vector<Request> sends;
  for (Word i = 0; i < count; ++i) {
    sends.push_back(world.send_async(next, 1, filler));
    if (i == count / 2) sends.push_back(world.send_async(next, 2, data));
  }
  Bytes inbox(data.size());
  world.receive(previous, 2, inbox);
  EXPECT_TRUE(same(inbox, data));
  for (Word i = 0; i < count; ++i) {
    ASSERT_TRUE(same(std::span(inbox).first(world.receive(previous, 1, inbox).bytes), filler));
  }
  wait_all(sends);
}

TEST_F(Messages, ThreadsOnOneGroupEachGetTheirOwn) {
  in_threads(4, [&](int thread) {
    for (Word round = 0; round < 30; ++round) {
      const Bytes data = pattern(one_frame_eager_and_rendezvous[round % 3], 100 * thread + round);
      Request send = world.send_async(next, thread, data);
      Bytes inbox(data.size());
      world.receive(previous, thread, inbox);
      send.wait();
      EXPECT_TRUE(same(inbox, data));
    }
  });
}

TEST_F(Messages, ShowInTheCountersWhileTheyWait) {
  const Counters before = node.counters();
  world.barrier();
  const Bytes data = pattern(500, 1);
  world.send(next, 1, data);
  world.probe(previous, 1);
  EXPECT_GE(node.counters().unexpected_bytes, data.size());
  Bytes inbox(data.size());
  world.receive(previous, 1, inbox);
  if (ranks == 1) {
    // With peers, their next barrier may be waiting here already.
    EXPECT_EQ(node.counters().unexpected_bytes, before.unexpected_bytes);
  } else {
    EXPECT_GT(node.counters().frames_sent, before.frames_sent);
    EXPECT_GT(node.counters().frames_received, before.frames_received);
  }
}

}  // namespace
}  // namespace oriel::test
