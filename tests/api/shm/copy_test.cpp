// Large transfers on private memory: in one copy where the kernel allows it, and intact regardless.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "tests/api/shm/cross_memory.hpp"
#include "tests/api/shm/job.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::uint64_t>;

constexpr const char* attaching = "shm,cma=on";

/// Several remote reads, more than may be outstanding at once, and a last piece that needs one too.
constexpr std::size_t word_count = 300'001;
constexpr std::size_t byte_count = word_count * sizeof(std::uint64_t);

Words pattern(std::uint64_t seed) {
  Words words(word_count);
  std::iota(words.begin(), words.end(), seed << 32);
  return words;
}

enum class Transfer { message, put, get };

void PrintTo(Transfer transfer, std::ostream* out) {
  *out << std::array{"message", "put", "get"}[static_cast<int>(transfer)];
}

/// Moves patterns from rank 0's private memory to rank 1's, and checks them there.
class Mover {
 public:
  Mover(Node& node, Transfer transfer) : node_(node), transfer_(transfer) {}

  void move() {
    const Words sent = pattern(++seed_);
    if (is_source()) std::ranges::copy(sent, memory_.begin());
    world_.barrier();
    const std::uint64_t frames_before = node_.counters().frames_sent;
    world_.barrier();
    if (transfer_ == Transfer::message) {
      is_source() ? world_.send(1, 0, memory_) : void(world_.receive(0, 0, memory_));
    } else if (is_source() == (transfer_ == Transfer::put)) {
      auto peer = window_.lock(1 - world_.rank(), Lock::exclusive);
      static_cast<void>(peer.get(0));  // puts are zero-copy only once the lock is granted
      is_source() ? peer.put(0, std::span(memory_)) : peer.get(0, std::span(memory_));
      peer.unlock();
    }
    world_.barrier();
    frames_ = node_.counters().frames_sent - frames_before;
    EXPECT_TRUE(memory_ == sent) << "pattern " << seed_ << " on rank " << world_.rank();
  }

  [[nodiscard]] bool is_source() const { return world_.rank() == 0; }
  /// Whether the source sent enough frames in the last move to hold a quarter of its bytes.
  [[nodiscard]] bool filled_the_ring() const { return frames_ * 2 * eager_limit > byte_count / 4; }

 private:
  Node& node_;
  Group& world_ = node_.world();
  Transfer transfer_;
  Words memory_ = Words(word_count);
  Window<std::uint64_t> window_ = Window<std::uint64_t>::create(world_, memory_);
  std::uint64_t seed_ = 0;
  std::uint64_t frames_ = 0;
};

class LargeTransfer : public ::testing::TestWithParam<Transfer> {};

#define REQUIRE_CROSS_MEMORY_ATTACH() \
  if (!has_cross_memory_attach()) GTEST_SKIP() << "cross-memory attach is forbidden here"

TEST_P(LargeTransfer, TakesOneCopy) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  Job(2, attaching).run([](Node& node) {
    Mover mover(node, GetParam());
    mover.move();
    EXPECT_EQ(bytes_read_across(), mover.is_source() ? 0 : byte_count);
    EXPECT_FALSE(mover.filled_the_ring());
  });
}

TEST_P(LargeTransfer, GoesThroughTheRingWhereTheKernelForbidsThat) {
  Job(2, attaching)
      .run(
          [](Node& node) {
            Mover mover(node, GetParam());
            mover.move();
            // How many frames a get's requests take depends on when its replies come.
            if (mover.is_source() || GetParam() != Transfer::get) {
              EXPECT_EQ(mover.filled_the_ring(), mover.is_source());
            }
            EXPECT_EQ(bytes_read_across(), 0U);
            EXPECT_GT(reads_refused(), 0U);
          },
          [](Rank) { forbid_cross_memory_attach(); });
}

TEST_P(LargeTransfer, ArrivesWhereOnlyOneRankIsForbidden) {
  for (const Rank forbidden : {0, 1}) {
    Job(2, attaching)
        .run([](Node& node) { Mover(node, GetParam()).move(); },
             [&](Rank rank) {
               if (rank == forbidden) forbid_cross_memory_attach();
             });
  }
}

TEST_P(LargeTransfer, SurvivesARefusalThatBeginsMidJobAndStopsAsking) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  Job(2, attaching).run([](Node& node) {
    Mover mover(node, GetParam());
    mover.move();
    forbid_cross_memory_attach();
    mover.move();
    const std::size_t refusals = reads_refused();
    EXPECT_EQ(refusals > 0, !mover.is_source());
    mover.move();
    EXPECT_EQ(reads_refused(), refusals);
    EXPECT_EQ(bytes_read_across(), mover.is_source() ? 0 : byte_count);
  });
}

TEST_P(LargeTransfer, MakesNoSuchCallWithCmaOff) {
  Job(2, "shm,cma=off").run([](Node& node) {
    Mover(node, GetParam()).move();
    EXPECT_EQ(bytes_read_across() + reads_refused(), 0U);
  });
}

// A standby thread could take a turn while the rank's own is off its core.
TEST_P(LargeTransfer, ByDefaultGoesThroughTheRingWhileBothRanksWait) {
  Job(2).run(
      [](Node& node) {
        Mover(node, GetParam()).move();
        EXPECT_EQ(bytes_read_across() + reads_refused(), 0U);
      },
      [](Rank) { ::setenv("ORIEL_PROGRESS", "caller,standby=off", 1); });
}

