// Threads that attach and detach regions while others reach them.
#include <atomic>
#include <thread>

#include "tests/threads/runs.hpp"

namespace oriel::test {
namespace {

using namespace runs;
using ThreadRegions = Job;

// A region is freed straight after its detach, so a late access to it is a sanitizer's to report.
TEST_F(ThreadRegions, ComeAndGoWhileOthersAreReachedAndTheyThemselvesAreSought) {
  constexpr std::size_t fleeting = 1 << 20;
  constexpr Word mark = 7;
  Words lasting(long_run);
  auto window = Window<Word>::create_dynamic(world);
  window.attach(0, lasting);
  world.barrier();

  std::atomic<int> accessing = 2;
  const auto reach_lasting = [&](Word round) {
    auto epoch = window.lock(next, Lock::shared);
    const Words sent = run_of(length_in(round), round);
    Words read(sent.size());
    epoch.put(0, sent);
    epoch.flush();
    epoch.get(0, read);
    EXPECT_EQ(read, sent);
  };
  const auto seek_fleeting = [&](Word round) {
    auto epoch = window.lock(next, Lock::shared);
    const Words marks(length_in(round), mark);
    Words read(marks.size());
    try {
      epoch.put_async(fleeting, marks);
      epoch.get_async(fleeting, read);
      epoch.unlock();
      EXPECT_EQ(read, marks);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::not_attached) << error.what();
    }
  };
  in_threads(4, [&](int thread) {
    if (thread < 2) {
      for (Word round = 0; round < 3 * rounds; ++round) {
        thread == 0 ? reach_lasting(round) : seek_fleeting(round);
      }
      --accessing;
    }
    while (thread >= 2 && accessing != 0) {
      Words region(long_run, mark);
      const std::size_t index = (thread - 1) * fleeting;
      window.attach(index, region);
      window.sync();
      window.detach(index);
      EXPECT_EQ(region, Words(long_run, mark));
    }
  });
  world.barrier();
  EXPECT_EQ(lasting, run_of(long_run, 3 * rounds - 1));
}

// Its reply takes many frames, so that the detach can fall between two.
TEST_F(ThreadRegions, ALongGetThatMeetsADetachGivesTheRegionsBytesOrFails) {
  constexpr std::size_t size = 256 * kibibyte;
  const Bytes contents = pattern(size, 1);
  Bytes region = contents;
  auto window = Window<std::uint8_t>::create_dynamic(world);
  std::atomic<bool> reading = true;
  in_threads(2, [&](int thread) {
    while (thread == 0 && reading) {
      window.attach(0, region);
      window.sync();
      window.detach(0);
      scribble(region);
      std::this_thread::yield();
      region = contents;
    }
    if (thread == 0) return;
    auto epoch = window.lock(next, Lock::shared);
    for (Word round = 0; round < 10 * rounds; ++round) {
      Bytes read(size);
      Status status;
      Request get = epoch.get_request(0, read);
      const std::error_code outcome = retry([&] { return get.try_wait(status); });
      if (outcome == Errc::not_attached) continue;
      EXPECT_EQ(outcome, no_error);
      EXPECT_TRUE(same(read, contents));
    }
    epoch.unlock();
    world.barrier();
    reading = false;
  });
}

}  // namespace
}  // namespace oriel::test
