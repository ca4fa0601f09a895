// Receiving past the cap on unexpected messages: what it costs, and that order holds.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <list>
#include <numeric>
#include <random>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using match::Receive;

constexpr std::size_t most_held_for_a_sender = std::size_t{256} << 10;

MutableBytes bytes_of(std::uint64_t& word) { return std::as_writable_bytes(std::span(&word, 1)); }

/// Rank 0 is at its cap, and each other rank has a long backlog for it. A message holds its number.
class Flood {
 public:
  static constexpr Tag unsent = Tag{1} << 40;

  /// Each sender sends `count` messages, with the tags that `tag_of` gives for their numbers.
  Flood(int senders, std::size_t count, const std::function<Tag(std::size_t)>& tag_of)
      : network({.ranks = senders + 1, .unexpected_limit = limit, .latency = 1us}),
        senders_(senders),
        numbers_(count) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
    network.hook = [this](const Frame& frame) {
      wire_bytes += frame.bytes.size();
      ++frames;
      return Fate::deliver;
    };
    for (Rank rank = 1; rank <= senders; ++rank) {
      for (std::uint64_t& number : numbers_) {
        network[rank].messages().send(0, tag_of(number), bytes_of(number), false);
      }
    }
    network.run_for(2ms);
    EXPECT_GE(network[0].counters.unexpected_bytes, limit);
  }

  match::Matcher& receiver() { return network[0].messages(); }

  /// The number of the message that the receive gets.
  std::uint64_t receive(Rank source, Tag tag) {
    return finish(receiver().receive(source, tag, bytes_of(word_)));
  }
  Status probe(Rank source, Tag tag) {
    Status found;
    EXPECT_TRUE(network.run_until([&] { return try_probe(source, tag, found); }));
    return found;
  }
  bool try_probe(Rank source, Tag tag, Status& found) {
    return receiver().receiver().probe({source, tag}, found) == success;
  }
  std::uint64_t claim(Rank source, Tag tag) {
    const Status found = probe(source, tag);
    Receive& claim = receiver().claim(found.source, found.tag);
    EXPECT_EQ(network.wait(claim), success);
    receiver().receiver().read(claim, bytes_of(word_));
    return finish(claim);
  }
  /// Posts receives that nothing will match, for one source and for any.
  void post_idle(std::size_t count) {
    for (Tag tag = 0; tag < count; ++tag) {
      receiver().receive(tag % 2 == 0 ? 1 : any_source, unsent + tag, {});
    }
  }

  Network network;
  std::size_t wire_bytes = 0;
  std::size_t frames = 0;

 private:
  static constexpr std::size_t limit = 4096;

  std::uint64_t finish(Receive& receive) {
    EXPECT_EQ(network.wait(receive), success);
    EXPECT_LE(network[0].counters.unexpected_bytes, limit + senders_ * most_held_for_a_sender);
    receiver().release(receive);
    return word_;
  }

  std::size_t senders_;
  std::vector<std::uint64_t> numbers_;
  std::uint64_t word_ = 0;
};

std::vector<Tag> shuffled_tags(std::size_t count) {
  std::vector<Tag> tags(count);
  std::iota(tags.begin(), tags.end(), 0);
  std::shuffle(tags.begin(), tags.end(), std::mt19937_64(1));
  return tags;
}

Tag own_tag(std::size_t number) { return number; }
/// The first messages fill the receiver, and have a tag that is received last or never.
constexpr std::size_t wall = 2000;
Tag one_tag_behind_a_wall(std::size_t number) { return number < wall ? 0 : 1; }

struct Way {
  const char* name;
  int senders;
  Tag (*tag_of)(std::size_t);
  void (*receive)(Flood& flood, std::size_t count);
};

void PrintTo(const Way& way, std::ostream* out) { *out << way.name; }

