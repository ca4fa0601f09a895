// A client that leaves while the network between it and its server is out.
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

/// The router drops all that the client's host sends, until this is destroyed.
class Blackhole {
 public:
  Blackhole() { EXPECT_TRUE(shell("ip -n $ROUTER rule add iif port1 blackhole")); }
  Blackhole(const Blackhole&) = delete;
  Blackhole& operator=(const Blackhole&) = delete;
  ~Blackhole() { EXPECT_TRUE(shell("ip -n $ROUTER rule delete iif port1 blackhole")); }
};

constexpr const char* address_behind_router = "198.18.0.1:7000";

TEST(AnOutage, ShorterThanThePeerTimeoutDelaysTheLastSendButDoesNotLoseIt) {
  const Options patient{.peer_timeout = 60s};
  if (launched_rank() == 0) {
    Node server = Node::listen(address_behind_router, patient);
    EXPECT_EQ(receive_word(server.world(), any_source, 1), 7U);
    return;
  }
  std::jthread mender;
  Node client = Node::connect(address_behind_router, patient);
  mender =
      std::jthread([outage = std::make_unique<Blackhole>()] { std::this_thread::sleep_for(6s); });
  send_word(client.world(), 0, 1, 7);
}

TEST(AnOutage, LongerThanThePeerTimeoutIsReportedToTheClientAlone) {
  std::vector<Error> failures;
  const Options hasty{.peer_timeout = 2s,
                      .failure_handler = [&](const Error& error) { failures.push_back(error); }};
  if (launched_rank() == 0) {
    {
      Node server = Node::listen(address_behind_router, hasty);
      const Rank client = server.world().receive(any_source, 1, {}).source;
      EXPECT_ERROR(peer_lost, server.world().receive(client, 2, {}));
    }
    EXPECT_TRUE(failures.empty());
    return;
  }
  std::optional<Blackhole> outage;
  {
    Node client = Node::connect(address_behind_router, hasty);
    client.world().send_synchronous(0, 1, {});
    outage.emplace();
    client.world().send(0, 2, {});
  }
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_ERROR_NAMING(peer_lost, "may not have arrived", [&] { throw Error(failures[0]); }());
}

}  // namespace
}  // namespace oriel::test
