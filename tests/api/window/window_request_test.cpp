// Window operations that complete one by one, and puts that notify their target.
#include <algorithm>
#include <array>
#include <optional>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class WindowRequests : public WindowJob {};
FOR_EVERY_FLAVOUR(WindowRequests);
class DeferredRequests : public WindowJob {};
FOR_FLAVOURS(DeferredRequests, Flavour::allocate, Flavour::create, Flavour::dynamic);
class Notifications : public WindowJob {};
FOR_EVERY_FLAVOUR(Notifications);

constexpr std::array request_sizes{std::size_t{1}, std::size_t{3001}, rendezvous_size,
                                   zero_copy_size};

TEST_P(WindowRequests, FreeAWritesBufferAndFillAReadsWithoutAFlush) {
  auto window = make_window<std::uint8_t>(request_sizes.back());
  auto epoch = window.lock(next, Lock::exclusive);
  for (const std::size_t size : request_sizes) {
    SCOPED_TRACE(size);
    Bytes expected = pattern(size, size);
    Bytes data = expected;
    epoch.put_request(0, data).wait();
    scribble(data);
    epoch.flush();
    epoch.get_request(0, data).wait();
    EXPECT_TRUE(same(data, expected));

    Bytes ones(size, 1);
    epoch.accumulate_request(0, ones, Reduction::sum).wait();
    for (auto& byte : expected) ++byte;
    epoch.get_accumulate_request(0, ones, data, Reduction::replace).wait();
    scribble(ones);
    EXPECT_TRUE(same(data, expected));
    epoch.get_accumulate_request(0, {}, data, Reduction::no_op).wait();
    EXPECT_TRUE(same(data, Bytes(size, 1)));
  }
}

TEST_P(WindowRequests, MixWithMessagesInWaitsAndQueuesAndOutliveTheirEpoch) {
  auto window = make_window<std::uint8_t>(rendezvous_size);
  fill(window.local(), me);
  world.barrier();
  std::array<Bytes, 3> results;
  results.fill(Bytes(rendezvous_size));
  auto epoch = window.lock(next, Lock::shared);
  std::array requests{world.receive_async(previous, 1, {}), epoch.get_request(0, results[0])};
  EXPECT_EQ(wait_any(requests).index, 1U);

  CompletionQueue queue(node);
  queue.add(epoch.get_request(0, results[1]), 42);
  std::array<Completed, 2> completed;
  ASSERT_EQ(queue.wait(completed), 1U);
  EXPECT_EQ(completed[0].context, 42U);
  EXPECT_EQ(completed[0].error, no_error);

  requests[1] = epoch.get_request(0, results[2]);
  EXPECT_FALSE(requests[1].cancel());
  epoch.unlock();
  window.free();
  EXPECT_TRUE(requests[1].test());
  world.send(next, 1, {});
  wait_all(requests);
  for (const Bytes& result : results) EXPECT_TRUE(same(result, pattern(rendezvous_size, next)));
}

TEST_P(DeferredRequests, GivenUpLetAWriteLandWholeAndDropARead) {
  REQUIRE_RANKS(2);
  auto window = make_window<std::uint8_t>(2 * rendezvous_size);
  std::optional<Epoch<std::uint8_t>> held;
  in_threads(1, [&](int) { held.emplace(window.lock(me, Lock::exclusive)); });
  world.barrier();
  Bytes data = pattern(rendezvous_size, 1);
  Bytes unread(8);
  auto epoch = window.lock(next, Lock::exclusive);
  Request read = epoch.get_request(data.size(), unread);
  EXPECT_FALSE(read.test(briefly));
  EXPECT_ERROR(timed_out, read.wait(briefly));
  (void)epoch.put_request(0, data);
  scribble(data);
  scribble(unread);
  world.barrier();
  held.reset();
  epoch.unlock();
  world.barrier();
  EXPECT_TRUE(same(window.local().first(data.size()), pattern(data.size(), 1)));
  EXPECT_TRUE(is_scribbled(unread));
}

TEST_P(Notifications, ComeOnlyOnceTheValuesAreInMemory) {
  auto window = make_window<std::uint8_t>(request_sizes.back());
  auto all = window.lock_all();
  for (const std::size_t size : request_sizes) {
    Bytes data = pattern(size, size + me);
    all[next].put_notify(0, data, size);
    scribble(data);
    EXPECT_TRUE(describes(window.wait_notification(previous, any_tag), previous, size, 0));
    EXPECT_TRUE(same(window.local().first(size), pattern(size, size + previous)));
    world.barrier();
  }
}

TEST_P(Notifications, MatchBySourceAndTagAndStayWithTheirWindow) {
  auto window = make_window(2);
  auto other = make_window(1);
  Request second = window.notification_request(any_source, 2);
  const Word seven = 7;
  auto epoch = window.lock(next, Lock::shared);
  epoch.put_notify(0, {&seven, 1}, 1);
  epoch.put_notify(1, {&seven, 1}, 2);
  epoch.put_notify(0, {}, 3);
  EXPECT_ERROR(invalid_argument, epoch.put_notify(0, {}, any_tag));
  EXPECT_TRUE(describes(second.wait(), previous, 2, 0));
  EXPECT_EQ(window.local()[1], seven);
  EXPECT_ERROR(timed_out, other.wait_notification(any_source, any_tag, briefly));
  EXPECT_EQ(window.wait_notification(any_source, 3).source, previous);
  EXPECT_EQ(window.wait_notification(previous, any_tag).tag, 1U);
}

TEST_P(DeferredRequests, ANotificationWaitsWithItsPutForTheLock) {
  REQUIRE_RANKS(2);
  auto window = make_window(1);
  const Word seven = 7;
  if (me == 0) {
    auto held = window.lock(me, Lock::exclusive);
    notify(world, 1);
    wait_for(world, 1);
    EXPECT_ERROR(timed_out, window.wait_notification(1, 1, briefly));
    held.unlock();
    window.wait_notification(1, 1);
    EXPECT_EQ(window.local()[0], seven);
  } else if (me == 1) {
    wait_for(world, 0);
    auto epoch = window.lock(0, Lock::shared);
    notify(world, 0);
    epoch.put_notify(0, {&seven, 1}, 1);
  }
}

}  // namespace
}  // namespace oriel::test
