// Two rails through the router of in_namespaces, which rank 0 disturbs while both ranks work.
#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

void on_router(const std::string& command) {
  ASSERT_TRUE(shell("ip netns exec \"$ROUTER\" " + command)) << command;
}

void drop_on_router(const std::string& rule) {
  on_router("nft 'flush ruleset; table ip t { chain c { type filter hook forward priority 0; " +
            rule + (rule.empty() ? "" : " drop;") + " }; }'");
}

enum class Outage { silent, far_end_down, own_end_down };

void set_rail(int rail, Outage outage, bool is_up) {
  const std::string state = is_up ? " up" : " down";
  const std::string port = "port" + std::to_string(2 * rail);
  if (outage == Outage::silent) return drop_on_router(is_up ? "" : "iifname " + port);
  if (outage == Outage::far_end_down) return on_router("ip link set " + port + state);
  ASSERT_TRUE(shell("ip link set wire" + std::to_string(rail) + state));
  if (!is_up) return;
  // The kernel dropped the route with the link, and udp follows the kernel's table.
  const std::string subnet = "198.18." + std::to_string(2 * rail);
  ASSERT_TRUE(shell("ip route replace " + subnet + ".0/23 via " + subnet + ".254"));
}

std::size_t bytes_received_on(int rail) {
  const std::string name = "wire" + std::to_string(rail) + ":";
  std::ifstream table("/proc/thread-self/net/dev");
  std::size_t bytes = 0;
  for (std::string word; table >> word;) {
    if (word == name) table >> bytes;
  }
  return bytes;
}

/// In each round the ranks swap a message, rewrite each other's window and draw a ticket.
class Railed : public Job {
 protected:
  static constexpr std::size_t size = 256 * kibibyte + 13;

  /// Runs rounds for as long as `disturb` runs on rank 0.
  void work_during(const std::function<void()>& disturb) {
    auto bulk = Window<std::uint8_t>::allocate(world, size);
    auto tickets = Window<Word>::allocate(world, 1);
    std::atomic<bool> is_over = false;
    // A failure ends the process, and must not wait for this thread.
    std::thread([&] {
      if (me == 0) disturb();
      is_over = true;
    }).detach();
    Bytes inbox(size);
    for (int are_done = 0; are_done == 0; ++rounds) {
      const Steady::time_point start = Steady::now();
      const Bytes mine = pattern(size, 2 * rounds + me);
      const Bytes theirs = pattern(size, 2 * rounds + next);
      bulk.lock(next, Lock::exclusive).put(0, mine);
      Request arrival = world.receive_async(next, 1, inbox);
      world.send(next, 1, mine);
      arrival.wait();
      ASSERT_TRUE(same(inbox, theirs));
      ASSERT_TRUE(same(bulk.local(), theirs));
      ASSERT_EQ(tickets.lock(next, Lock::shared).fetch_add(0, 1), rounds);
      are_done = is_over ? 1 : 0;
      world.allreduce(std::span(&are_done, 1), Reduction::min);
      longest_round = std::max(longest_round, Steady::now() - start);
    }
  }

  void await_rounds(Word count) const {
    for (const Word end = rounds + count; rounds < end;) std::this_thread::sleep_for(1ms);
  }
  /// Waits until the rail carries a quarter of some rounds' traffic, which keepalives never do.
  void await_bulk_on(int rail) const {
    for (;;) {
      const std::size_t own = bytes_received_on(rail);
      const std::size_t other = bytes_received_on(1 - rail);
      await_rounds(4);
      if (3 * (bytes_received_on(rail) - own) > bytes_received_on(1 - rail) - other) return;
    }
  }

  std::atomic<Word> rounds = 0;
  Steady::duration longest_round{};
};

TEST_F(Railed, WorkGoesOnWithoutEitherRailAndReturnsToIt) {
  work_during([this] {
    for (const Outage outage : {Outage::silent, Outage::far_end_down, Outage::own_end_down}) {
      for (const int rail : {0, 1}) {
        await_bulk_on(rail);
        set_rail(rail, outage, false);
        await_rounds(20);
        set_rail(rail, outage, true);
        await_bulk_on(rail);
      }
    }
  });
  if (me == 0) std::cout << "the longest round took " << longest_round / 1.0ms << " ms\n";
}

// ORIEL_SOAK_SECONDS says for how long.
TEST_F(Railed, ASoakWithLossAndFlappingLinksKeepsEveryByteAndNoMemory) {
  const std::chrono::seconds length(environment_number("ORIEL_SOAK_SECONDS", 2));
  std::size_t warm = 0;
  int flaps = 0;
  std::jthread gauge([&] {
    std::this_thread::sleep_for(length / 2.0);
    warm = resident_bytes();
  });
  work_during([&] {
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
    drop_on_router("numgen random mod 100 lt 2");
    for (const auto end = Steady::now() + length; Steady::now() < end; ++flaps) {
      const Outage outage = random() % 2 == 0 ? Outage::far_end_down : Outage::own_end_down;
      const auto rails = 1 + random() % 3;  // a bit for each
      for (const bool is_up : {false, true}) {
        for (const int rail : {0, 1}) {
          if ((rails >> rail & 1) != 0) set_rail(rail, outage, is_up);
        }
        std::this_thread::sleep_for(random() % 500 * 1ms);
      }
      await_rounds(1);
    }
    drop_on_router("");
  });
  gauge.join();
  const std::size_t last = resident_bytes();
  std::cout << "rank " << me << ": " << rounds << " rounds, " << flaps << " flaps, "
            << node.counters().frames_resent << " frames resent; " << warm / kibibyte
            << " KiB resident halfway, and " << last / kibibyte << " at the end\n";
  EXPECT_GT(node.counters().frames_resent, 0U);
  if (ORIEL_TEST_SANITIZED == 0) {
    EXPECT_LE(last, warm + 4 * mebibyte);
  }
}

}  // namespace
}  // namespace oriel::test