const std::array ways{
    Way{"InOrderBesideIdleReceives", 1, [](std::size_t) { return Tag{1}; },
        [](Flood& flood, std::size_t count) {
          flood.post_idle(count / 4);
          for (Tag tag = 0; tag < count; ++tag) ASSERT_EQ(flood.receive(1, 1), tag);
        }},
    Way{"InReverse", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          for (Tag tag = count; tag-- > 0;) ASSERT_EQ(flood.receive(1, tag), tag);
        }},
    Way{"AtRandomBesideIdleReceives", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          flood.post_idle(count / 4);
          for (const Tag tag : shuffled_tags(count)) ASSERT_EQ(flood.receive(1, tag), tag);
        }},
    Way{"OneTagBehindAnother", 1, one_tag_behind_a_wall,
        [](Flood& flood, std::size_t count) {
          for (Tag tag = wall; tag < count; ++tag) ASSERT_EQ(flood.receive(any_source, 1), tag);
        }},
    Way{"FromAnyOfSeveralSenders", 3, own_tag,
        [](Flood& flood, std::size_t count) {
          for (Tag tag = count; tag-- > 0;) {
            for (int copy = 0; copy < 3; ++copy) ASSERT_EQ(flood.receive(any_source, tag), tag);
          }
        }},
    Way{"FromBothEndsWithAnyTag", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          for (Tag tag = 0; tag < count / 2; ++tag) {
            ASSERT_EQ(flood.receive(1, count - 1 - tag), count - 1 - tag);
            ASSERT_EQ(flood.receive(any_source, any_tag), tag);
          }
        }},
    Way{"AfterProbes", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          for (Tag tag = count; tag-- > 0;) {
            ASSERT_EQ(flood.receive(flood.probe(any_source, tag).source, tag), tag);
          }
        }},
    Way{"ByMatchedProbes", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          for (const Tag tag : shuffled_tags(count)) ASSERT_EQ(flood.claim(any_source, tag), tag);
        }},
    Way{"BesideProbesThatFindNothing", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          Status found;
          for (Tag tag = count; tag-- > 0;) {
            ASSERT_FALSE(flood.try_probe(any_source, Flood::unsent, found));
            ASSERT_FALSE(flood.try_probe(1, Flood::unsent + tag, found));
            ASSERT_EQ(flood.receive(1, tag), tag);
          }
        }},
    Way{"ByPollingEveryTagInTurn", 1, own_tag,
        [](Flood& flood, std::size_t count) {
          std::vector<Tag> left = shuffled_tags(count);
          std::erase_if(left, [](Tag tag) { return tag < wall; });
          for (int pass = 0; pass < 10 && !left.empty(); ++pass) {
            std::erase_if(left, [&](Tag tag) {
              Status found;
              flood.network.step();
              return flood.try_probe(1, tag, found) && flood.receive(1, tag) == tag;
            });
          }
          EXPECT_EQ(left.size(), 0U);
        }},
};

class PastTheCap : public testing::TestWithParam<Way> {};

// Each envelope that either side examines crosses the wire, so the traffic measures the work. One
// listing of the backlog for each receive would take tens of kilobytes for each message.
TEST_P(PastTheCap, EachMessageCostsABoundedNumberOfFramesAndBytes) {
  constexpr std::size_t count = 6000;
  const Way& way = GetParam();
  Flood flood(way.senders, count, way.tag_of);
  way.receive(flood, count);
  // A receive from anyone asks every sender.
  const std::size_t exchanges = count * way.senders * way.senders;
  EXPECT_LE(flood.frames, 8 * exchanges);
  EXPECT_LE(flood.wire_bytes, 700 * exchanges);
}

INSTANTIATE_TEST_SUITE_P(Receiving, PastTheCap, testing::ValuesIn(ways),
                         testing::PrintToStringParamName());

