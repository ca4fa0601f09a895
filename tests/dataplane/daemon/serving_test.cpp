// What a dataplane does for programs that behave.
#include <gmock/gmock.h>

#include <grp.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "base/core_list.hpp"
#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr std::size_t bulk_size = (1 << 20) + 13;

TEST(Serving, AnAllocatedWindowNeedsNothingOfItsStoppedOwner) {
  const Dataplane dataplane;
  const Flag is_made, is_stopped, is_done;
  const auto bulk = bytes_from(bulk_size, 1);
  Job job(2);
  Child& owner = job.start(0, [&](Node& node) {
    auto window = Window<std::uint8_t>::allocate(node.world(), bulk_size + 1);
    const auto empty = Window<Word>::allocate(node.world(), 0);
    node.world().barrier();
    is_made.raise();
    node.world().barrier();
    EXPECT_TRUE(std::ranges::equal(window.local().first(bulk_size), bulk));
    EXPECT_EQ(window.local().back(), 7);
  });
  Child& origin = job.start(1, [&](Node& node) {
    auto window = Window<std::uint8_t>::allocate(node.world(), 0);
    auto empty = Window<Word>::allocate(node.world(), 0);
    node.world().barrier();
    is_stopped.wait();
    empty.lock(0, Lock::exclusive).flush();
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.put(0, bulk);
    EXPECT_EQ(epoch.fetch_add(bulk_size, 7), 0);
    epoch.flush();
    std::vector<std::uint8_t> back(bulk_size);
    epoch.get(0, back);
    epoch.unlock();
    EXPECT_EQ(back, bulk);
    is_done.raise();
    node.world().barrier();
  });
  is_made.wait();
  owner.stop();
  is_stopped.raise();
  is_done.wait();
  owner.resume();
  EXPECT_TRUE(owner.passes());
  EXPECT_TRUE(origin.passes());
}

TEST(Serving, AWindowOverPrivateMemoryIsTheStandbyThreads) {
  const Dataplane dataplane;
  const Flag is_done;
  Job(2).run([&](Node& node) {
    std::array<Word, 1> memory{41};
    auto window = Window<Word>::create(node.world(), memory);
    if (node.world().rank() == 0) return is_done.wait();
    EXPECT_EQ(window.lock(0, Lock::exclusive).fetch_add(0, 1), 41);
    EXPECT_EQ(figure(dataplane.id(), "window", "bytes"), 0);
    is_done.raise();
  });
}

TEST(Serving, OnlyMemoryFromOutsideTheAllocatorIsStaged) {
  const Dataplane dataplane;
  const auto bulk = bytes_from(bulk_size, 2);
  Job(2).run([&](Node& node) {
    Group& world = node.world();
    auto window = Window<std::uint8_t>::allocate(world, bulk_size);
    const Allocation allocation = node.allocate(bulk_size);
    std::vector<std::uint8_t> ordinary(bulk_size);
    const auto placed = [&] {
      return figure(dataplane.id(), "client", "bytes_placed_total", {{"rank", "1"}});
    };
    for (const bool is_shared : {false, true}) {
      const std::span<std::uint8_t> buffer = is_shared ? allocation.as<std::uint8_t>() : ordinary;
      if (world.rank() == 0) {
        std::ranges::copy(bulk, buffer.begin());
        world.send(1, 0, buffer);
        window.lock(0, Lock::exclusive).put(0, buffer);
        EXPECT_EQ(node.counters().frames_attached > 2 * bulk_size / 4096, is_shared);
        EXPECT_EQ(node.counters().frames_attached == 0, !is_shared);
      } else {
        world.receive(0, 0, buffer);
        EXPECT_TRUE(std::ranges::equal(buffer, bulk));
        std::ranges::fill(buffer, 0);
      }
      world.barrier();
      if (world.rank() == 1) {
        window.lock(0, Lock::shared).get(0, buffer);
        EXPECT_TRUE(std::ranges::equal(buffer, bulk));
        EXPECT_NEAR(double(placed()), is_shared ? 2 * bulk_size : 0, is_shared ? 4096 : 0);
      }
      world.barrier();
    }
  });
}

// Each round gives up at another point of the transfer.
TEST(Serving, BuffersThatWereGivenUpAreNeitherReadNorWrittenAgain) {
  const Dataplane dataplane;
  const auto bulk = bytes_from(bulk_size, 3);
  Job(2).run([&](Node& node) {
    Group& world = node.world();
    const Allocation allocation = node.allocate(bulk_size);
    const auto buffer = allocation.as<std::uint8_t>();
    for (int polls = 0; polls < 600; polls += 1 + polls / 4) {
      if (world.rank() == 0) std::ranges::copy(bulk, buffer.begin());
      world.barrier();
      bool is_received = false;
      if (world.rank() == 0) {
        const Request send = world.send_async(1, 0, buffer);
        for (int poll = 0; poll < polls; ++poll) node.poll();
      } else {
        static_cast<void>(world.probe(0, 0));
        Request receive = world.receive_async(0, 0, buffer);
        for (int poll = 0; poll < polls && !is_received; ++poll) is_received = !!receive.test();
        if (is_received) {
          EXPECT_TRUE(std::ranges::equal(buffer, bulk));
        } else {
          is_received = error_of([&] { receive.wait(0s); }) != Errc::timed_out;
        }
      }
      std::ranges::fill(buffer, 0xee);
      if (world.rank() == 1 && !is_received) {
        std::vector<std::uint8_t> whole(bulk_size);
        world.receive(0, 0, whole);
        EXPECT_EQ(whole, bulk);
      }
      world.barrier();
      EXPECT_EQ(std::ranges::count(buffer, 0xee), bulk_size);
    }
  });
}

