// How the cost of a match grows with the depth of the posted and unexpected queues. Each iteration
// finds an entry, removes it and queues it again. The work is constant; cache misses are not.
#include <benchmark/benchmark.h>

#include <vector>

#include "match/queues.hpp"

namespace oriel::match {
namespace {

enum class Pattern { named, wildcard };

/// Visits every tag below `depth`, in an order that is neither the queue's nor the memory's.
class Tags {
 public:
  explicit Tags(Tag depth) noexcept : depth_(depth), stride_(prime % depth) {}

  Tag next() noexcept {
    tag_ += stride_;
    if (tag_ >= depth_) tag_ -= depth_;
    return tag_;
  }

 private:
  static constexpr Tag prime = 618'031;

  Tag depth_;
  Tag stride_;
  Tag tag_ = 0;
};

// With wildcards every second receive takes any tag, so each match weighs two candidates.
template <Pattern pattern>
void posted(benchmark::State& state) {
  std::vector<Receive> receives(state.range(0));
  PostedQueue queue;
  std::uint64_t postings = 0;
  const auto post = [&](Receive& receive) {
    receive.posting = postings++;
    queue.push(receive);
  };
  for (Tag tag = 0; tag < receives.size(); ++tag) {
    receives[tag].status.tag = pattern == Pattern::wildcard && tag % 2 == 0 ? any_tag : tag;
    post(receives[tag]);
  }
  Tags tags(receives.size());
  for ([[maybe_unused]] auto iteration : state) {
    Receive* found = queue.find(tags.next());
    if (found == nullptr) return state.SkipWithError("no receive matched");
    queue.erase(*found);
    post(*found);
  }
  state.SetComplexityN(state.range(0));
}

// As in the matcher, each unexpected message is in its source's queue and in the one for all.
template <Pattern pattern>
void unexpected(benchmark::State& state) {
  std::vector<InboundMessage> arrivals(state.range(0));
  UnexpectedFromOne from_one;
  UnexpectedFromAll from_all;
  const auto arrive = [&](InboundMessage& arrival) {
    from_one.push_back(arrival);
    from_all.push_back(arrival);
  };
  for (Tag tag = 0; tag < arrivals.size(); ++tag) {
    arrivals[tag].status.tag = tag;
    arrive(arrivals[tag]);
  }
  Tags tags(arrivals.size());
  for ([[maybe_unused]] auto iteration : state) {
    InboundMessage* found =
        pattern == Pattern::named ? from_one.find(tags.next()) : from_all.find(any_tag);
    if (found == nullptr) return state.SkipWithError("no message matched");
    from_one.erase(*found);
    from_all.erase(*found);
    arrive(*found);
  }
  state.SetComplexityN(state.range(0));
}

void by_depth(benchmark::internal::Benchmark* suite) {
  suite->ArgName("depth")->RangeMultiplier(10)->Range(1, 1'000'000)->Complexity();
}

BENCHMARK(posted<Pattern::named>)->Name("matching/posted/named")->Apply(by_depth);
BENCHMARK(posted<Pattern::wildcard>)->Name("matching/posted/wildcard")->Apply(by_depth);
BENCHMARK(unexpected<Pattern::named>)->Name("matching/unexpected/named")->Apply(by_depth);
BENCHMARK(unexpected<Pattern::wildcard>)->Name("matching/unexpected/wildcard")->Apply(by_depth);

}  // namespace
}  // namespace oriel::match
