// Messages, their layouts, requests and the completion queue.
#include <poll.h>

#include <array>

#include "job.hpp"

namespace oriel::test {
namespace {

using Messages = CJob;

TEST_F(Messages, ArriveWithTheirSourceTagAndSize) {
  EXPECT_OK(oriel_send(group, next, 7, from(Words{1, Word(me)}), forever));
  oriel_status status{};
  EXPECT_OK(oriel_probe(group, ORIEL_ANY_SOURCE, ORIEL_ANY_TAG, &status, forever));
  EXPECT_TRUE(describes(status, previous, 7, 16));
  Words words(3);
  status = {};
  EXPECT_OK(oriel_receive(group, ORIEL_ANY_SOURCE, ORIEL_ANY_TAG, into(words), &status, forever));
  EXPECT_TRUE(describes(status, previous, 7, 16));
  EXPECT_EQ(words, (Words{1, Word(previous), 0}));
}

TEST_F(Messages, AnEmptyOneNeedsNoBuffer) {
  oriel_status status{};
  EXPECT_OK(oriel_send(group, next, 1, oriel_from(nullptr, 0), forever));
  EXPECT_OK(oriel_receive(group, previous, 1, oriel_into(nullptr, 0), &status, forever));
  EXPECT_TRUE(describes(status, previous, 1, 0));
}

TEST_F(Messages, ALongOneFillsTheBufferAndIsTruncated) {
  EXPECT_OK(oriel_send(group, next, 1, from(Words{5, 6}), forever));
  Word word = 0;
  oriel_status status{};
  EXPECT_CODE(ORIEL_TRUNCATED, oriel_receive(group, previous, 1, into(word), &status, forever));
  EXPECT_TRUE(describes(status, previous, 1, 16));
  EXPECT_EQ(word, 5U);
}

TEST_F(Messages, ASynchronousSendEndsOnlyOnceReceived) {
  const Word sent = 3;
  Word word = 0;
  oriel_request request;
  EXPECT_OK(oriel_send_synchronous_async(group, next, 1, from(sent), &request));
  EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test(&request, nullptr, a_moment));
  barrier();
  EXPECT_OK(oriel_receive(group, previous, 1, into(word), nullptr, forever));
  EXPECT_OK(oriel_wait(&request, nullptr, forever));
  EXPECT_EQ(word, 3U);

  EXPECT_OK(oriel_receive_async(group, previous, 2, into(word), &request));
  EXPECT_OK(oriel_send_synchronous(group, next, 2, from(Word{4}), forever));
  EXPECT_OK(oriel_test(&request, nullptr, forever));
  EXPECT_EQ(word, 4U);
}

TEST_F(Messages, AMatchedOneIsReceivedOrDiscardedThroughItsHandle) {
  EXPECT_OK(oriel_send(group, next, 1, from(Word{8}), forever));
  EXPECT_OK(oriel_send(group, next, 2, from(Word{9}), forever));
  oriel_message* message = nullptr;
  oriel_status status{};
  EXPECT_OK(oriel_matched_probe(group, previous, ORIEL_ANY_TAG, &message, &status, forever));
  EXPECT_TRUE(describes(status, previous, 1, 8));
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_probe(group, previous, 1, nullptr, 0));

  Word word = 0;
  oriel_request request;
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_message_receive_async(message, oriel_into(nullptr, 8), &request));
  EXPECT_OK(oriel_message_receive_async(message, into(word), &request));
  EXPECT_OK(oriel_wait(&request, nullptr, forever));
  EXPECT_EQ(word, 8U);

  EXPECT_OK(oriel_matched_probe(group, previous, 2, &message, nullptr, forever));
  oriel_message_free(message);
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_matched_probe(group, previous, 2, &message, nullptr, 0));
  EXPECT_EQ(message, nullptr);
}

TEST_F(Messages, EachSideHasItsOwnLayoutWhichItMayFreeAtOnce) {
  const Words sent{1, 0, 2, 0, 3};
  Words words(7, 9);
  std::array<oriel_request, 2> requests;
  EXPECT_OK(oriel_receive_async(group, previous, 1, into(words, every(3, 3).get()), &requests[0]));
  EXPECT_OK(oriel_send_async(group, next, 1, from(sent, every(2, 3).get()), &requests[1]));
  EXPECT_OK(oriel_wait_all(requests.data(), 2, nullptr, forever));
  EXPECT_EQ(words, (Words{1, 9, 9, 2, 9, 9, 3}));
}

