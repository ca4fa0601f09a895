// Matching order, and what happens to waiting messages when frames or unexpected memory run out.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <list>
#include <random>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using match::Receive;

TEST(TagTable, AgreesWithAQueueForEachTag) {
  std::vector<Receive> entries(500);
  std::map<Tag, std::list<Receive*>> model;
  match::TagTable<Receive, &Receive::hook> table;
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 20'000; ++turn) {
    Receive& entry = entries[random() % entries.size()];
    if (model[entry.status.tag].remove(&entry) != 0) {
      table.erase(entry);
    } else {
      entry.status.tag = (random() % 16) << (random() % 60);
      if (random() % 4 == 0) {
        table.push_front(entry);
        model[entry.status.tag].push_front(&entry);
      } else {
        table.push_back(entry);
        model[entry.status.tag].push_back(&entry);
      }
    }
    for (const Tag tag : {entry.status.tag, entries[random() % entries.size()].status.tag}) {
      ASSERT_EQ(table.front(tag), model[tag].empty() ? nullptr : model[tag].front());
    }
  }
  std::map<Tag, std::list<Receive*>> drained;
  table.drain([&](Receive& entry) { drained[entry.status.tag].push_back(&entry); });
  std::erase_if(model, [](const auto& queue) { return queue.second.empty(); });
  EXPECT_EQ(drained, model);
  EXPECT_TRUE(table.empty());
}

/// Hands the receiver the record of a sender's message number `number`, with that as its tag and
/// seed.
bool arrive(match::Receiver& receiver, std::uint32_t number) {
  constexpr std::size_t body_size = sizeof(match::Envelope) + 8;
  Data record(sizeof(transport::RecordHeader) + body_size);
  std::byte* at = transport::write_header(record.data(), match::MessageRecord::eager, body_size);
  at = transport::write(at, match::Envelope{transport::first_sequence + number, number});
  copy_bytes(at, pattern(8, number));
  return receiver.on_messages(0, record, nullptr);
}

TEST(OutOfOrderQueue, RestoresSendOrderAcrossTheWrap) {
  constexpr std::uint32_t count = 128;
  static_assert(transport::first_sequence + count < transport::first_sequence);
  Network network;
  match::Matcher& receiver = network[1].messages();
  for (std::uint32_t i = 1; i < count; ++i)
    ASSERT_TRUE(arrive(receiver.receiver(), i * 37 % count));
  Status found;
  EXPECT_EQ(receiver.receiver().probe({}, found), Errc::would_block);
  EXPECT_FALSE(arrive(receiver.receiver(), 100));
  ASSERT_TRUE(arrive(receiver.receiver(), 0));
  EXPECT_FALSE(arrive(receiver.receiver(), 0));
  for (std::uint32_t number = 0; number < count; ++number) {
    Data buffer(8);
    const Receive& receive = receiver.receive(0, any_tag, buffer);
    ASSERT_TRUE(receive.done);
    EXPECT_EQ(receive.status.tag, number);
    EXPECT_EQ(buffer, pattern(8, number));
  }
}

/// Sends messages tagged 0 and up from rank 0 to rank 1, and keeps their payloads.
std::vector<Data> flood(Network& network, std::size_t count, std::size_t size) {
  std::vector<Data> payloads(count);
  for (Tag tag = 0; tag < count; ++tag) {
    payloads[tag] = pattern(size, tag);
    network[0].messages().send(1, tag, payloads[tag], false);
  }
  return payloads;
}

void expect_in_order(Network& network, const std::vector<Data>& payloads, Tag from, Tag until) {
  for (Tag tag = from; tag < until; ++tag) {
    Data buffer(payloads[tag].size());
    const Receive& receive = network[1].messages().receive(0, any_tag, buffer);
    ASSERT_EQ(network.wait(receive), success);
    ASSERT_EQ(receive.status.tag, tag);
    ASSERT_EQ(buffer, payloads[tag]);
  }
}

