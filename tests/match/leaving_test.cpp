// What becomes of sends and receives when their peer leaves the job, or is lost.
#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

/// Rank 1 leaves, and rank 0 stays.
class PeerLeaves : public testing::Test {
 public:
  PeerLeaves() { network.connect(); }

  void send_tags(Tag count) {
    for (Tag tag = 0; tag < count; ++tag) network[1].messages().send(0, tag, data, false);
  }
  void leave() {
    network[1].messages().before_leaving();
    network.run_for(1ms);
    store.mark_left(1);
    stayer.on_left(1);
  }
  /// As the program's wait does, it gives up once nothing can come.
  Errc wait(match::Receive& posted) {
    EXPECT_TRUE(network.run_until([&] {
      return posted.done || (posted.message == nullptr && stayer.receiver().is_exhausted(1));
    }));
    return stayer.cancel(posted) ? Errc::peer_lost : posted.error;
  }
  Errc receive(Tag tag) { return wait(stayer.receive(1, tag, buffer)); }
  Errc probe(Tag tag) {
    Errc outcome = Errc::would_block;
    EXPECT_TRUE(network.run_until([&] {
      Status found;
      outcome = stayer.receiver().probe({1, tag}, found);
      return outcome != Errc::would_block;
    }));
    return outcome;
  }

  const Data data = pattern(8);
  Data buffer = Data(8);
  Network network{{.unexpected_limit = 0}};
  match::Matcher& stayer = network[0].messages();
  match::MessageStore& store = network[0].endpoint().store;
};

TEST_F(PeerLeaves, AndReceivesFailOnceItsMessagesAreUsedUp) {
  match::Receive& early = stayer.receive(1, 5, buffer);
  const match::Receive& from_anyone = stayer.receive(any_source, 5, buffer);
  send_tags(2);
  leave();
  EXPECT_EQ(wait(early), Errc::peer_lost);
  EXPECT_FALSE(from_anyone.done);
  EXPECT_EQ(probe(5), Errc::peer_lost);
  EXPECT_EQ(receive(1), success);
  EXPECT_EQ(receive(any_tag), success);
  EXPECT_EQ(receive(any_tag), Errc::peer_lost);
}

TEST_F(PeerLeaves, AndItsBacklogIsSearchedBeforeAReceiveOrProbeFails) {
  constexpr Tag count = 3000;
  match::Receive& early = stayer.receive(1, count, buffer);
  send_tags(count);
  leave();
  EXPECT_EQ(wait(early), Errc::peer_lost);
  EXPECT_EQ(probe(count), Errc::peer_lost);
  EXPECT_EQ(probe(count - 1), success);
  EXPECT_EQ(receive(count - 1), success);
  EXPECT_EQ(probe(count - 1), Errc::peer_lost);
  EXPECT_EQ(receive(count - 1), Errc::peer_lost);
  for (Tag tag = 0; tag < count - 1; ++tag) ASSERT_EQ(receive(any_tag), success);
  EXPECT_EQ(receive(any_tag), Errc::peer_lost);
}

TEST_F(PeerLeaves, AndOnlySendsThatNeedItsReceiveFail) {
  const match::Send& rendezvous = stayer.send(1, 0, data, true);
  leave();
  EXPECT_EQ(network.wait(rendezvous), Errc::peer_lost);
  EXPECT_EQ(network.wait(stayer.send(1, 0, data, true)), Errc::peer_lost);
  EXPECT_EQ(network.wait(stayer.send(1, 0, data, false)), success);
  const match::Send* last = nullptr;
  for (int sent = 0; sent < 2000; ++sent) last = &stayer.send(1, 0, data, false);
  EXPECT_EQ(network.wait(*last), success);
  EXPECT_EQ(stayer.try_send(1, 0, data), success);
  stayer.give_up(stayer.send(1, 0, data, true));
  network.settle();
  EXPECT_EQ(store.unfinished_sends(), 0U);
  EXPECT_TRUE(store.lost_sends.empty());
}

TEST_F(PeerLeaves, BeforeAnyContactAndItsSuccessorStartsAfresh) {
  leave();
  EXPECT_EQ(receive(0), Errc::peer_lost);
  EXPECT_EQ(network.wait(stayer.send(1, 0, data, true)), Errc::peer_lost);
  network.restart(1);
  network.connect(1, 0);
  network.settle();
  const match::Receive& later = stayer.receive(1, 0, buffer);
  send_tags(1);
  EXPECT_EQ(network.wait(later), success);
}

TEST_F(PeerLeaves, AbruptlyAndASendThatWasGivenUpIsNotedAsLost) {
  stayer.give_up(stayer.send(1, 7, data, true));
  network.settle();
  EXPECT_EQ(store.unfinished_sends(), 1U);
  network[0].endpoint().peers.connect(1).fail(Errc::peer_lost);
  network.settle();
  EXPECT_EQ(store.unfinished_sends(), 0U);
  ASSERT_EQ(store.lost_sends.size(), 1U);
  EXPECT_EQ(store.lost_sends.at(1).tag, 7U);
  EXPECT_EQ(store.lost_sends.at(1).cause, Errc::peer_lost);
}

TEST(LostSends, ToOnePeerDoNotHideThoseToAnother) {
  Network network({.ranks = 3});
  match::Matcher& sender = network[0].messages();
  for (const Rank peer : {1, 2}) {
    network.connect(0, peer);
    sender.give_up(sender.send(peer, 10 + peer, {}, true));
    network.settle();
    network[0].endpoint().peers.connect(peer).fail(Errc::peer_lost);
    network.settle();
  }
  const auto& lost = network[0].endpoint().store.lost_sends;
  ASSERT_EQ(lost.size(), 2U);
  EXPECT_EQ(lost.at(1).tag, 11U);
  EXPECT_EQ(lost.at(2).tag, 12U);
}

}  // namespace
}  // namespace oriel::simulation
