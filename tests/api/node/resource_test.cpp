// What traffic costs in allocations, frames and memory, and what the counters say of it. Each test
// runs in a job of its own.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <thread>

#include "../harness.hpp"

namespace {

/// Calls to the heap by any thread. `operator new` is among the callers of `malloc`.
std::atomic<std::size_t> allocations{0};

void count_allocation() { allocations.fetch_add(1, std::memory_order_relaxed); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the runtimes choose these names
#if ORIEL_TEST_SANITIZED
// A sanitizer owns `malloc`, and calls this from it.
extern "C" ORIEL_API void __sanitizer_malloc_hook(const volatile void*, std::size_t) {
  count_allocation();
}
#else
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t nmemb, std::size_t size);
void* __libc_realloc(void* ptr, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

ORIEL_API void* malloc(std::size_t size) noexcept {
  count_allocation();
  return __libc_malloc(size);
}
ORIEL_API void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  count_allocation();
  return __libc_calloc(nmemb, size);
}
ORIEL_API void* realloc(void* ptr, std::size_t size) noexcept {
  count_allocation();
  return __libc_realloc(ptr, size);
}
ORIEL_API void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  count_allocation();
  return __libc_memalign(alignment, size);
}
ORIEL_API int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) noexcept {
  *memptr = aligned_alloc(alignment, size);
  return *memptr != nullptr ? 0 : ENOMEM;
}
}
#endif
// NOLINTEND(readability-identifier-naming)