TEST(WaitingMessages, AreViewedInTheirFragmentsAndCompactedWhenThePoolIsLow) {
  Network network({.pool_frames = 256});
  match::Matcher& receiver = network[1].messages();
  const Data first = pattern(1000, 9999);
  network[0].messages().send(1, 9999, first, false);
  Receive& claim = receiver.claim(0, 9999);
  ASSERT_EQ(network.wait(claim), success);
  Bytes lent;
  ASSERT_EQ(receiver.receiver().view_payload(claim, lent), success);
  ASSERT_NE(claim.message->fragment, nullptr);
  const Bytes frame = claim.message->fragment->bytes();
  EXPECT_GT(lent.data(), frame.data());
  EXPECT_LE(lent.data() + lent.size(), frame.data() + frame.size());

  // More frames than the pool has.
  const std::vector<Data> payloads = flood(network, 1000, 1000);
  network.run_for(5ms);
  EXPECT_GE(network[1].counters.unexpected_bytes, 1000U * 1000);
  EXPECT_FALSE(network[1].pool.low());
  EXPECT_EQ(Data(lent.begin(), lent.end()), first);
  expect_in_order(network, payloads, 0, payloads.size());
  receiver.give_up(claim);
  network.settle();
  EXPECT_EQ(network[1].pool.in_use(), 0U);
  EXPECT_EQ(network[1].counters.unexpected_bytes, 0U);
}