TEST(Backlog, ReceivesPostedTogetherShareRoundTrips) {
  constexpr std::size_t count = 10'000;
  Flood flood(1, wall + count, one_tag_behind_a_wall);
  std::vector<std::uint64_t> words(count);
  const Receive* last = nullptr;
  for (std::uint64_t& word : words) last = &flood.receiver().receive(1, 1, bytes_of(word));
  ASSERT_EQ(flood.network.wait(*last), success);
  for (std::size_t index = 0; index < count; ++index) ASSERT_EQ(words[index], wall + index);
  EXPECT_LE(flood.frames, count / 4);
}

TEST(Backlog, IdleReceivesAndProbesCauseNoTraffic) {
  Flood flood(2, 3000, own_tag);
  flood.post_idle(1000);
  const auto probe_for_a_while = [&] {
    for (int step = 0; step < 2000; ++step) {
      Status found;
      ASSERT_FALSE(flood.try_probe(any_source, Flood::unsent - 1, found));
      flood.network.step();
    }
  };
  probe_for_a_while();
  const std::size_t frames = flood.frames;
  probe_for_a_while();
  EXPECT_EQ(flood.frames, frames);
}

/// Random sends, receives, probes and cancellations, all at the cap. Which sender serves a receive
/// from anyone depends on timing, so each outcome is checked against the rules afterwards.
class RandomAtTheCap {
 public:
  RandomAtTheCap(int senders, std::uint64_t seed)
      : network_({.ranks = senders + 1, .unexpected_limit = 0, .jitter = 3us}),
        random_(seed),
        unmatched_(senders + 1) {
    for (Rank rank = 1; rank <= senders; ++rank) {
      for (std::size_t sent = 0; sent < 900 + seed % 4 * 100; ++sent) send(rank, wall_tag);
    }
  }

  void run(int turns, unsigned any_tag_percent) {
    for (int turn = 0; turn < turns; ++turn) {
      const Rank source = 1 + static_cast<Rank>(below(unmatched_.size() - 1));
      const Tag tag = below(below(2) == 0 ? 4 : 200);
      const Status pattern{below(3) == 0 ? any_source : source,
                           below(100) < any_tag_percent ? any_tag : tag};
      const std::uint64_t choice = below(20);
      if (choice < (turn % 1000 < 500 ? 13U : 6U)) {
        send(source, tag);
      } else if (choice < 16) {
        receive(pattern);
      } else if (choice < 19) {
        claim(pattern);
      } else {
        cancel_a_recent_one();
      }
      if (below(4) == 0) network_.run_for(1us * static_cast<int>(below(20)));
    }
    network_.run_for(20ms);
  }

  /// In the order of posting, each receive has the earliest message of its sender that was left.
  void check() {
    for (const Posting& posting : postings_) {
      if (posting.receive != nullptr && posting.receive->done) check_match(posting);
      if (testing::Test::HasFatalFailure()) return;
    }
    for (const Posting& posting : postings_) {
      if (posting.receive == nullptr || posting.receive->done) continue;
      ASSERT_FALSE(posting.probed) << "a claim did not get what its probe had seen";
      for (std::list<Message>& left : unmatched_) {
        ASSERT_EQ(earliest(left, posting.pattern), left.end()) << "a receive was left waiting";
      }
    }
  }

 private:
  static constexpr Tag wall_tag = 1000;
  static constexpr std::size_t longest = 400;

  struct Message {
    Status status;
    Data payload;
  };
  struct Posting {
    Status pattern;
    Data buffer = Data(longest);
    Receive* receive = nullptr;
    std::optional<Status> probed{};
  };

  std::uint64_t below(std::uint64_t end) { return random_() % end; }