namespace oriel::test {
namespace {

class Cost : public Job {};

TEST(AllocationCounter, SeesAllocationsInsideSharedLibraries) {
  const std::size_t before = allocations;
  const std::string message = make_error_code(Errc::timed_out).message();
  EXPECT_GT(allocations, before) << message;
}

TEST_F(Cost, TheWarmFastPathNeverAllocates) {
  auto window = Window<Word>::allocate(world, 2);
  const auto run = [&](int rounds) {
    std::array<Word, 1> word{};
    for (int round = 0; round < rounds; ++round) {
      auto epoch = window.lock(next, Lock::shared);
      epoch.put(0, 1);
      epoch.flush();
      epoch.get_async(0, word);
      epoch.flush_local();
      epoch.fetch_add(1, epoch.get(0));
      epoch.unlock();
      window.lock(next, Lock::exclusive).put(0, 1);

      // The first message is sure to be unexpected, and the second to find its receive.
      Request posted = world.receive_async(previous, 2, word);
      world.send(next, 1, {});
      world.probe(previous, 1);
      world.receive(previous, 1, {});
      world.send(previous, 3, {});
      world.receive(next, 3, {});
      send_word(world, next, 2, 7);
      posted.wait();
    }
  };
  run(300);
  // The ranks run in step, so each count also covers serving the other.
  const std::size_t before = allocations;
  run(300);
  const std::size_t after = allocations;
  EXPECT_EQ(after - before, 0U);
  notify(world, next);
  wait_for(world, previous);
  EXPECT_EQ(window.local()[1], 600U);
}

TEST_F(Cost, TheWarmCollectivesNeverAllocate) {
  std::vector<Word> mine(20'000);
  std::vector<Word> all(mine.size() * ranks);
  std::vector<Word> incoming(all.size());
  std::vector<std::size_t> counts(ranks);
  const auto run = [&](std::size_t count) {
    const std::span block = std::span(mine).first(count);
    const std::span blocks = std::span(all).first(count * ranks);
    std::ranges::fill(counts, count);
    world.broadcast(0, block);
    world.gather(0, block, blocks);
    world.scatterv(0, blocks, block, counts);
    world.allgather(block, blocks);
    world.alltoall(blocks, blocks);
    world.reduce(0, block, Reduction::sum);
    world.allreduce(block, Reduction::sum);
    world.reduce_scatter(blocks, block, std::plus<>());
    world.exclusive_scan(block, Reduction::max);
    std::array requests{
        world.alltoallv_async(blocks, std::span(incoming).first(blocks.size()), counts, counts),
        world.scan_async(block, Reduction::sum), world.barrier_async()};
    wait_all(requests);
  };
  const auto allocations_in_rounds = [&] {
    const std::size_t before = allocations;
    for (int round = 0; round < 40; ++round) run(round % 4 == 0 ? mine.size() : 1);
    return allocations - before;
  };
  // The tables of early messages grow with how far ranks get ahead, which would depend on timing.
  for (Rank root = 0; root < ranks; ++root) {
    for (Rank rank = 0; me == root && rank < ranks; ++rank) {
      if (rank != root) wait_for(world, rank);
    }
    for (int call = 0; call < 64; ++call)
      world.gather(root, std::span(mine).first(1), std::span(all).first(ranks));
    if (me != root) notify(world, root);
    world.barrier();
  }
  allocations_in_rounds();
  EXPECT_EQ(allocations_in_rounds(), 0U);
}

TEST_F(Cost, APutWithItsFlushOrItsLockAndUnlockIsOneFrameEachWay) {
  auto window = Window<Word>::allocate(world, 1);
  if (me != 0) return;
  // A rank that is descheduled causes extra acknowledgements and resends, so the median counts.
  const auto median_frames = [&](const std::function<void()>& action) {
    std::vector<std::pair<Word, Word>> sent_and_received;
    for (int round = 0; round < 201; ++round) {
      const Counters before = node.counters();
      action();
      const Counters after = node.counters();
      sent_and_received.emplace_back(after.frames_sent - before.frames_sent,
                                     after.frames_received - before.frames_received);
    }
    std::ranges::sort(sent_and_received);
    return sent_and_received[100];
  };
  const std::pair<Word, Word> one_each_way{1, 1};
  EXPECT_EQ(median_frames([&] { window.lock(1, Lock::exclusive).put(0, 1); }), one_each_way);
  auto epoch = window.lock(1, Lock::shared);
  const auto put_and_flush = [&] {
    epoch.put(0, 1);
    epoch.flush();
  };
  EXPECT_EQ(median_frames(put_and_flush), one_each_way);
}

TEST_F(Cost, APutAndItsCompleteEndTheExposureInOneFrame) {
  auto window = Window<Word>::allocate(world, 1);
  const Rank other = 1 - me;
  std::vector<Word> received;
  for (Word round = 1; round <= 201; ++round) {
    world.barrier();
    if (me == 0) {
      window.start({&other, 1})[other].put(0, round);
      continue;
    }
    const Counters before = node.counters();
    window.post({&other, 1}).wait();
    received.push_back(node.counters().frames_received - before.frames_received);
    EXPECT_EQ(window.local()[0], round);
  }
  if (me == 0) return;
  std::ranges::sort(received);
  EXPECT_EQ(received[100], 1U);
}

TEST_F(Cost, SmallPutsShareFrames) {
  constexpr Word count = 10'000;
  auto window = Window<Word>::allocate(world, count);
  if (me != 0) return;
  const Counters before = node.counters();
  auto epoch = window.lock(1, Lock::exclusive);
  for (Word i = 0; i < count; ++i) epoch.put(i, i);
  epoch.unlock();
  EXPECT_LT(node.counters().frames_sent - before.frames_sent, count / 4);
}

TEST_F(Cost, TheCoalescingSizeSaysHowManyPutsShareAFrame) {
  constexpr Word count = 1000;
  constexpr std::size_t record_size = 16;  // of a put that adjoins no other
  auto window = Window<Word>::allocate(world, 2 * count);
  for (const std::size_t sharing : {0, 10}) {
    window.set_options({.coalescing_size = sharing * record_size});
    if (me != 0) continue;
    const Counters before = node.counters();
    auto epoch = window.lock(1, Lock::exclusive);
    for (Word i = 0; i < count; ++i) epoch.put(2 * i, i);
    epoch.unlock();
    const Counters after = node.counters();
    const Word frames = after.frames_sent - before.frames_sent;
    EXPECT_GE(frames, count / (sharing + 1));
    if (sharing != 0) {
      EXPECT_LT(frames - (after.frames_resent - before.frames_resent), count / 2);
    }
  }
}

TEST_F(Cost, ALayoutTravelsAsADescriptionAndNotPieceByPiece) {
  constexpr std::size_t count = 100'000;
  const Bytes data = pattern(count, 1);
  auto window = Window<std::uint8_t>::allocate(world, 2 * count);
  if (me != 0) return;
  const Counters before = node.counters();
  window.lock(1, Lock::exclusive).put({0, Layout::strided<char>(count, 1, 2)}, data);
  const Counters after = node.counters();
  // Even one byte of address for each piece would double the frames.
  EXPECT_LT(after.frames_sent - before.frames_sent - (after.frames_resent - before.frames_resent),
            2 * count / 1500);
}

TEST_F(Cost, ALargeAsyncPutLeavesStraightFromTheProgramsMemory) {
  const Bytes data = pattern(mebibyte, 1);
  auto window = Window<std::uint8_t>::allocate(world, data.size());
  const Counters before = node.counters();
  window.lock(next, Lock::exclusive).put_async(0, data);
  EXPECT_GT(node.counters().frames_attached, before.frames_attached);
  world.barrier();
  EXPECT_TRUE(same(window.local(), data));
}

TEST_F(Cost, ARankHoldsUnderAHundredMegabytesAfterTraffic) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "the sanitizer's own memory would count";
  const Bytes data = pattern(mebibyte, 1);
  Bytes inbox(data.size());
  auto window = Window<std::uint8_t>::allocate(world, data.size());
  for (int round = 0; round < 50; ++round) {
    window.lock(next, Lock::exclusive).put(0, data);
    for (int i = 0; i < 1000; ++i) send_word(world, next, 1, 7);
    Request send = world.send_async(next, 2, data);
    world.receive(previous, 2, inbox);
    send.wait();
    for (int i = 0; i < 1000; ++i) receive_word(world, previous, 1);
  }
  EXPECT_LT(resident_bytes(), 100'000'000U);
}

constexpr std::size_t flood_limit = 64 * kibibyte;
constexpr Tag flood_length = 50'000;

void send_flood(Group& world) {
  const Bytes data = pattern(flood_length, world.rank());
  std::vector<Request> sends;
  for (Tag tag = 0; tag < flood_length; ++tag) {
    sends.push_back(world.send_async(0, tag, std::span(&data[tag], 1)));
  }
  // The tags alone outweigh this rank's share of the cap, so later messages cannot have left.
  EXPECT_EQ(world.try_send(0, flood_length, {}), Errc::would_block);
  EXPECT_TRUE(world.send_async(0, flood_length, {}).cancel());
  world.barrier();
  wait_all(sends);
}

void receive_flood(Node& node) {
  Group& world = node.world();
  std::uint64_t peak = 0;
  const auto held = [&] {
    const std::uint64_t bytes = node.counters().unexpected_bytes;
    peak = std::max(peak, bytes);
    return bytes;
  };
  world.barrier();
  for (; held() < flood_limit / 2; std::this_thread::yield()) node.poll();

  constexpr Tag last = flood_length - 1;
  std::vector<Bytes> received(world.size(), Bytes(flood_length));
  const auto place = [&](Rank source, Tag tag) { return std::span(&received[source][tag], 1); };
  for (Rank source = 1; source < world.size(); ++source) {
    if (source % 3 == 2) {
      EXPECT_TRUE(describes(world.probe(source, last), source, last, 1));
    }
    const Status status = source % 3 == 0
                              ? world.matched_probe(source, last).receive(place(source, last))
                              : world.receive(source, last, place(source, last));
    EXPECT_TRUE(describes(status, source, last, 1));
    EXPECT_GE(held(), flood_limit / 2);
  }

  for (Rank source = 1; source < world.size(); ++source) {
    for (Tag tag = 0; tag < last; ++tag) {
      ASSERT_EQ(world.receive(source, any_tag, place(source, tag)).tag, tag);
      held();
    }
    EXPECT_TRUE(same(received[source], pattern(flood_length, source)));
  }
  EXPECT_LE(peak, flood_limit + 256 * kibibyte * (world.size() - 1));
}

TEST(Flood, StaysUnderTheCapYetTheLastMessageCanBeMatchedAndNoneIsLost) {
  Node node({.unexpected_limit = flood_limit});
  Group& world = node.world();
  ASSERT_GE(world.size(), 4) << "each way of matching needs a sender";
  if (world.rank() == 0) {
    receive_flood(node);
  } else {
    send_flood(world);
  }
  world.barrier();
  Status cancelled;
  EXPECT_EQ(world.try_probe(any_source, any_tag, cancelled), Errc::would_block);
}

TEST(BadFrames, InjectedFaultsAreCountedAndEveryByteArrives) {
  Node node({.faults = "drop=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1,seed=2"});
  Group& world = node.world();
  const Rank peer = 1 - world.rank();
  const Bytes data = pattern(2 * mebibyte, 1);
  Bytes inbox(data.size());
  Request receive = world.receive_async(peer, 1, inbox);
  world.send(peer, 1, data);
  receive.wait();
  EXPECT_TRUE(same(inbox, data));
  const Counters counters = node.counters();
  EXPECT_GT(counters.frames_resent, 0U);
  EXPECT_GT(counters.frames_reordered, 0U);
  EXPECT_GT(counters.dropped_duplicate, 0U);
  EXPECT_GT(counters.dropped_corrupt, 0U);
}

/// Sends datagrams of noise to rank 1's namespace. The socket is tied to the test's own interface,
/// so where that is missing nothing is sent.
void send_noise(std::uint16_t port, Word count) {
  const int noise = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ASSERT_EQ(setsockopt(noise, SOL_SOCKET, SO_BINDTODEVICE, "wire0", sizeof "wire0"), 0);
  sockaddr_in to{};
  to.sin_family = AF_INET;
  to.sin_port = htons(port);
  to.sin_addr.s_addr = inet_addr("198.18.0.2");
  for (Word i = 0; i < count; ++i) {
    const Bytes data = pattern(i * i, i);
    EXPECT_EQ(sendto(noise, data.data(), data.size(), 0, reinterpret_cast<const sockaddr*>(&to),
                     sizeof to),
              std::ssize(data));
  }
  close(noise);
}

TEST(BadFrames, NoiseIsCountedAndDropped) {
  constexpr std::uint16_t port = 7777;
  constexpr Word count = 32;
  Node node({.wire = "af_packet:wire0,port=" + std::to_string(port)});
  Group& world = node.world();
  const auto dropped = [&] {
    const Counters now = node.counters();
    return now.dropped_malformed + now.dropped_foreign + now.dropped_corrupt +
           now.dropped_wrong_key;
  };
  auto window = Window<Word>::allocate(world, 1);
  for (const std::uint16_t to : {port, std::uint16_t{port + 1}}) {
    const Word before = dropped();
    world.barrier();
    if (world.rank() == 0) {
      send_noise(to, count);
    } else {
      for (; dropped() < before + count; std::this_thread::yield()) node.poll();
    }
    window.lock(1, Lock::shared).fetch_add(0, 1);
    world.barrier();
  }
  EXPECT_EQ(window.lock(1, Lock::shared).get(0), 4U);
}

}  // namespace
}  // namespace oriel::test