TEST(Rendezvous, CompletesWhenShortSendsHaveEmptiedThePool) {
  constexpr int ranks = 8;
  Network network({.ranks = ranks, .pool_frames = 256, .is_shared = false});
  for (Rank rank = 1; rank < ranks; ++rank) network.connect(0, rank);
  const Data large = pattern(300'000);
  const match::Send& send = network[1].messages().send(0, 1, large, false);
  network.settle();

  const Data small = pattern(1400);
  std::vector<int> sent(ranks);
  for (Rank rank = 1; rank < ranks; ++rank) {
    while (sent[rank] < 256 && network[0].messages().send_now(rank, 2, small)) ++sent[rank];
  }
  ASSERT_TRUE(network[0].pool.exhausted());
  Data buffer(large.size());
  ASSERT_EQ(network.wait(network[0].messages().receive(1, 1, buffer)), success);
  EXPECT_EQ(network.wait(send), success);
  EXPECT_EQ(buffer, large);
  for (Rank rank = 1; rank < ranks; ++rank) {
    for (int i = 0; i < sent[rank]; ++i) {
      ASSERT_EQ(network.wait(network[rank].messages().receive(0, 2, buffer)), success);
    }
  }
}

TEST(AtTheCap, AReceiveAProbeAndAClaimReachTheEndOfTheBacklog) {
  constexpr std::size_t count = 3000;
  constexpr std::size_t limit = 4096;
  Network network({.unexpected_limit = limit});
  match::Matcher& receiver = network[1].messages();
  const std::vector<Data> payloads = flood(network, count, 16);
  network.run_for(5ms);
  ASSERT_GE(network[1].counters.unexpected_bytes, limit);

  Data buffer(16);
  ASSERT_EQ(network.wait(receiver.receive(0, count - 1, buffer)), success);
  EXPECT_EQ(buffer, payloads[count - 1]);

  Status found;
  ASSERT_TRUE(network.run_until([&] {
    return receiver.receiver().probe({any_source, count - 2}, found) == success;
  }));
  EXPECT_EQ(found.source, 0);
  EXPECT_EQ(found.tag, count - 2);
  EXPECT_EQ(found.bytes, 16U);

  Receive& claim = receiver.claim(any_source, count - 2);
  ASSERT_EQ(network.wait(claim), success);
  receiver.receiver().read(claim, buffer);
  ASSERT_EQ(network.wait(claim), success);
  EXPECT_EQ(buffer, payloads[count - 2]);

  EXPECT_LE(network[1].counters.unexpected_bytes, limit + (256 << 10));
  expect_in_order(network, payloads, 0, count - 2);
  network.settle();
  EXPECT_EQ(receiver.receiver().probe({}, found), Errc::would_block);
}

TEST(GivingUp, AReceiveMidwayLosesNothingAndLeavesItsBufferAlone) {
  Network network;
  const std::vector<Data> payloads = flood(network, 2, 500'000);
  Data abandoned(500'000);
  Receive& receive = network[1].messages().receive(0, any_tag, abandoned);
  ASSERT_TRUE(network.run_until([&] { return word_at(abandoned, 0) != 0; }));
  ASSERT_FALSE(receive.done);
  network[1].messages().give_up(receive);
  abandoned.assign(abandoned.size(), std::byte{});
  expect_in_order(network, payloads, 0, 2);
  EXPECT_EQ(abandoned, Data(abandoned.size()));
}

/// MPI's rule, by linear search: the earliest receive that fits takes the earliest message.
class Model {
 public:
  struct Message {
    Status status;
    Data payload;
  };
  struct Posting {
    Status wanted;
    Data buffer;
    const Receive* receive = nullptr;
    const Message* message = nullptr;
  };

  explicit Model(Network& network) : network_(network) {}

  void send(Rank source, Tag tag, std::size_t size, bool synchronous) {
    messages_.push_back({{source, tag, size}, pattern(size, messages_.size())});
    const Message& message = messages_.back();
    network_[source].messages().send(0, tag, message.payload, synchronous);
    for (Posting& posting : postings) {
      if (posting.message == nullptr && fits(posting, message)) {
        posting.message = &message;
        return;
      }
    }
    unexpected.push_back(&message);
  }

  void receive(Rank source, Tag tag) {
    postings.push_back({{source, tag}, Data(largest)});
    Posting& posting = postings.back();
    posting.receive = &network_[0].messages().receive(source, tag, posting.buffer);
    const auto found =
        std::find_if(unexpected.begin(), unexpected.end(),
                     [&](const Message* message) { return fits(posting, *message); });
    if (found == unexpected.end()) return;
    posting.message = *found;
    unexpected.erase(found);
  }

  static constexpr std::size_t largest = eager_limit + 100;
  std::deque<Posting> postings;
  std::list<const Message*> unexpected;

 private:
  static bool fits(const Posting& posting, const Message& message) {
    const Status& wanted = posting.wanted;
    return (wanted.source == any_source || wanted.source == message.status.source) &&
           (wanted.tag == any_tag || wanted.tag == message.status.tag);
  }

  Network& network_;
  std::deque<Message> messages_;
};

// With one sender the pairs do not depend on timing. With more, each message is given the time to
// arrive before the next step, which is possible only under the cap.
void compare_with_model(int senders, std::size_t limit, std::uint64_t seed) {
  SCOPED_TRACE(seed);
  constexpr int turns = 2400;
  Network network({.ranks = senders + 1, .unexpected_limit = limit});
  for (Rank rank = 1; rank <= senders; ++rank) network.connect(0, rank);
  Model model(network);
  std::mt19937_64 random(seed);
  std::uint64_t most_held = 0;
  for (int turn = 0; turn < turns; ++turn) {
    const Rank source = 1 + static_cast<Rank>(random() % senders);
    const Tag tag = random() % (random() % 2 == 0 ? 4 : 500);
    if (random() % 10 < (turn < turns / 2 ? 9U : 4U)) {
      const std::size_t size = random() % 20 == 0 ? Model::largest - random() % 200 : random() % 64;
      model.send(source, tag, size, random() % 10 == 0);
    } else {
      const Rank wanted = random() % 3 == 0 ? any_source : source;
      model.receive(wanted, random() % 5 == 0 ? any_tag : tag);
    }
    network.run_for(senders > 1 ? 20us : 5us * static_cast<int>(random() % 3));
    most_held = std::max(most_held, network[0].counters.unexpected_bytes);
  }
  EXPECT_LE(most_held, limit + senders * (std::size_t{512} << 10));

  // Checked before the rest is received too, since that would lift the cap.
  for (int pass = 0; pass < 2; ++pass) {
    for (const Model::Posting& posting : model.postings) {
      if (posting.message == nullptr) continue;
      const Model::Message& message = *posting.message;
      ASSERT_EQ(network.wait(*posting.receive), success);
      ASSERT_EQ(posting.receive->status.source, message.status.source);
      ASSERT_EQ(posting.receive->status.tag, message.status.tag);
      ASSERT_EQ(posting.receive->status.bytes, message.status.bytes);
      ASSERT_TRUE(
          std::equal(message.payload.begin(), message.payload.end(), posting.buffer.begin()));
    }
    for (std::size_t left = model.unexpected.size(); left > 0; --left) {
      model.receive(any_source, any_tag);
    }
  }
  for (const Model::Posting& posting : model.postings) {
    ASSERT_EQ(posting.receive->done, posting.message != nullptr);
  }
  EXPECT_EQ(network[0].counters.unexpected_bytes, 0U);
}

TEST(RandomTraffic, MatchesAsTheModelDoes) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) compare_with_model(3, 64 << 20, seed);
}

TEST(RandomTraffic, MatchesAsTheModelDoesUnderATinyCap) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) compare_with_model(1, 1024, seed);
}

}  // namespace
}  // namespace oriel::simulation
