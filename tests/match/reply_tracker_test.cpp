// Which departed clients' ranks a server holds back.
#include "match/reply_tracker.hpp"

#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using transport::RankHold;

struct LastHold final : transport::Listener {
  void hold(Rank /*rank*/, RankHold reason) noexcept override { last = reason; }
  void stop_admitting() noexcept override {}

  RankHold last = RankHold::none;
};

TEST(ReplyTracker, TakesALastMessageForAGoodbyeOnlyIfAnotherClientEndedOnItsTag) {
  LastHold holds;
  Network network({.ranks = 3});
  transport::Peers& peers = network[0].endpoint().peers;
  peers.set_listener(holds);
  match::ReplyTracker tracker(peers);
  // The client is answered once, and leaves two messages that the server receives afterwards.
  const auto serve = [&](Rank client) {
    tracker.on_received(client, 0, 1);
    tracker.on_sent(client);
    tracker.on_lost(client, 1, true);
    tracker.on_received(client, 0, 2);
    const RankHold after_first = holds.last;
    tracker.on_received(client, 0, 2);
    return std::pair(after_first, holds.last);
  };
  EXPECT_EQ(serve(1), std::pair(RankHold::unanswered, RankHold::unanswered));
  EXPECT_EQ(serve(2).first, RankHold::partly_answered);
}

}  // namespace
}  // namespace oriel::simulation