TEST_F(Messages, AnIndexedLayoutKeepsItsOrderWhenRepeated) {
  const std::array<oriel_block, 2> blocks{{{3, 1}, {0, 2}}};
  oriel_layout* inner = nullptr;
  oriel_layout* outer = nullptr;
  EXPECT_OK(oriel_layout_indexed(blocks.data(), blocks.size(), &inner));
  EXPECT_OK(oriel_layout_repeated(inner, 2, 5, &outer));
  oriel_layout_free(inner);
  EXPECT_EQ(oriel_layout_size(outer), 6U);
  EXPECT_EQ(oriel_layout_extent(outer), 9U);

  const char* const text = "abcdefghi";
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_send(group, next, 1, {text, 8, outer}, forever));
  EXPECT_OK(oriel_send(group, next, 1, {text, 9, outer}, forever));
  oriel_layout_free(outer);
  std::array<char, 7> received{};
  EXPECT_OK(oriel_receive(group, previous, 1, into(received), nullptr, forever));
  EXPECT_STREQ(received.data(), "dabifg");

  EXPECT_CODE(ORIEL_TOO_LARGE, oriel_layout_strided(SIZE_MAX, 1, 2, &outer));
  EXPECT_EQ(outer, nullptr);
}

class Requests : public CJob {
 protected:
  /// Receives the message with tag `i` in `words[i]`.
  void start(std::size_t i) {
    EXPECT_OK(oriel_receive_async(group, previous, i, into(words[i]), &requests.at(i)));
  }
  void send(Tag tag) { EXPECT_OK(oriel_send(group, next, tag, from(tag + 10), forever)); }

  Words words = Words(3);
  std::array<oriel_request, 3> requests{};
  oriel_status status{};
};

TEST_F(Requests, OneMayBeMovedByCopyingAndIsEmptyOnceReported) {
  const Bytes sent = pattern(rendezvous_size, me);
  Bytes received(rendezvous_size);
  EXPECT_FALSE(oriel_request_active(&requests[0]));
  EXPECT_OK(oriel_send_async(group, next, 1, from(sent), &requests[0]));
  EXPECT_OK(oriel_receive_async(group, previous, 1, into(received), &requests[1]));
  oriel_request moved = std::exchange(requests[1], {});
  EXPECT_TRUE(oriel_request_active(&moved));
  EXPECT_OK(oriel_wait(&moved, &status, forever));
  EXPECT_FALSE(oriel_request_active(&moved));
  EXPECT_TRUE(describes(status, previous, 1, rendezvous_size));
  EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
  EXPECT_OK(oriel_wait(&requests[0], nullptr, forever));
}

TEST_F(Requests, ATestLetsOneGoOnWhereAWaitGivesItUp) {
  start(0);
  EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test(&requests[0], &status, 0));
  EXPECT_TRUE(oriel_request_active(&requests[0]));
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_wait(&requests[0], &status, a_moment));
  EXPECT_FALSE(oriel_request_active(&requests[0]));
  EXPECT_TRUE(describes(status, 0, 0, 0));
}

TEST_F(Requests, OneThatWasCancelledOrFreedTakesNoMessage) {
  start(0);
  EXPECT_TRUE(oriel_request_cancel(&requests[0]));
  EXPECT_FALSE(oriel_request_cancel(&requests[0]));
  start(0);
  oriel_request_free(&requests[0]);
  EXPECT_FALSE(oriel_request_active(&requests[0]));
  barrier();
  send(0);
  EXPECT_OK(oriel_receive(group, previous, 0, into(words[1]), nullptr, forever));
  EXPECT_EQ(words, (Words{0, 10, 0}));
}

TEST_F(Requests, AFailedStartLeavesAnEmptyOne) {
  scribble({reinterpret_cast<std::uint8_t*>(&requests), sizeof requests});
  EXPECT_CODE(ORIEL_INVALID_RANK, oriel_send_async(group, ranks, 1, from(words), &requests[0]));
  EXPECT_CODE(ORIEL_INVALID_RANK, oriel_receive_async(group, -5, 1, into(words), &requests[1]));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_send_async(group, next, ORIEL_ANY_TAG, from(words), &requests[2]));
  for (const oriel_request& request : requests) EXPECT_FALSE(oriel_request_active(&request));
}

TEST_F(Requests, AnyReportsTheOneThatIsComplete) {
  std::size_t index = 9;
  start(1);
  start(2);
  EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test_any(requests.data(), 3, &index, &status, 0));
  barrier();
  send(2);
  EXPECT_OK(oriel_wait_any(requests.data(), 3, &index, &status, forever));
  EXPECT_EQ(index, 2U);
  EXPECT_TRUE(describes(status, previous, 2, 8));
  barrier();
  send(1);
  EXPECT_OK(oriel_test_any(requests.data(), 3, &index, nullptr, forever));
  EXPECT_EQ(index, 1U);
  EXPECT_EQ(words, (Words{0, 11, 12}));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_wait_any(requests.data(), 3, &index, nullptr, forever));
}

