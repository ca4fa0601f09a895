// What happens when a program, or the dataplane itself, stops or dies.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

std::size_t entries_in(pid_t process, const std::string& directory) {
  const std::filesystem::directory_iterator entries("/proc/" + std::to_string(process) + directory);
  return std::distance(begin(entries), end(entries));
}

std::size_t resident_kib(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  std::size_t size = 0;
  for (std::string word; status >> word && word != "VmRSS:";) {
  }
  status >> size;
  return size;
}

TEST(AProgram, ThatIsKilledAThousandTimesLeavesNothingBehind) {
#ifdef __SANITIZE_ADDRESS__
  // Otherwise the sanitizer itself keeps what is freed.
  ::setenv("ASAN_OPTIONS", "quarantine_size_mb=0", 1);
#endif
  const Dataplane dataplane({"--telemetry=off"});
  const auto held = [&] {
    return std::pair(entries_in(dataplane.id(), "/fd"), entries_in(dataplane.id(), "/task"));
  };
  const auto idle = held();
  const auto cycle = [&](int count) {
    for (int round = 0; round < count; ++round) {
      const Flag is_busy;
      const Child program([&] {
        Node node;
        auto window = Window<Word>::allocate(node.world(), 1 << 16);
        const std::vector<Word> values(1 << 16, round);
        for (auto epoch = window.lock(0, Lock::exclusive);; is_busy.raise()) epoch.put(0, values);
      });
      // Some die while they attach.
      round % 8 == 0 ? std::this_thread::sleep_for(std::chrono::microseconds(round * 2))
                     : is_busy.wait();
    }
    await([&] { return held() == idle; });
    return resident_kib(dataplane.id());
  };
  const std::size_t warm = cycle(100);
  EXPECT_LT(cycle(1000), warm + 4096) << "each cycle moved 512 KiB";
}

TEST(AProgram, ThatIsKilledLosesItsLocksAndItsPeersHearOfIt) {
  const Dataplane dataplane;
  const Flag is_held, is_over;
  Job job(2);
  Child& survivor = job.start(0, [&](Node& node) {
    auto window = Window<Word>::allocate(node.world(), 1);
    is_held.wait();
    EXPECT_EQ(window.lock(0, Lock::exclusive).get(0), 5);
    EXPECT_EQ(error_of([&] { node.world().receive(1, 0, {}); }), Errc::peer_lost);
    EXPECT_EQ(error_of([&] { window.lock(1, Lock::shared).flush(); }), Errc::peer_lost);
  });
  Child& victim = job.start(1, [&](Node& node) {
    auto window = Window<Word>::allocate(node.world(), 1);
    auto epoch = window.lock(0, Lock::shared);
    epoch.fetch_add(0, 5);
    // A child that keeps the socket open must not keep the locks too.
    if (::fork() == 0) {
      for (int left = 100'000; left > 0 && !is_over.is_raised(); --left) ::usleep(1000);
      ::_exit(0);
    }
    is_held.raise();
    ::pause();
  });
  await([&] { return figure(dataplane.id(), "window", "lock_waiters") == 1; });
  victim.kill();
  EXPECT_TRUE(survivor.passes());
  dataplane.await_clients(0);
  is_over.raise();
}

// Each group has credit of its own, so together they bring more than the dataplane keeps.
TEST(AProgram, ThatStopsReadingHoldsUpOnlyThoseWhoFloodItAndLosesNothing) {
  constexpr int groups = 64;
  constexpr int messages = 28;
  const Dataplane dataplane;
  const Flag is_ready, is_stopped, is_backed_up, has_visited;
  const auto body = [&](Node& node) {
    auto window = Window<Word>::allocate(node.world(), 1);
    std::vector<Group> all(groups);
    for (Group& group : all) group = node.world().duplicate();
    if (node.world().rank() == 2) {
      is_backed_up.wait();
      node.world().send(0, 0, {});
      for (Word visit = 0; visit < 3; ++visit) {
        EXPECT_EQ(window.lock(0, Lock::exclusive).fetch_add(0, 1), visit);
      }
      return has_visited.raise();
    }
    node.world().rank() == 0 ? is_ready.raise() : is_stopped.wait();
    for (unsigned seed = 0; Group & group : all) {
      for (int left = messages; left > 0; --left) {
        const auto sent = bytes_from(eager_limit, ++seed);
        std::vector<std::uint8_t> received(eager_limit);
        if (group.rank() == 1) {
          group.send(0, 0, sent);
        } else {
          group.receive(1, 0, received);
          ASSERT_EQ(received, sent);
        }
      }
    }
  };
  Job job(3);
  Child& reader = job.start(0, body);
  Child& writer = job.start(1, body);
  Child& origin = job.start(2, body);
  is_ready.wait();
  reader.stop();
  is_stopped.raise();
  const auto backlog = [&] { return figure(dataplane.id(), "client", "backlog_bytes"); };
  await([&] { return backlog() >= 8 << 20; });
  { const Bystanders unharmed; }
  is_backed_up.raise();
  has_visited.wait();
  EXPECT_LT(backlog(), 9 << 20);
  reader.resume();
  EXPECT_TRUE(reader.passes());
  EXPECT_TRUE(writer.passes());
  EXPECT_TRUE(origin.passes());
}

class TheDataplane : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, TheDataplane, ::testing::Values(SIGKILL, SIGTERM));

