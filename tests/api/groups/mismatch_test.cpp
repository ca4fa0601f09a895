// Ranks that make different collective calls. Each test breaks a group or a window of its own.
#include <array>
#include <string>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Mismatches : public Job {
 protected:
  void SetUp() override { REQUIRE_RANKS(2); }

  using Call = std::function<void(Group&)>;

  /// The last rank makes the `odd` call, and all others the `usual` one. Every rank must be told of
  /// both, by the next barrier at the latest: the root of a broadcast waits for nobody.
  void expect_mismatch(const Call& usual, const std::string& usual_words, const Call& odd,
                       const std::string& odd_words) {
    Group group = world.duplicate();
    group.barrier();
    expect_both_named(Errc::invalid_argument, usual_words, odd_words, [&] {
      (me == last ? odd : usual)(group);
      group.barrier();
    });
    EXPECT_ERROR(group_broken, group.barrier());
    world.barrier();
  }

  void expect_both_named(Errc cause, const std::string& usual_words, const std::string& odd_words,
                         const std::function<void()>& action) const {
    try {
      action();
      ADD_FAILURE() << "nothing was thrown for " << usual_words << " against " << odd_words;
    } catch (const Error& error) {
      const std::string both = "called " + usual_words + " where rank " + std::to_string(last) +
                               " called " + odd_words + ";";
      EXPECT_EQ(error.code(), cause) << error.what();
      EXPECT_NE(std::string(error.what()).find(both), std::string::npos) << error.what();
    }
  }

  const Rank last = ranks - 1;
  std::array<Word, 2> words{};
};

TEST_F(Mismatches, OfKind) {
  std::vector<Word> all(ranks);
  expect_mismatch([](Group& group) { group.barrier(); }, "barrier",
                  [&](Group& group) { group.allgather(std::span(words).first(1), all); },
                  "allgather of 8 bytes each");
  expect_mismatch([](Group& group) { (void)group.duplicate(); }, "duplicate",
                  [](Group& group) { (void)Window<Word>::allocate(group, 1); },
                  "a call that makes a window");
}

TEST_F(Mismatches, OfReductionOrType) {
  const Call sum = [](Group& group) { (void)group.allreduce(1L, Reduction::sum); };
  expect_mismatch(
      sum, "allreduce (sum) of 1 int64",
      [](Group& group) { (void)group.allreduce(1L, Reduction::max); },
      "allreduce (max) of 1 int64");
  expect_mismatch(
      sum, "allreduce (sum) of 1 int64",
      [](Group& group) { (void)group.allreduce(1.0, Reduction::sum); },
      "allreduce (sum) of 1 double");
}

TEST_F(Mismatches, OfCallsThatWaitForFewRanks) {
  std::vector<Word> all(2 * ranks);
  expect_mismatch(
      [&](Group& group) { group.gather(0, words, all); }, "gather of 16 bytes each to rank 0",
      [&](Group& group) { group.scatter(0, {}, words); }, "scatter of 16 bytes each from rank 0");
  expect_mismatch([&](Group& group) { group.scan_async(words, Reduction::sum).wait(); },
                  "scan (sum) of 2 uint64", [&](Group& group) { group.scan(words, std::plus<>()); },
                  "scan (the program's own) of 2 elements of 8 bytes");
}

TEST_F(Mismatches, OfCounts) {
  const auto all_from = [this](Rank owner) -> Call {
    return [this, owner](Group& group) {
      std::vector<std::size_t> counts(ranks);
      counts[owner] = words.size();
      group.allgatherv(std::span(words).first(counts[me]), words, counts);
    };
  };
  const std::string call = "allgatherv of 16 bytes in all";
  expect_mismatch(all_from(0), call, all_from(last), call + " with other counts");
}

