#include "dataplane/messaging/group_setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "dataplane/bootstrap/gather.hpp"
#include "dataplane/messaging/errors.hpp"

namespace oriel::dataplane {
namespace {

/// What each rank of the parent contributes to a split's allgather.
struct SplitEntry {
  transport::Le32 colour;
  transport::Le32 key;
  transport::Le32 first_context;  ///< Or `no_context`, if its numbers have run out.
};

/// The parent's ranks that have `colour`, ordered by key and then by rank.
std::vector<Rank> ranks_with_colour(const std::vector<SplitEntry>& all, int colour) {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < std::ssize(all); ++rank) {
    if (static_cast<int>(all[rank].colour.value()) == colour) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, {},
                           [&](Rank rank) { return static_cast<int>(all[rank].key.value()); });
  return ranks;
}

// A group with the same members in the same order shares its parent's table of ranks.
match::Members subset_of(const match::Members& parent, std::vector<Rank> ranks) {
  if (std::ssize(ranks) == parent.size() && std::ranges::is_sorted(ranks)) return parent;
  for (Rank& rank : ranks) rank = parent.job_rank(rank);
  return match::Members(std::move(ranks));
}

}  // namespace

// Each rank reserves a context, and an allgather spreads it with the colour and key. The closing
// barrier keeps each rank from sending in the group before all the others have made it.
Errc split_group(NodeCore& node, collective::CollectiveRunner& parent,
                 const SplitArguments& arguments, Deadline deadline, const AdoptGroup& adopt) {
  Messaging& messaging = *node.messaging;
  std::vector<SplitEntry> all(parent.membership().size);
  const auto start_allgather = [&](collective::CollectiveRunner& runner) {
    SplitEntry& mine = all[parent.membership().rank];
    mine = {static_cast<std::uint32_t>(arguments.colour), static_cast<std::uint32_t>(arguments.key),
            messaging.reserve_context()};
    return runner.start_allgather(std::as_bytes(std::span(&mine, 1)),
                                  std::as_writable_bytes(std::span(all)), arguments.kind);
  };
  const Errc outcome = messaging.run_collective(parent, deadline, std::cref(start_allgather));
  if (outcome != success) return outcome;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].first_context != match::no_context) continue;
    throw Error(Errc::out_of_memory,
                fmt::format("{}: rank {} has made 2^31 groups and windows, which is all that one "
                            "Node can; reuse them",
                            arguments.call, rank));
  }

  const std::vector<Rank> ranks = ranks_with_colour(all, arguments.colour);
  std::vector<std::uint32_t> contexts;
  contexts.reserve(ranks.size());
  for (const Rank rank : ranks) contexts.push_back(all[rank].first_context);
  const match::Members members = subset_of(parent.members(), ranks);
  node.executor.call([&] { adopt(messaging.add_group(members, contexts)); });
  return messaging.run_collective(parent, deadline, [&](collective::CollectiveRunner& runner) {
    return runner.start_barrier(arguments.kind);
  });
}

// The second gather serves as the barrier of `split_group`.
void gather_group(NodeCore& node, int size, const Gather& gather, const AdoptGroup& adopt) {
  const auto [own_rank, job_size] = node.world_runner.membership();
  const std::array<transport::Le32, 2> mine{
      own_rank, node.executor.call([&] { return node.messaging->reserve_context(); })};
  std::vector<Rank> ranks;
  std::vector<std::uint32_t> contexts;
  for (const auto& [rank, context] : gather_records(gather, size, mine)) {
    if (context == match::no_context) raise(Errc::out_of_memory, "numbering a group");
    ranks.push_back(static_cast<Rank>(rank.value()));
    contexts.push_back(context);
  }
  const std::set<Rank> distinct(ranks.begin(), ranks.end());
  if (distinct.size() != ranks.size() || *distinct.begin() < 0 || *distinct.rbegin() >= job_size ||
      !distinct.contains(own_rank)) {
    throw Error(
        Errc::invalid_argument,
        "the gather did not give each rank's bytes once; check that all use one job's node");
  }
  const match::Members members = subset_of(node.world_runner.members(), ranks);
  node.executor.call([&] { adopt(node.messaging->add_group(members, contexts)); });
  gather_records(gather, size, std::byte());
}

void announce_released_groups(NodeCore& node) noexcept try {
  node.runtime.endpoint().groups.run_scheduled();
  node.runtime.engine().transmit();
} catch (const std::exception&) {
  // The heap is full, so the engine fails every connection at its next poll.
}

Rank first_rank_on_host(NodeCore& node, const collective::CollectiveRunner& group) {
  return node.executor.call([&] {
    const drivers::Neighbours* neighbours = node.runtime.neighbours();
    const auto is_on_host = [&](Rank rank) {
      return neighbours != nullptr && neighbours->slot_of(group.members().job_rank(rank));
    };
    Rank rank = 0;
    while (rank < group.membership().rank && !is_on_host(rank)) ++rank;
    return rank;
  });
}

}  // namespace oriel::dataplane