  void send(Rank source, Tag tag) {
    const std::size_t size = below(8) == 0 ? below(longest) : 8 + below(8);
    const Message& message =
        unmatched_[source].emplace_back(Message{{source, tag, size}, pattern(size, random_())});
    network_[source].messages().send(0, tag, message.payload, below(10) == 0);
  }
  void receive(const Status& pattern) {
    Posting& posting = postings_.emplace_back(Posting{pattern});
    posting.receive = &network_[0].messages().receive(pattern.source, pattern.tag, posting.buffer);
  }
  void claim(const Status& pattern) {
    match::Matcher& matcher = network_[0].messages();
    Status found;
    if (matcher.receiver().probe(pattern, found) != success || below(4) == 0) return;
    Posting& posting = postings_.emplace_back(Posting{pattern});
    posting.probed = found;
    posting.receive = &matcher.claim(found.source, found.tag);
    if (below(2) == 0) {
      ASSERT_EQ(network_.wait(*posting.receive), success);
    }
    matcher.receiver().read(*posting.receive, posting.buffer);
  }
  void cancel_a_recent_one() {
    if (postings_.size() < 4) return;
    Posting& posting = postings_[postings_.size() - 1 - below(4)];
    if (posting.receive != nullptr && !has_claim_after(posting) &&
        network_[0].messages().cancel(*posting.receive)) {
      posting.receive = nullptr;
    }
  }
  // What a probe reports takes the posted receives into account.
  bool has_claim_after(const Posting& posting) {
    for (auto later = postings_.rbegin(); !later->probed; ++later) {
      if (&*later == &posting) return false;
    }
    return true;
  }

  static std::list<Message>::iterator earliest(std::list<Message>& left, const Status& pattern) {
    return std::ranges::find_if(left, [&](const Message& message) {
      return (pattern.source == any_source || pattern.source == message.status.source) &&
             (pattern.tag == any_tag || pattern.tag == message.status.tag);
    });
  }
  void check_match(const Posting& posting) {
    const Status& got = posting.receive->status;
    ASSERT_EQ(posting.receive->error, success);
    std::list<Message>& left = unmatched_[got.source];
    const auto message = earliest(left, posting.pattern);
    ASSERT_NE(message, left.end());
    ASSERT_EQ(got.tag, message->status.tag);
    ASSERT_EQ(got.bytes, message->status.bytes);
    ASSERT_EQ(got.bytes, posting.probed.value_or(got).bytes);
    ASSERT_TRUE(std::ranges::equal(message->payload, std::span(posting.buffer).first(got.bytes)));
    left.erase(message);
  }

  Network network_;
  std::mt19937_64 random_;
  std::vector<std::list<Message>> unmatched_;  // by sender
  std::deque<Posting> postings_;
};

TEST(Backlog, RandomReceivesAndProbesKeepTheOrderingRules) {
  for (std::uint64_t seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomAtTheCap traffic(1 + static_cast<int>(seed % 3), seed);
    traffic.run(3000, std::array{0U, 5U, 30U, 90U, 1U}[seed % 5]);
    traffic.check();
  }
}

// With the receiver's share of the cap held by claims, even `any_tag` has to look in the backlog.
TEST(Backlog, AnyTagKeepsItsPlaceAmongReceivesForOneTag) {
  constexpr std::size_t count = 3000;
  Flood flood(1, count, [](std::size_t number) -> Tag { return number % 3; });
  std::size_t claimed = 0;
  while (flood.receiver().claim(1, any_tag).done) ++claimed;
  ++claimed;
  flood.network.settle();
  const Status next = flood.probe(any_source, any_tag);
  EXPECT_EQ(next.tag, claimed % 3);

  std::vector<std::uint64_t> words(count - claimed);
  const Receive* last = nullptr;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const Tag tag = index % 5 < 2 ? any_tag : (claimed + index) % 3;
    last = &flood.receiver().receive(index % 2 == 0 ? 1 : any_source, tag, bytes_of(words[index]));
  }
  ASSERT_EQ(flood.network.wait(*last), success);
  flood.network.settle();
  for (std::size_t index = 0; index < words.size(); ++index)
    ASSERT_EQ(words[index], claimed + index);
  EXPECT_LE(flood.frames, count / 2);
}

}  // namespace
}  // namespace oriel::simulation
