// A message that was taken out of a backlog, and whose receive is given up, keeps its place.
#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using match::Receive;

/// Rank 1 has used up its credit at rank 0, so that all it sends from now on joins its backlog.
/// Messages are told apart by their sizes, which count up from `first_size`.
class Stalled {
 public:
  static constexpr std::size_t first_size = 1000;

  /// Claims hold the credit, and leave the unexpected queue empty.
  Stalled() {
    network.connect();
    for (std::size_t spent = 0; spent < match::initial_credit; spent += match::envelope_cost) {
      claims_.push_back(&receiver.claim(1, 0));
      network[1].messages().send(0, 0, {}, false);
    }
    network.run_for(1ms);
  }

  void send(Tag tag) {
    network[1].messages().send(0, tag, std::span(data_).first(first_size + sent_++), false);
  }
  void restore_credit() {
    for (Receive* claim : std::exchange(claims_, {})) receiver.give_up(*claim);
  }
  /// Takes the oldest message with `tag` out of the backlog, but not its payload.
  Receive& claim(Tag tag) {
    Receive& claim = receiver.claim(1, tag);
    EXPECT_EQ(network.wait(claim), success);
    return claim;
  }
  void give_up_midway(Receive& claim) {
    receiver.receiver().read(claim, buffer_);
    EXPECT_FALSE(claim.done);
    receiver.give_up(claim);
  }
  Receive& post(Tag tag, Rank source = 1) { return receiver.receive(source, tag, buffer_); }
  /// The number of the message that it gets.
  std::size_t finish(const Receive& receive) {
    EXPECT_EQ(network.wait(receive), success);
    return receive.status.bytes - first_size;
  }
  std::size_t probe(Tag tag, Rank source = 1) {
    Status found;
    EXPECT_TRUE(network.run_until([&] {
      return receiver.receiver().probe({source, tag}, found) == success;
    }));
    return found.bytes - first_size;
  }

  Network network{{.unexpected_limit = 0}};
  match::Matcher& receiver = network[0].messages();

 private:
  Data data_ = pattern(2 * first_size);
  Data buffer_ = Data(data_.size());
  std::size_t sent_ = 0;
  std::vector<Receive*> claims_;
};

class Requeued : public testing::Test, public Stalled {};

TEST_F(Requeued, MessageComesBetweenItsNeighboursInTheBacklog) {
  for (const Tag tag : {1, 2, 3}) send(tag);
  give_up_midway(claim(2));
  EXPECT_EQ(probe(2), 1U);
  for (std::size_t number = 0; number < 3; ++number) {
    EXPECT_EQ(probe(any_tag), number);
    EXPECT_EQ(finish(post(any_tag)), number);
  }
}

TEST_F(Requeued, MessageGoesBetweenNeighboursThatHaveArrivedMeanwhile) {
  for (const Tag tag : {1, 2, 3}) send(tag);
  Receive& second = claim(2);
  restore_credit();
  network.run_for(1ms);
  give_up_midway(second);
  for (std::size_t number = 0; number < 3; ++number) EXPECT_EQ(finish(post(any_tag)), number);
}

TEST_F(Requeued, MessageStaysAheadOfOneSentAfterTheBacklogHasEnded) {
  send(1);
  Receive& first = claim(1);
  restore_credit();
  network.run_for(1ms);
  send(2);
  network.run_for(1ms);
  give_up_midway(first);
  for (std::size_t number = 0; number < 2; ++number) EXPECT_EQ(finish(post(any_tag)), number);
}

TEST_F(Requeued, MessageGoesToTheEarliestReceiveThatItIsDueTo) {
  for (const Tag tag : {1, 2, 2}) send(tag);
  give_up_midway(claim(2));
  const std::array receives{&post(any_tag), &post(any_tag, any_source), &post(2)};
  for (std::size_t number = 0; number < 3; ++number) EXPECT_EQ(finish(*receives[number]), number);
}

TEST_F(Requeued, MessageGoesToAReceiveForItsTagOnceAWildcardAheadIsCancelled) {
  for (const Tag tag : {1, 2}) send(tag);
  give_up_midway(claim(2));
  Receive& wildcard = post(any_tag);
  const Receive& exact = post(2);
  ASSERT_TRUE(receiver.cancel(wildcard));
  EXPECT_EQ(finish(exact), 1U);
}

TEST_F(Requeued, MessageOutlivesItsSendersConnection) {
  for (const Tag tag : {1, 2}) send(tag);
  give_up_midway(claim(2));
  network.run_for(1ms);
  network[0].endpoint().peers.connect(1).fail(Errc::peer_lost);
  network.settle();
  EXPECT_EQ(finish(post(any_tag)), 1U);
}

/// Takes random messages out of turn, gives them back in random order, and receives them all.
void return_at_random(std::uint64_t seed) {
  constexpr std::size_t count = 60;
  constexpr Tag tags = 8;
  std::mt19937_64 random(seed);
  Stalled stalled;
  std::list<std::pair<Tag, std::size_t>> left;
  for (std::size_t number = 0; number < count; ++number) {
    stalled.send(left.emplace_back(1 + random() % tags, number).first);
  }
  const auto now_and_then = [&] {
    if (random() % 40 == 0) stalled.restore_credit();
    if (random() % 3 == 0) stalled.network.run_for(5us * static_cast<int>(random() % 8));
  };

  std::vector<Receive*> claims;
  for (const auto& [tag, number] : left) {
    if (random() % 3 == 0) claims.push_back(&stalled.claim(tag));
  }
  std::shuffle(claims.begin(), claims.end(), random);
  for (Receive* claim : claims) {
    stalled.give_up_midway(*claim);
    now_and_then();
  }

  std::vector<std::pair<const Receive*, std::size_t>> due;
  while (!left.empty()) {
    const Tag tag = random() % 2 == 0
                        ? any_tag
                        : std::next(left.begin(), static_cast<int>(random() % left.size()))->first;
    const auto message = std::ranges::find_if(
        left, [&](const auto& entry) { return tag == any_tag || entry.first == tag; });
    const Rank source = random() % 2 == 0 ? 1 : any_source;
    if (random() % 4 == 0) {
      ASSERT_EQ(stalled.probe(tag, source), message->second);
    }
    due.emplace_back(&stalled.post(tag, source), message->second);
    left.erase(message);
    now_and_then();
  }
  for (const auto& [receive, number] : due) ASSERT_EQ(stalled.finish(*receive), number);
}

TEST(RequeuedAtRandom, MessagesKeepTheOrderingRules) {
  for (std::uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    return_at_random(seed);
  }
}

}  // namespace
}  // namespace oriel::simulation
