// Groups of many sizes in which some ranks make other collective calls than the rest.
#include <gtest/gtest.h>

#include <random>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

/// One rank's way through a list of calls. Call 0 is a barrier, 1 an allgather, 2 and 3 are
/// allreduces, the next are the other kinds, and from `first_broadcast` on they are broadcasts from
/// each rank in turn.
constexpr int first_broadcast = 10;
class CollectiveCaller {
 public:
  CollectiveCaller(collective::Group& group, std::vector<int> calls)
      : group_(group), calls_(std::move(calls)), words_(group.membership().size) {}

  /// Returns whether it has finished or failed.
  bool advance() {
    for (; outcome == success && next_ < calls_.size(); ++next_, is_running_ = false) {
      if (!std::exchange(is_running_, true)) outcome = start(calls_[next_]);
      const Errc step = outcome == success ? group_.advance() : outcome;
      if (step == Errc::would_block) return false;
      outcome = step;
      if (outcome == success && calls_[next_] >= first_broadcast) {
        EXPECT_EQ(words_[0], stamp(calls_[next_] - first_broadcast)) << "took another call's data";
      }
    }
    return true;
  }

  Errc outcome = success;

 private:
  [[nodiscard]] std::uint64_t stamp(Rank rank) const { return next_ << 8 | rank; }

  Errc start(int call) {
    words_[0] = stamp(group_.membership().rank);
    const MutableBytes all = std::as_writable_bytes(std::span(words_));
    const MutableBytes one = all.first(sizeof words_[0]);
    if (call == 0) return group_.start_barrier();
    if (call == 1) return group_.start_allgather(one, all);
    using enum collective::Arguments::Kind;
    if (call >= first_broadcast) return group_.start({broadcast, call - first_broadcast, {}, one});
    const detail::Combiner sum{datatype::Element::u64, Reduction::sum, one.size()};
    const std::array<collective::Arguments, first_broadcast - 2> others{{
        {allreduce, 0, {}, one, sum},
        {allreduce, 0, {}, one, {datatype::Element::u64, Reduction::max, one.size()}},
        {reduce, 1, {}, one, sum},
        {gather, 1, one, all},
        {scatter, 1, all, one},
        {alltoall, 0, all, all},
        {reduce_scatter, 0, all, one, sum},
        {scan, 0, {}, one, sum},
    }};
    return group_.start(others.at(call - 2));
  }

  collective::Group& group_;
  std::vector<int> calls_;
  std::vector<std::uint64_t> words_;
  std::size_t next_ = 0;
  bool is_running_ = false;
};

// Every fourth seed has no mismatch, and every eighth a run of broadcasts that outlasts the
// history.
TEST(RanksWhoseCallsDiffer, AllHearOfItAndNoneWaitsForEverOrTakesOtherData) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int ranks = 2 + static_cast<int>(random() % 8);
    const auto any_call = [&] { return static_cast<int>(random() % (first_broadcast + ranks)); };
    std::vector<int> calls(1 + random() % 6);
    std::ranges::generate(calls, any_call);
    const std::size_t place = random() % calls.size();
    if (seed % 8 < 2) calls.insert(calls.begin() + std::ptrdiff_t(place), 300, first_broadcast);
    calls.push_back(0);
    std::vector<int> odd_calls = calls;
    const bool differ = seed % 4 != 0;
    while (differ && odd_calls == calls) odd_calls[place] = any_call();

    Network network({.ranks = ranks,
                     .faults = {.drop = seed % 3 == 0 ? 0.05 : 0, .seed = seed},
                     .step = std::chrono::microseconds(50)});
    const auto odd_ranks = 1 + random() % ((1U << ranks) - 2);  // a bit each: some, but not all
    std::list<CollectiveCaller> callers;
    std::vector<int> hosts(ranks);
    for (int& host : hosts) host = static_cast<int>(random() % (1 + seed % 3));
    for (Rank rank = 0; rank < ranks; ++rank) {
      network[rank].endpoint().world.set_hosts(hosts);
      callers.emplace_back(network[rank].endpoint().world,
                           (odd_ranks >> rank & 1) != 0 ? odd_calls : calls);
    }
    ASSERT_TRUE(network.run_until(
        [&] { return std::ranges::count_if(callers, &CollectiveCaller::advance) == ranks; }));
    Rank rank = 0;
    for (const CollectiveCaller& caller : callers) {
      const auto& mismatch = network[rank++].endpoint().world.mismatch();
      EXPECT_EQ(caller.outcome, differ ? Errc::group_broken : success);
      ASSERT_EQ(mismatch.has_value(), differ);
      EXPECT_TRUE(!differ || mismatch->one.call != mismatch->other.call);
    }
  }
}

TEST(RanksWhoseCallsDiffer, HearOfItFromAPartnerBeforeThatPartnerLeaves) {
  using Kind = collective::Call::Kind;
  Network network({.ranks = 3});
  network.hook = [](const Frame& frame) {
    return frame.from == 0 && frame.to == 1 ? Fate::drop : Fate::deliver;
  };
  CollectiveCaller late(network[1].endpoint().world, {0});
  CollectiveCaller early(network[2].endpoint().world, {0});
  EXPECT_FALSE(late.advance());
  network[0].endpoint().world.revocation().revoke({{{Kind::fence}, 0}, {{Kind::barrier}, 2}});
  ASSERT_TRUE(network.run_until([&] { return early.advance(); }));
  network[2].endpoint().groups.leave_job();

  ASSERT_TRUE(network.run_until([&] { return late.advance(); }));
  EXPECT_EQ(late.outcome, Errc::group_broken);
  EXPECT_TRUE(network[1].endpoint().world.mismatch().has_value());
}

}  // namespace
}  // namespace oriel::simulation
