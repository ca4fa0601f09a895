// Which clients' rings a server looks at, and that it misses no frame for that.
#include "drivers/shm/service_driver.hpp"

#include <gtest/gtest.h>
#include <poll.h>

#include <array>
#include <future>
#include <list>

namespace oriel::drivers::shm {
namespace {

using namespace std::chrono_literals;

/// A server whose clients have all been silent for long enough to count as idle.
class IdleClients : public testing::Test {
 public:
  static constexpr std::size_t count = 60;

  void SetUp() override {
    auto dialling = std::async(std::launch::async, [this] {
      while (clients.size() < count) clients.emplace_back(pool, counters, address, now + 60s);
    });
    while (dialling.wait_for(1ms) != std::future_status::ready) server.accept_clients(now);
    dialling.get();
    let_clients_fall_idle();
  }

  void let_clients_fall_idle() {
    for (int sweep = 0; sweep < 4; ++sweep) server.accept_clients(now);
    ASSERT_EQ(poll(), 0U);
  }
  void send_from(ShmServiceDriver& client) {
    pools::FragmentPtr frame = pool.take_copy(std::as_bytes(std::span(address)));
    frame->route = 0;
    client.transmit({&frame, 1});
  }
  std::size_t poll() {
    std::array<pools::FragmentPtr, count> frames;
    return server.receive(frames);
  }
  [[nodiscard]] bool would_wake() const {
    pollfd watched{server.descriptor(), POLLIN, 0};
    return ::poll(&watched, 1, 0) > 0;
  }

  const Time now = Clock::now();
  const std::string address = "@oriel-idle-clients-" + std::to_string(::getpid());
  Counters counters;
  pools::FragmentPool pool{{256, ShmServiceDriver::largest_frame, 0, false}};
  ShmServiceDriver server{pool, counters, address, count};
  std::list<ShmServiceDriver> clients;
};

// Every ring has a frame, so the frames that a poll finds count the rings that it has looked at.
TEST_F(IdleClients, CostAPollOnlyAFewLooksAndAreAllFoundInTurn) {
  for (ShmServiceDriver& client : clients) send_from(client);
  std::size_t found = poll();
  found += poll();
  EXPECT_LE(found, 4U);
  for (std::size_t polls = 0; polls < count / 4; ++polls) found += poll();
  EXPECT_EQ(found, count);
}

TEST_F(IdleClients, AreFoundByTheNextSweepHoweverSeldomTheServerPolls) {
  for (ShmServiceDriver& client : clients) send_from(client);
  server.accept_clients(now);
  EXPECT_EQ(poll(), count);
}

TEST_F(IdleClients, WakeAServerThatSleepsEachTimeTheyReturn) {
  for (int turn = 0; turn < 2; ++turn) {
    for (ShmServiceDriver& client : clients) {
      server.arm();
      ASSERT_FALSE(would_wake());
      send_from(client);
      ASSERT_TRUE(would_wake());
      server.arm();
      ASSERT_EQ(poll(), 1U);
    }
    let_clients_fall_idle();
  }
}

// The sweep comes last in the poll before a sleep.
TEST_F(IdleClients, StillWakeAServerThatSweepsJustAfterTheirFrame) {
  server.arm();
  ASSERT_EQ(poll(), 0U);
  send_from(clients.back());
  server.accept_clients(now);
  EXPECT_TRUE(would_wake());
}

TEST_F(IdleClients, DelayNoClientThatKeepsSending) {
  send_from(clients.back());
  server.accept_clients(now);
  for (int turn = 0; turn < 10; ++turn) {
    ASSERT_EQ(poll(), 1U);
    server.accept_clients(now);
    send_from(clients.back());
    EXPECT_FALSE(would_wake());
  }
}

}  // namespace
}  // namespace oriel::drivers::shm
