// The order in which locks are granted, what may pass what, and what a target refuses.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using rma::LockKind;
using rma::LockQueue;
using rma::LockRequest;
using rma::RequestRecord;
using transport::Le32;
using transport::Le64;

TEST(LockQueue, GrantsInOrderOfArrivalSoReadersCannotStarveAWriter) {
  LockQueue queue;
  LockRequest first;
  LockRequest second;
  LockRequest writer{LockKind::exclusive, {}};
  LockRequest third;
  LockRequest fourth;
  EXPECT_TRUE(queue.acquire(first));
  EXPECT_TRUE(queue.acquire(second));
  for (LockRequest* request : {&writer, &third, &fourth}) EXPECT_FALSE(queue.acquire(*request));
  queue.leave(first);
  EXPECT_EQ(queue.grant_next(), nullptr);
  queue.leave(second);
  EXPECT_EQ(queue.grant_next(), &writer);
  EXPECT_EQ(queue.grant_next(), nullptr);
  queue.leave(writer);
  EXPECT_EQ(queue.grant_next(), &third);
  EXPECT_EQ(queue.grant_next(), &fourth);
}

TEST(LockQueue, AnOvertakerPassesWaitingWritersButNotAHoldingOne) {
  LockQueue queue;
  LockRequest reader;
  LockRequest writer{LockKind::exclusive, {}};
  LockRequest next_writer{LockKind::exclusive, {}};
  LockRequest overtaker{LockKind::overtaking, {}};
  EXPECT_TRUE(queue.acquire(reader));
  EXPECT_FALSE(queue.acquire(writer));
  EXPECT_FALSE(queue.acquire(next_writer));
  EXPECT_TRUE(queue.acquire(overtaker));
  queue.leave(reader);
  queue.leave(overtaker);
  EXPECT_EQ(queue.grant_next(), &writer);
  EXPECT_FALSE(queue.acquire(overtaker));
  queue.leave(writer);
  EXPECT_EQ(queue.grant_next(), &overtaker);
  EXPECT_EQ(queue.grant_next(), nullptr);
}