TEST_P(TheDataplane, ThatEndsFailsEveryWaitAndEveryLaterCall) {
  Dataplane dataplane;
  const Flag is_held;
  const auto body = [&](Node& node) {
    Group& world = node.world();
    auto window = Window<Word>::allocate(world, 1);
    const auto expect_loss = [](const std::function<void()>& call) {
      EXPECT_THAT(refusal(Errc::dataplane_lost, call), ::testing::HasSubstr("dataplane"));
    };
    if (world.rank() == 0) {
      auto epoch = window.lock(0, Lock::exclusive);
      is_held.raise();
      expect_loss([&] { world.receive(any_source, 0, {}); });
      expect_loss([&] { epoch.unlock(); });
    } else {
      is_held.wait();
      expect_loss([&] { window.lock(0, Lock::exclusive).flush(); });
    }
    expect_loss([&] { world.send(1 - world.rank(), 0, {}); });
    expect_loss([&] { world.barrier(); });
  };
  Job job(2);
  const std::array ranks{&job.start(0, body), &job.start(1, body)};
  await([&] { return figure(dataplane.id(), "window", "lock_waiters") == 1; });
  EXPECT_EQ(dataplane.end(GetParam()).status, GetParam() == SIGTERM ? 0 : -SIGKILL);
  EXPECT_EQ(std::filesystem::exists(dataplane.socket()), GetParam() == SIGKILL);
  for (Child* rank : ranks) EXPECT_TRUE(rank->passes());
}

TEST(Sigterm, AppliesNoWriteThatWaitsBehindALock) {
  Dataplane dataplane;
  const Flag is_held, has_ended;
  const auto body = [&](Node& node) {
    auto window = Window<Word>::allocate(node.world(), 1);
    if (node.world().rank() == 1) is_held.wait();
    auto epoch = window.lock(0, node.world().rank() == 0 ? Lock::shared : Lock::exclusive);
    if (node.world().rank() == 1) epoch.put(0, 7);
    is_held.raise();
    has_ended.wait();
    EXPECT_EQ(window.local()[0], 0);
    EXPECT_EQ(error_of([&] { epoch.unlock(); }), Errc::dataplane_lost);
  };
  Job job(2);
  const std::array ranks{&job.start(0, body), &job.start(1, body)};
  await([&] { return figure(dataplane.id(), "window", "lock_waiters") == 1; });
  EXPECT_EQ(dataplane.end(SIGTERM).status, 0);
  has_ended.raise();
  for (Child* rank : ranks) EXPECT_TRUE(rank->passes());
}

// The faults make sure that some of the messages have to be sent again.
TEST(Sigterm, DeliversWhatProgramsHadSentAlthoughTheirPeerIsStopped) {
  constexpr unsigned messages = 24;
  const Flag has_met, is_stopped, has_sent;
  Job job(2, "memif");
  Child& receiver = job.start(0, [&](Node& node) {
    node.world().barrier();
    has_met.raise();
    for (unsigned number = 0; number < messages; ++number) {
      std::vector<std::uint8_t> received(3000);
      node.world().receive(1, 0, received);
      EXPECT_EQ(received, bytes_from(3000, number));
    }
    EXPECT_EQ(error_of([&] { node.world().receive(1, 0, {}); }), Errc::peer_lost);
  });
  Dataplane dataplane;
  Child sender([&] {
    Options options = job.options_of(1);
    options.faults = "drop=0.3,seed=1";
    Node node(options);
    node.world().barrier();
    is_stopped.wait();
    for (unsigned number = 0; number < messages; ++number) {
      node.world().send(0, 0, std::span<const std::uint8_t>(bytes_from(3000, number)));
    }
    has_sent.raise();
    EXPECT_EQ(error_of([&] { node.world().receive(0, 0, {}); }), Errc::dataplane_lost);
  });
  has_met.wait();
  await([&] { return figure(dataplane.id(), "peer", "frames_received_total") > 0; });
  receiver.stop();
  is_stopped.raise();
  has_sent.wait();
  ::kill(dataplane.id(), SIGTERM);
  EXPECT_THAT(dataplane.read_line(), ::testing::HasSubstr("draining"));
  receiver.resume();
  EXPECT_EQ(dataplane.end(0).status, 0);
  EXPECT_TRUE(receiver.passes());
  EXPECT_TRUE(sender.passes());
}

TEST(Sigterm, EndsTheDataplaneAlthoughAPeerNeverTakesWhatIsLeft) {
  const Flag has_met, is_stopped, has_sent;
  Job job(2, "memif");
  Child& receiver = job.start(0, [&](Node& node) {
    node.world().barrier();
    has_met.raise();
    EXPECT_EQ(error_of([&] { node.world().receive(1, 1, {}); }), Errc::peer_lost);
  });
  Dataplane dataplane;
  Child sender([&] {
    Node node(job.options_of(1));
    node.world().barrier();
    is_stopped.wait();
    node.world().send(0, 0, {});
    has_sent.raise();
    EXPECT_EQ(error_of([&] { node.world().receive(0, 0, {}); }), Errc::dataplane_lost);
  });
  has_met.wait();
  receiver.stop();
  is_stopped.raise();
  has_sent.wait();
  EXPECT_EQ(dataplane.end(SIGTERM).status, 0);
  EXPECT_TRUE(sender.passes());
  receiver.resume();
  EXPECT_TRUE(receiver.passes());
}

}  // namespace
}  // namespace oriel::test