TEST_F(Mismatches, OfABlockThatItsReceiverDoesNotExpect) {
  for (const std::size_t size : {std::size_t{5}, rendezvous_size}) {
    Bytes outgoing(me == 0 ? size : 0);
    Bytes incoming = pattern(me == last ? size + 1 : 0, 1);
    std::vector<std::size_t> outgoing_counts(ranks);
    std::vector<std::size_t> incoming_counts(ranks);
    outgoing_counts[last] = outgoing.size();
    incoming_counts[0] = incoming.size();
    const Call call = [&](Group& group) {
      group.alltoallv(outgoing, incoming, outgoing_counts, incoming_counts);
    };
    expect_mismatch(
        call, "alltoallv with " + std::to_string(size) + " bytes for rank " + std::to_string(last),
        call, "alltoallv with " + std::to_string(size + 1) + " bytes from rank 0");
    EXPECT_TRUE(same(incoming, pattern(incoming.size(), 1)));
  }
}

TEST_F(Mismatches, OfSizeLeaveTheBufferAsItWas) {
  Bytes data = pattern(me == last ? 100 : rendezvous_size, me);
  const Call broadcast = [&](Group& group) { group.broadcast(0, data); };
  expect_mismatch(broadcast,
                  "broadcast of " + std::to_string(rendezvous_size) + " bytes from rank 0",
                  broadcast, "broadcast of 100 bytes from rank 0");
  if (me == last) {
    EXPECT_TRUE(same(data, pattern(100, me)));
  }
}

TEST_F(Mismatches, OfRootWhetherBothSendOrBothWait) {
  const auto from = [this](Rank root) -> Call {
    return [this, root](Group& group) { group.broadcast(root, words); };
  };
  const auto words_for = [](Rank root) {
    return "broadcast of 16 bytes from rank " + std::to_string(root);
  };
  expect_mismatch(from(0), words_for(0), from(last), words_for(last));
  expect_mismatch(from(last), words_for(last), from(0), words_for(0));
}

TEST_F(Mismatches, NeverFeedALaterCall) {
  Group group = world.duplicate();
  EXPECT_ERROR(invalid_argument, [&] {
    words.fill(1);
    group.broadcast(me == last ? last : 0, words);
    words.fill(2);
    for (;;) {
      group.broadcast(0, words);
      ASSERT_EQ(words[0], 2U);
    }
  }());
  world.barrier();
}

TEST_F(Mismatches, ARankThatDestroysTheGroupInPlaceOfACallIsNamed) {
  // It ends before the barrier's message comes, before the report of a long wait, or after both.
  for (const auto delay : {0 * briefly, briefly / 2, 5 * briefly}) {
    Group group = world.duplicate();
    if (me != last) {
      EXPECT_ERROR_NAMING(peer_lost, "rank " + std::to_string(last), group.barrier());
    } else {
      EXPECT_ERROR(timed_out, group.probe(any_source, 0, delay));
      group = {};
    }
    world.barrier();
  }
}

TEST_F(Mismatches, ASkippedFenceDoesNotPairWithTheEndOfAWindow) {
  auto window = Window<Word>::allocate(world, 1);
  expect_both_named(Errc::invalid_argument, "fence", "free or ~Window",
                    [&] { me == last ? window.free() : void(window.fence()); });
}

TEST_F(Mismatches, ASkippedFenceDoesNotPairWithTheEndOfAnEpoch) {
  auto window = Window<Word>::allocate(world, 1);
  expect_both_named(Errc::invalid_argument, "fence", "a last fence (no_succeed or ~FenceEpoch)",
                    [&] {
                      {
                        auto epoch = window.fence();
                        if (me != last) epoch.fence();
                      }
                      window.sync();
                    });
}

TEST_F(Mismatches, AreNotFoundInRanksThatAgreeButAreFarApart) {
  Group group = world.duplicate();
  for (Word round = 0; round < 600; ++round) {
    if (round % 250 == 0 && me == Rank(round / 250) % ranks) {
      EXPECT_ERROR(timed_out, group.probe(any_source, 0, 4 * briefly));
    }
    words.fill(me == 0 ? round : 0);
    group.broadcast(0, std::span(words).first(1 + round % 2));
    ASSERT_EQ(words[0], round);
  }
}

}  // namespace
}  // namespace oriel::test