TEST(OriginEpoch, AQueuedLockBlocksNoOtherChannel) {
  const Data data = pattern(500'000);
  Network network({.window_bytes = data.size()});
  rma::OriginEpoch& holder = network.lock(0, 1, LockKind::exclusive);
  ASSERT_EQ(network.flush(holder), success);
  rma::OriginEpoch& waiter = network.lock(0, 1, LockKind::exclusive);
  ASSERT_EQ(waiter.start(put(data), 0), success);
  network.run_for(1ms);
  EXPECT_EQ(waiter.granted(), Errc::would_block);

  Data read = pattern(data.size(), 1);
  ASSERT_EQ(holder.start(get(read), 0), success);
  ASSERT_EQ(network.flush(holder), success);
  EXPECT_EQ(read, Data(data.size()));
  network[0].messages().send(1, 1, data, false);
  ASSERT_EQ(network.wait(network[1].messages().receive(0, 1, read)), success);
  EXPECT_EQ(read, data);

  ASSERT_EQ(network.unlock(holder), success);
  ASSERT_EQ(network.unlock(waiter), success);
  EXPECT_EQ(network[1].window, data);
}

TEST(OriginEpoch, ASmallPutPassesABulkTransfer) {
  const Data bulk = pattern(2'000'000);
  const Data small = pattern(8, 1);
  Network network({.window_bytes = bulk.size() + 8});
  rma::OriginEpoch& streaming = network.lock(0, 1);
  rma::OriginEpoch& other = network.lock(0, 1);
  ASSERT_EQ(network.flush(other), success);
  ASSERT_EQ(streaming.start(put(bulk), 0), success);
  for (rma::OriginEpoch* access : {&streaming, &other}) {
    network.run_for(20us);
    std::fill_n(network[1].window.rbegin(), 8, std::byte{});
    ASSERT_EQ(network.start(*access, put(small), bulk.size()), success);
    ASSERT_TRUE(network.run_until(
        [&] { return word_at(network[1].window, bulk.size()) == word_at(small, 0); }));
    EXPECT_EQ(word_at(network[1].window, 0), word_at(bulk, 0));
    EXPECT_EQ(word_at(network[1].window, bulk.size() / 2), 0U);
  }
  ASSERT_EQ(network.flush(streaming), success);
  EXPECT_TRUE(std::equal(bulk.begin(), bulk.end(), network[1].window.begin()));
}

TEST(OriginEpoch, NothingPassesAWriteThatATimeoutLeftToGoOnFromACopy) {
  const Data bulk = pattern(500'000);
  Network network({.window_bytes = bulk.size()});
  rma::OriginEpoch& access = network.lock(0, 1);
  ASSERT_EQ(access.start(put(bulk), 0), success);
  access.return_buffers();
  Data last(8);
  ASSERT_EQ(network.start(access, get(last), bulk.size() - 8), success);
  ASSERT_EQ(network.flush(access), success);
  EXPECT_EQ(word_at(last, 0), word_at(bulk, bulk.size() - 8));
}

TEST(OriginEpoch, ASmallAtomicPassesALargeOneOnlyWithoutOrdering) {
  const Data operands = pattern(1'000'000);
  const std::size_t last = operands.size() - 8;
  rma::Operation large = put(operands);
  large.kind = rma::Operation::Kind::accumulate;
  large.element = datatype::Element::u64;
  large.reduction = Reduction::sum;
  for (const bool is_ordered : {true, false}) {
    Network network({.window_bytes = operands.size()});
    const rma::Window window{{{}, {.peer = 1, .key = network[1].region.key}},
                             {.orders_atomics = is_ordered}};
    rma::OriginEpoch& access =
        *network[0].endpoint().origin_side.open(window, 1, LockKind::shared, nullptr, nullptr);
    std::uint64_t before = 1;
    ASSERT_EQ(network.start(access, large, 0), success);
    ASSERT_EQ(network.start(access, increment(before), last), success);
    ASSERT_EQ(network.unlock(access), success);
    EXPECT_EQ(before, is_ordered ? word_at(operands, last) : 0);
    EXPECT_EQ(word_at(network[1].window, last), word_at(operands, last) + 1);
  }
}

void write_by_hand(transport::Channel& channel, RequestRecord record, std::uint64_t offset) {
  constexpr auto words = static_cast<std::uint8_t>(datatype::Element::u64);
  const rma::Address address{offset, Reduction::sum, rma::Form::plain};
  const Le64 ones = ~std::uint64_t{0};
  if (record == RequestRecord::put_near) {
    channel.post(record, 0, Le32(static_cast<std::uint32_t>(offset)), ones);
  } else if (record == RequestRecord::get) {
    channel.post(record, 0, address, Le32(8));
  } else if (record == RequestRecord::compare_swap) {
    channel.post(record, words, address, Le64(0), ones);
  } else {
    channel.post(record, words, address, ones);
  }
}

TEST(TargetEpoch, RefusesARecordPastTheWindowAndChangesNoMemory) {
  Network network({.window_bytes = 128});
  network[1].region.memory = MutableBytes(network[1].window).subspan(32, 64);
  for (const RequestRecord record :
       {RequestRecord::put_near, RequestRecord::put, RequestRecord::get, RequestRecord::accumulate,
        RequestRecord::get_accumulate, RequestRecord::compare_swap}) {
    for (const std::int64_t offset : {57, 64, -4}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(record) << " at " << offset);
      rma::OriginEpoch& access = network.lock(0, 1, LockKind::exclusive);
      // The only access always has the first slot.
      transport::Channel channel(network[0].endpoint().peers.connect(1),
                                 transport::Service::window_requests, 0);
      write_by_hand(channel, record, offset);
      write_by_hand(channel, RequestRecord::put, 0);
      EXPECT_EQ(network.unlock(access), Errc::out_of_range);
      ASSERT_EQ(network[1].window, Data(128));
    }
  }
  rma::OriginEpoch& access = network.lock(0, 1, LockKind::exclusive);
  ASSERT_EQ(access.start(put(pattern(8)), 56), success);
  EXPECT_EQ(network.unlock(access), success);
  EXPECT_EQ(word_at(network[1].window, 32 + 56), word_at(pattern(8), 0));
}

TEST(TargetEpoch, RefusesAnUnknownKeyAndChangesNoMemory) {
  Network network;
  const rma::Window window{{{}, {.peer = 1, .key = network[1].region.key + 1}}};
  rma::OriginEpoch& access =
      *network[0].endpoint().origin_side.open(window, 1, LockKind::exclusive, nullptr, nullptr);
  ASSERT_EQ(network.start(access, put(pattern(8)), 0), success);
  EXPECT_EQ(network.unlock(access), Errc::window_freed);
  EXPECT_EQ(network[1].window, Data(4096));
  EXPECT_EQ(network.unlock(network.lock(0, 1, LockKind::exclusive)), success);
}

}  // namespace
}  // namespace oriel::simulation