INSTANTIATE_TEST_SUITE_P(, LargeTransfer,
                         ::testing::Values(Transfer::message, Transfer::put, Transfer::get),
                         ::testing::PrintToStringParamName());

TEST(RemoteBuffer, ByDefaultSparesTheCoreOfARankThatComputes) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  const Flag is_computing;
  const Flag is_over;
  Job(2).run([&](Node& node) {
    Group& world = node.world();
    Words memory = pattern(world.rank());
    auto window = Window<std::uint64_t>::create(world, memory);
    if (world.rank() == 0) {
      const Request sent = world.send_async(1, 0, memory);
      is_computing.raise();
      is_over.wait();
    } else {
      is_computing.wait();
      Words read(word_count);
      world.receive(0, 0, memory);
      window.lock(0, Lock::shared).get(0, std::span(read));
      EXPECT_TRUE(memory == pattern(0) && read == memory);
      EXPECT_EQ(bytes_read_across(), 2 * byte_count);
      is_over.raise();
    }
    world.barrier();
  });
}

TEST(RemoteBuffer, ByDefaultSparesTheCoreOfARankThatOnlyTests) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  Job(2).run([](Node& node) {
    Group& world = node.world();
    Words memory = pattern(world.rank());
    world.barrier();
    if (world.rank() == 0) {
      for (Request sent = world.send_async(1, 0, memory); !sent.test();) continue;
    } else {
      world.receive(0, 0, memory);
      EXPECT_EQ(bytes_read_across(), byte_count);
    }
  });
}

TEST(RemoteBuffer, IsAMessageOfTwoMebibytesOrMore) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  Job(2, attaching).run([](Node& node) {
    constexpr std::size_t least = (2 << 20) / sizeof(std::uint64_t);
    const Words sent = pattern(1);
    Group& world = node.world();
    for (const std::size_t count : {least - 1, least}) {
      if (world.rank() == 0) {
        world.send(1, 0, std::span(sent).first(count));
        continue;
      }
      Words received(count);
      world.receive(0, 0, received);
      EXPECT_TRUE(std::ranges::equal(received, std::span(sent).first(count)));
      EXPECT_EQ(bytes_read_across(), count == least ? 2U << 20 : 0U);
    }
  });
}

TEST(RemoteBuffer, IsAPutOfTwoMebibytesOrMore) {
  REQUIRE_CROSS_MEMORY_ATTACH();
  Job(2, attaching).run([](Node& node) {
    constexpr std::size_t least = (2 << 20) / sizeof(std::uint64_t);
    Group& world = node.world();
    Words memory(least);
    auto window = Window<std::uint64_t>::create(world, memory);
    for (const std::size_t count : {least - 1, least}) {
      const Words words = pattern(count);
      const auto sent = std::span(words).first(count);
      if (world.rank() == 0) {
        auto peer = window.lock(1, Lock::exclusive);
        static_cast<void>(peer.get(0));
        peer.put(0, sent);
      }
      world.barrier();
      if (world.rank() == 1) {
        EXPECT_TRUE(std::ranges::equal(std::span(memory).first(count), sent));
        EXPECT_EQ(bytes_read_across(), count == least ? 2U << 20 : 0U);
      }
      world.barrier();
    }
  });
}

TEST(RemoteBuffer, IsFreeAfterATimeoutAndTheTargetGetsWhatItHeld) {
  const Flag is_locked;
  const Flag is_stopped;
  const Flag is_overwritten;
  Job job(2, attaching);
  const auto body = [&](Node& node) {
    Words memory(word_count);
    auto window = Window<std::uint64_t>::create(node.world(), memory);
    if (node.world().rank() == 0) {
      Words values = pattern(1);
      auto target = window.lock(1, Lock::exclusive);
      static_cast<void>(target.get(0));
      is_locked.raise();
      is_stopped.wait();
      EXPECT_EQ(error_of([&] { target.put(0, std::span(values), 10ms); }), Errc::timed_out);
      std::ranges::fill(values, 0);
      is_overwritten.raise();
      target.unlock();
    }
    node.world().barrier();
    EXPECT_TRUE(node.world().rank() == 0 || memory == pattern(1));
  };
  Child& origin = job.start(0, body);
  Child& target = job.start(1, body);
  is_locked.wait();
  target.stop();
  is_stopped.raise();
  is_overwritten.wait();
  target.resume();
  EXPECT_TRUE(origin.passes());
  EXPECT_TRUE(target.passes());
}

TEST(RemoteBuffer, OfAKilledRankGivesTheTargetAnErrorAndNoHang) {
  const Flag is_locked;
  const Flag is_stopped;
  const Flag is_lent;
  Job job(2, attaching);
  const auto body = [&](Node& node) {
    Words memory(word_count);
    auto window = Window<std::uint64_t>::create(node.world(), memory);
    if (node.world().rank() == 1) {
      EXPECT_EQ(error_of([&] { node.world().barrier(); }), Errc::peer_lost);
      EXPECT_EQ(error_of([&] { window.free(); }), Errc::peer_lost);
      return;
    }
    auto target = window.lock(1, Lock::exclusive);
    static_cast<void>(target.get(0));
    is_locked.raise();
    is_stopped.wait();
    target.put_async(0, std::span(memory));
    node.poll();
    is_lent.raise();
    pause();
  };
  Child& origin = job.start(0, body);
  Child& target = job.start(1, body);
  is_locked.wait();
  target.stop();
  is_stopped.raise();
  is_lent.wait();
  origin.kill();
  target.resume();
  EXPECT_TRUE(target.passes());
}

}  // namespace
}  // namespace oriel::test
