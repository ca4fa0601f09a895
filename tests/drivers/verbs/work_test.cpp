// What each operation asks of the device. Timings in an emulator mean nothing, so these count.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <thread>

#include "../../api/harness.hpp"
#include "spy.hpp"

namespace oriel::test {
namespace {

class Work : public Job {
 protected:
  /// Those for memory alone: the peer's messages may be acknowledged at any time.
  static Posts works_during(const std::function<void()>& action) {
    Posts posts = posts_during(action);
    std::erase_if(posts, [](const Posted& post) { return post.is_frame; });
    return posts;
  }

  /// Rank 0 sends all of `memory`, and rank 1 checks it.
  void send_pattern(std::span<std::uint8_t> memory, Word seed) {
    fill(memory, me == 0 ? seed : ~seed);
    me == 0 ? world.send(1, 1, memory) : void(world.receive(0, 1, memory));
    EXPECT_TRUE(same(memory, pattern(memory.size(), seed)));
  }
  std::size_t registrations_to_send(std::span<std::uint8_t> memory, Word seed) {
    const std::size_t before = registrations_made();
    send_pattern(memory, seed);
    return registrations_made() - before;
  }
  /// Pins what a connection keeps for good.
  void warm_up() { send_pattern(Mapping(rendezvous_size).bytes(), 0); }
};

TEST_F(Work, AWindowSaysThatItsPathIsHardware) {
  const auto window = Window<Word>::allocate(world, 1);
  EXPECT_EQ(window.path(me), Path::hardware);
  EXPECT_EQ(window.path(next), Path::hardware);
}

TEST_F(Work, AnUncontendedLockIsOneAtomicAndSoIsItsUnlock) {
  auto window = Window<Word>::allocate(world, 1);
  for (const Lock mode : {Lock::exclusive, Lock::shared}) {
    std::optional<Epoch<Word>> epoch;
    const Posts locking = works_during([&] { epoch.emplace(window.lock(next, mode)).flush(); });
    ASSERT_EQ(locking.size(), 1U);
    EXPECT_EQ(locking[0].opcode,
              mode == Lock::shared ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP);
    const Posts unlocking = works_during([&] { epoch->unlock(); });
    ASSERT_EQ(unlocking.size(), 1U);
    EXPECT_EQ(unlocking[0].opcode, IBV_WR_ATOMIC_FETCH_AND_ADD);
  }
}

TEST_F(Work, APutAndItsFlushAreAWriteAndARead) {
  auto window = Window<Word>::allocate(world, 1);
  auto epoch = window.lock(next, Lock::exclusive);
  for (Word round = 0; round < 100; ++round) {
    const Posts posts = works_during([&] {
      epoch.put(0, round);
      epoch.flush();
    });
    ASSERT_EQ(posts.size(), 2U);
    EXPECT_EQ(posts[0].opcode, IBV_WR_RDMA_WRITE);
    EXPECT_NE(posts[0].flags & IBV_SEND_INLINE, 0U);
    EXPECT_EQ(posts[1].opcode, IBV_WR_RDMA_READ);
  }
  const Posts getting = works_during([&] { EXPECT_EQ(epoch.get(0), 99U); });
  ASSERT_EQ(getting.size(), 1U);
  EXPECT_EQ(getting[0].opcode, IBV_WR_RDMA_READ);
}

TEST_F(Work, WordAtomicsAreOneWorkEach) {
  auto window = Window<Word>::allocate(world, 1, {.word_atomics = true});
  auto epoch = window.lock(next, Lock::shared);
  const Posts posts = works_during([&] {
    EXPECT_EQ(epoch.fetch_add(0, 5), 0U);
    EXPECT_EQ(epoch.compare_swap(0, 5, 7), 5U);
    epoch.flush();
  });
  ASSERT_EQ(posts.size(), 2U);
  EXPECT_EQ(posts[0].opcode, IBV_WR_ATOMIC_FETCH_AND_ADD);
  EXPECT_EQ(posts[1].opcode, IBV_WR_ATOMIC_CMP_AND_SWP);
  EXPECT_EQ(epoch.get(0), 7U);
}

TEST_F(Work, SmallSendsAreInlineAndSeldomSignalled) {
  constexpr Word rounds = 320;
  const Posts posts = posts_during([&] {
    for (Word round = 0; round < rounds; ++round) {
      send_word(world, next, 1, round);
      EXPECT_EQ(receive_word(world, previous, 1), round);
    }
  });
  const auto count_with = [&](unsigned flag) {
    return std::ranges::count_if(posts, [=](const Posted& post) { return post.flags & flag; });
  };
  EXPECT_GE(posts.size(), rounds);
  EXPECT_LE(count_with(IBV_SEND_SIGNALED), rounds / 16);
  EXPECT_EQ(count_with(IBV_SEND_INLINE), std::ssize(posts));
  // Soft-RoCE does not promise to place data in order.
  EXPECT_EQ(count_of(posts, IBV_WR_SEND), posts.size());
}

TEST_F(Work, LargeTransfersUseTheProgramsOwnMemory) {
  const Mapping pages(3 * mebibyte + 4096 * 5);
  const auto moved_by = [&](const Posts& posts, ibv_wr_opcode opcode) {
    std::size_t bytes = 0;
    for (const Posted& post : posts) {
      const auto offset = post.local - reinterpret_cast<std::uintptr_t>(pages.bytes().data());
      if (post.opcode == opcode && offset < pages.bytes().size()) bytes += post.size;
    }
    return bytes;
  };
  for (const std::size_t size : {eager_limit + 1, pages.bytes().size()}) {
    const Posts posts = posts_during([&] { send_pattern(pages.bytes().first(size), size); });
    EXPECT_EQ(moved_by(posts, IBV_WR_RDMA_READ), me == 1 ? size : 0);
  }

  const auto part = pages.bytes().first(mebibyte + 1);
  auto window = Window<std::uint8_t>::allocate(world, part.size());
  auto epoch = window.lock(next, Lock::exclusive);
  EXPECT_EQ(moved_by(posts_during([&] { epoch.put(0, part); }), IBV_WR_RDMA_WRITE), part.size());
  epoch.flush();
  EXPECT_EQ(moved_by(posts_during([&] { epoch.get(0, part); }), IBV_WR_RDMA_READ), part.size());
}

TEST_F(Work, ABufferIsPinnedOnceUntilItsPagesChange) {
  warm_up();
  Mapping pages(64 * kibibyte);
  const std::span bytes = pages.bytes();
  EXPECT_EQ(registrations_to_send(bytes, 1), 1U);
  EXPECT_EQ(registrations_to_send(bytes, 2), 0U);
  EXPECT_EQ(registrations_to_send(bytes.subspan(100, 20'000), 3), 0U);
  pages.remap();
  EXPECT_EQ(registrations_to_send(bytes, 4), 1U);
  ASSERT_EQ(madvise(&bytes[8192], 4096, MADV_DONTNEED), 0);
  EXPECT_EQ(registrations_to_send(bytes, 5), 1U);
  EXPECT_EQ(registrations_to_send(bytes, 6), 0U);
}

TEST_F(Work, SharedPagesArePinnedEachTimeUnlessTheProgramRegistersThem) {
  warm_up();
  const Mapping pages(64 * kibibyte);
  const std::span bytes = pages.bytes();
  ASSERT_NE(mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            MAP_FAILED);
  for (const Word seed : {1, 2}) EXPECT_EQ(registrations_to_send(bytes, seed), 1U);
  const std::size_t live = registrations_live();
  {
    const Registration registration = node.register_memory(bytes);
    for (const Word seed : {3, 4}) EXPECT_EQ(registrations_to_send(bytes, seed), 0U);
  }
  EXPECT_EQ(registrations_live(), live);
}

TEST_F(Work, ReadOnlyMemoryCanBeSentButNotRegistered) {
  const Mapping pages(64 * kibibyte);
  fill(pages.bytes(), 1);
  ASSERT_EQ(mprotect(pages.bytes().data(), pages.bytes().size(), PROT_READ), 0);
  Bytes inbox(pages.bytes().size());
  Request receive = world.receive_async(previous, 1, inbox);
  world.send(next, 1, pages.bytes());
  receive.wait();
  EXPECT_TRUE(same(inbox, pages.bytes()));
  EXPECT_ERROR_NAMING(cannot_pin, "writable", node.register_memory(pages.bytes()));
}

TEST(OwnNode, QueuePairsAreMadeOnFirstUseAndPutsShareDoorbells) {
  const std::size_t before = reliable_pairs().size();
  Node node({.progress = "caller,standby=off"});
  EXPECT_EQ(reliable_pairs().size(), before);
  constexpr Word count = 64;
  auto window = Window<Word>::allocate(node.world(), count);
  EXPECT_EQ(reliable_pairs().size(), before + 3);

  auto epoch = window.lock(1 - node.world().rank(), Lock::exclusive);
  const Posts posts = posts_during([&] {
    for (Word i = 0; i < count; ++i) epoch.put(i, i);
  });
  EXPECT_GE(count_of(posts, IBV_WR_RDMA_WRITE), count - 16);
  EXPECT_LE(std::ranges::count(posts, true, &Posted::starts_chain), count / 8);
}

// The emulated CPU stores bytes in order, which `rings=on` vouches for.
TEST(OwnNode, ABusyPeerGetsARingThatKeepsOrderAndAnIdleOneLosesIt) {
  Node node({.wire = "verbs,rings=on"});
  Group& world = node.world();
  const Rank peer = 1 - world.rank();
  const auto is_written = [&] {
    const Posts posts = posts_during([&] { notify(world, peer); });
    wait_for(world, peer);
    return world.allreduce(count_of(posts, IBV_WR_RDMA_WRITE), Reduction::min) != 0;
  };
  while (!is_written()) {
  }

  // Many laps of the ring, with frames of both ways in flight together.
  constexpr Word count = 400;
  const auto message = [](Word i) { return pattern(i % 7 == 0 ? 3000 : i % 200, i); };
  const Posts posts = posts_during([&] {
    for (Word i = 0; i < count; ++i) {
      const Bytes data = message(i);
      world.send(peer, i, data);
    }
    Bytes inbox(3000);
    for (Word i = 0; i < count; ++i) {
      const Status status = world.receive(peer, any_tag, inbox);
      ASSERT_EQ(status.tag, i);
      ASSERT_TRUE(same(std::span(inbox).first(status.bytes), message(i)));
    }
  });
  EXPECT_GT(count_of(posts, IBV_WR_RDMA_WRITE), 0U);
  EXPECT_GT(count_of(posts, IBV_WR_SEND), 0U);

  for (auto rest = std::chrono::milliseconds(500); is_written(); rest *= 2) {
    std::this_thread::sleep_for(rest);
  }
  while (!is_written()) {
  }
}

// Rank 1 gets rank 0's only ring and never rests, but rank 2 then sends far more.
TEST(Rings, GoToTheBusiestPeers) {
  Node node({.wire = "verbs,rings=on,ring_count=1"});
  Group& world = node.world();
  // Each of a rank's words says whether its last one went through the ring.
  const auto run_until_written_by = [&](Rank wanted, std::array<int, 3> shares) {
    for (Word is_done = 0, was_written = 0; is_done == 0;
         world.broadcast(0, std::span(&is_done, 1))) {
      for (int i = 0; i < shares[world.rank()]; ++i) {
        was_written =
            count_of(posts_during([&] { send_word(world, 0, 1, was_written); }), IBV_WR_RDMA_WRITE);
      }
      for (Rank rank = 1; rank < 3 && world.rank() == 0; ++rank) {
        for (int i = 0; i < shares[rank]; ++i) {
          const Word word = receive_word(world, rank, 1);
          if (rank == wanted) is_done |= word;
        }
      }
    }
    world.barrier();
  };
  run_until_written_by(1, {0, 4, 0});
  if (world.rank() == 2) {
    EXPECT_EQ(count_of(posts_during([&] { notify(world, 0); }), IBV_WR_RDMA_WRITE), 0U);
  } else if (world.rank() == 0) {
    wait_for(world, 2);
  }
  run_until_written_by(2, {0, 4, 60});
}

TEST(OwnNode, WithoutAtomicsOnOneRankWindowsTakeTheSoftwarePath) {
  Node node({.wire = launched_rank() == 0 ? "verbs,atomics=off" : "verbs"});
  Group& world = node.world();
  const Bytes data = pattern(rendezvous_size, 1);
  auto window = Window<std::uint8_t>::allocate(world, data.size());
  EXPECT_EQ(window.path(1), Path::software);
  window.lock(1 - world.rank(), Lock::exclusive).put(0, data);
  world.barrier();
  EXPECT_TRUE(same(window.local(), data));
}

TEST(OwnNode, APortIsChosenByNameOrAddressAndTheSmallerMtuServes) {
  Node node({.wire = launched_rank() == 0 ? "verbs:rxe0,port=1,mtu=512" : "verbs,ip=198.18.0.1"});
  Bytes data = pattern(rendezvous_size, node.world().rank());
  node.world().broadcast(0, data);
  EXPECT_TRUE(same(data, pattern(data.size(), 0)));
  ibv_qp_attr state{};
  ibv_qp_init_attr shape{};
  ASSERT_EQ(ibv_query_qp(reliable_pairs().back(), &state, IBV_QP_PATH_MTU, &shape), 0);
  EXPECT_EQ(state.path_mtu, IBV_MTU_512);
}

}  // namespace
}  // namespace oriel::test