TEST_F(Requests, AnyNamesTheOneThatFailed) {
  std::size_t index = 9;
  start(2);
  EXPECT_OK(oriel_send(group, next, 2, from(Words{5, 6}), forever));
  EXPECT_CODE(ORIEL_TRUNCATED, oriel_wait_any(requests.data(), 3, &index, &status, forever));
  EXPECT_EQ(index, 2U);
  EXPECT_TRUE(describes(status, previous, 2, 16));
}

TEST_F(Requests, ATimeoutThatHasRunOutLooksOnce) {
  start(0);
  EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test(&requests[0], nullptr, -1));
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_wait(&requests[0], nullptr, INT64_MIN));
}

TEST_F(Requests, AllReportsEveryOneOrNone) {
  std::array<oriel_status, 2> statuses{};
  start(0);
  start(1);
  send(1);
  EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test_all(requests.data(), 2, statuses.data(), a_moment));
  EXPECT_TRUE(oriel_request_active(&requests[1]));
  barrier();
  send(0);
  EXPECT_OK(oriel_test_all(requests.data(), 2, statuses.data(), forever));
  EXPECT_TRUE(describes(statuses[0], previous, 0, 8));
  EXPECT_TRUE(describes(statuses[1], previous, 1, 8));
  EXPECT_EQ(words, (Words{10, 11, 0}));
}

class Queue : public Requests {
 protected:
  void SetUp() override { EXPECT_OK(oriel_queue_create(node, &queue)); }
  void TearDown() override {
    oriel_queue_free(queue);
    Requests::TearDown();
  }
  void enqueue(std::size_t i) {
    start(i);
    EXPECT_OK(oriel_queue_add(queue, &requests.at(i), 100 + i));
    EXPECT_FALSE(oriel_request_active(&requests.at(i)));
  }

  oriel_queue* queue = nullptr;
  oriel_completed completed{};
  std::size_t count = 9;
};

TEST_F(Queue, ReportsEachContextWithItsStatusAndError) {
  enqueue(0);
  enqueue(1);
  EXPECT_OK(oriel_queue_wait(queue, &completed, 1, &count, 0));
  EXPECT_EQ(count, 0U);
  barrier();
  send(1);
  EXPECT_OK(oriel_send(group, next, 0, from(Words{1, 2}), forever));
  EXPECT_OK(oriel_queue_wait(queue, &completed, 1, &count, forever));
  EXPECT_EQ(count, 1U);
  EXPECT_EQ(completed.context, 101U);
  EXPECT_EQ(completed.error, ORIEL_OK);
  EXPECT_TRUE(describes(completed.status, previous, 1, 8));
  EXPECT_OK(oriel_queue_wait(queue, &completed, 1, &count, forever));
  EXPECT_EQ(completed.context, 100U);
  EXPECT_EQ(completed.error, ORIEL_TRUNCATED);
  EXPECT_TRUE(describes(completed.status, previous, 0, 16));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_queue_wait(queue, &completed, 0, &count, forever));
}

TEST_F(Queue, ReportsAllThatWaitIfThereIsRoom) {
  constexpr std::size_t waiting = 150;
  for (std::size_t context = 0; context < waiting; ++context) {
    EXPECT_OK(oriel_queue_add(queue, requests.data(), context));  // empty, and so complete
  }
  std::vector<oriel_completed> reports(waiting + 1);
  EXPECT_OK(oriel_queue_wait(queue, reports.data(), 100, &count, forever));
  EXPECT_EQ(count, 100U);
  EXPECT_OK(oriel_queue_wait(queue, &reports[100], 51, &count, forever));
  EXPECT_EQ(count, 50U);
  for (std::size_t i = 0; i < waiting; ++i) EXPECT_EQ(reports[i].context, i);
}

TEST_F(Queue, CancelsByContext) {
  enqueue(0);
  EXPECT_FALSE(oriel_queue_cancel(queue, 101));
  EXPECT_TRUE(oriel_queue_cancel(queue, 100));
  EXPECT_OK(oriel_queue_wait(queue, &completed, 1, &count, a_moment));
  EXPECT_EQ(count, 0U);
}

TEST_F(Queue, ItsDescriptorIsReadableWhileACompletionWaits) {
  pollfd watched{.fd = -1, .events = POLLIN, .revents = 0};
  EXPECT_OK(oriel_queue_descriptor(queue, &watched.fd));
  enqueue(0);
  EXPECT_EQ(poll(&watched, 1, 0), 0);
  barrier();
  send(0);
  EXPECT_EQ(poll(&watched, 1, -1), 1);
  EXPECT_OK(oriel_queue_wait(queue, &completed, 1, &count, 0));
  EXPECT_EQ(count, 1U);
  EXPECT_EQ(words[0], 10U);
  EXPECT_EQ(poll(&watched, 1, 0), 0);
}

}  // namespace
}  // namespace oriel::test