void count_in_a_ring(Node& node) {
  Group& world = node.world();
  const int size = world.size();
  auto window = Window<Word>::allocate(world, 1);
  for (Rank rank = 0; rank < size; ++rank) {
    auto epoch = window.lock(rank, Lock::exclusive);
    epoch.put(0, epoch.get(0) + 1);
  }
  const auto sent = bytes_from(50'000, world.rank());
  std::vector<std::uint8_t> received(sent.size());
  Request send = world.send_async((world.rank() + 1) % size, 0, sent);
  const Status status = world.receive(any_source, 0, received);
  send.wait();
  EXPECT_EQ(received, bytes_from(50'000, status.source));
  world.barrier();
  EXPECT_EQ(window.local()[0], size);
}

TEST(Serving, ThirtyTwoProgramsAtOnce) {
  const Dataplane dataplane;
  Job(32).run([&](Node& node) {
    count_in_a_ring(node);
    if (node.world().rank() != 0) return;
    EXPECT_EQ(figure(dataplane.id(), "core", "clients"), 32);
  });
}

TEST(Serving, TwoCoresShareTheProgramsAndHandEachOtherFrames) {
  if (base::allowed_cores().size() < 2) GTEST_SKIP() << "needs two cores";
  const Dataplane dataplane({}, "memif", 2);
  Job(4).run([&](Node& node) {
    count_in_a_ring(node);
    if (node.world().rank() != 0) return;
    const std::map<std::string, std::string> last{{"core", last_cores(1)}};
    EXPECT_EQ(figure(dataplane.id(), "core", "clients", last), 2);
    EXPECT_GT(figure(dataplane.id(), "core", "frames_handed_over_total", last), 0);
  });
}

TEST(Serving, AnIdleCoreSleepsUnlessToldToSpin) {
  for (const bool spins : {false, true}) {
    const Dataplane dataplane(spins ? Words{"--spin"} : Words{});
    Job(2).run(count_in_a_ring);
    const auto naps = [&] { return figure(dataplane.id(), "core", "naps_total"); };
    if (!spins) await([&, before = naps()] { return naps() > before + 10; });
    EXPECT_EQ(naps() == 0, spins);
  }
}

TEST(Attaching, WithoutADataplaneNamesTheSocket) {
  EXPECT_THAT(
      refusal(Errc::wire_unavailable, [] { Node({.progress = "dataplane:/no/such.sock"}); }),
      HasSubstr("/no/such.sock"));
}

TEST(Attaching, PastTheMostClientsIsRefusedUntilOneLeaves) {
  const Dataplane dataplane({"--max-clients=1"});
  EXPECT_TRUE(Child([&] {
                {
                  const Node first;
                  EXPECT_THAT(refusal(Errc::too_many_clients, [] { Node(); }),
                              HasSubstr("max_clients"));
                }
                await([] { return !error_of([] { Node(); }); });
              }).passes());
}

TEST(Attaching, GivesAQuotaOfMemoryThatFreeingReturns) {
  const Dataplane dataplane({"--client-memory-mib=2"});
  Job(1).run([](Node& node) {
    const auto make = [&] { return Window<std::uint8_t>::allocate(node.world(), bulk_size); };
    Allocation first = node.allocate(bulk_size);
    first.bytes()[0] = std::byte{1};
    EXPECT_THAT(refusal(Errc::out_of_memory, [&] { (void)node.allocate(bulk_size); }),
                HasSubstr("client_memory_mib"));
    EXPECT_THAT(refusal(Errc::out_of_memory, make), HasSubstr("2 MiB"));
    first = {};
    for (int round = 0; round < 100; ++round) {
      auto window = make();
      EXPECT_EQ(window.lock(0, Lock::shared).fetch_add(0, 1), 0);
    }
  });
}

TEST(Attaching, IsUpToTheSocketsPermissions) {
  constexpr uid_t nobody = 65534;
  if (::geteuid() != 0) GTEST_SKIP() << "needs root, to become another user";
  for (const bool is_open : {false, true}) {
    const Dataplane dataplane(is_open ? Words{"--socket-group=nogroup"} : Words{});
    std::filesystem::permissions(std::filesystem::path(dataplane.socket()).parent_path(),
                                 std::filesystem::perms(0755));
    EXPECT_TRUE(Child([&] {
                  ASSERT_TRUE(::setgroups(0, nullptr) == 0 && ::setgid(nobody) == 0 &&
                              ::setuid(nobody) == 0);
                  if (is_open) return Job(2).run(count_in_a_ring);
                  EXPECT_THAT(refusal(Errc::permission_denied, [] { Node(); }),
                              HasSubstr("permissions"));
                }).passes());
  }
}

TEST(Attaching, ReachesOneDataplaneAtEachSocket) {
  Dataplane first;
  const Words again =
      logging({"dataplane", "--wire=memif", "--cores", last_cores(1), "--socket", first.socket()});
  const Outcome refused = cli::testing::run(again);
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.lines, ::testing::Contains(HasSubstr("a process listens there")));
  Job(1).run(count_in_a_ring);

  first.end(SIGKILL);
  Command successor(again);
  EXPECT_THAT(successor.read_line(), HasSubstr("listening at"));
  Job(1).run(count_in_a_ring);
}

}  // namespace
}  // namespace oriel::test
