// Making groups from groups, and destroying them.
#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "api/messages.hpp"
#include "dataplane/bootstrap/gather.hpp"

namespace oriel {
namespace {

using collective::Call;
using detail::GroupState;
using detail::Handles;
using transport::Le32;

/// What each rank of the parent tells the others.
struct Application {
  Le32 colour;
  Le32 key;
  Le32 first_context;  ///< Or `no_context`, if its numbers have run out.
};

// Needs the engine.
std::uint32_t reserve_context(detail::NodeState& node) {
  if (!node.warden) return node.runtime.endpoint().groups.reserve().value_or(match::no_context);
  const recovery::Context next = node.warden->session().next_context();
  return next < recovery::context_limit ? next : match::no_context;
}

std::vector<Application> exchange(GroupState& parent, int colour, int key, Call::Kind kind,
                                  const char* call, Deadline deadline) {
  std::vector<Application> all(parent.runner.membership().size);
  detail::run_collective(parent, call, deadline, [&](collective::CollectiveRunner& runner) {
    const Application mine{static_cast<std::uint32_t>(colour), static_cast<std::uint32_t>(key),
                           reserve_context(parent.node)};
    return runner.start_allgather(std::as_bytes(std::span(&mine, 1)),
                                  std::as_writable_bytes(std::span(all)), kind);
  });
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].first_context != match::no_context) continue;
    throw Error(Errc::out_of_memory,
                fmt::format("{}: rank {} has made 2^31 groups and windows, which is all that one "
                            "Node can; reuse them",
                            call, rank));
  }
  return all;
}

/// The parent's ranks that have `colour`, in their new order.
std::vector<Rank> choose(const std::vector<Application>& all, int colour) {
  std::vector<Rank> chosen;
  for (Rank rank = 0; rank < std::ssize(all); ++rank) {
    if (static_cast<int>(all[rank].colour.value()) == colour) chosen.push_back(rank);
  }
  std::stable_sort(chosen.begin(), chosen.end(), [&](Rank a, Rank b) {
    return static_cast<int>(all[a].key.value()) < static_cast<int>(all[b].key.value());
  });
  return chosen;
}

match::Members members_of(const match::Members& parent, std::vector<Rank> chosen) {
  if (std::ssize(chosen) == parent.size() && std::is_sorted(chosen.begin(), chosen.end())) {
    return parent;
  }
  for (Rank& rank : chosen) rank = parent.job_rank(rank);
  return match::Members(std::move(chosen));
}

Group add_group(detail::NodeState& node, const match::Members& members,
                const std::vector<std::uint32_t>& contexts) {
  return Handles::group(*node.executor.call([&] {
    if (!node.warden)
      return new GroupState{node, node.runtime.endpoint().groups.add(members, contexts)};
    recovery::LoggedGroup& circle =
        node.warden->session().add_circle(members, std::ranges::max(contexts));
    return new GroupState{node, circle, &circle};
  }));
}

}  // namespace

// The barrier keeps each rank from using the group before all the others have made it.
Group detail::derive_group(GroupState& parent, int colour, int key, Call::Kind kind,
                           const char* call, Deadline deadline) {
  const std::vector<Application> all = exchange(parent, colour, key, kind, call, deadline);
  const std::vector<Rank> chosen = choose(all, colour);
  std::vector<std::uint32_t> contexts;
  contexts.reserve(chosen.size());
  for (const Rank rank : chosen) contexts.push_back(all[rank].first_context);
  Group group = add_group(parent.node, members_of(parent.runner.members(), chosen), contexts);
  run_collective(parent, call, deadline, [kind](collective::CollectiveRunner& runner) {
    return runner.start_barrier(kind);
  });
  return group;
}

// The second gather keeps each rank from using the group before all the others have made it.
Group Node::make_group(int size, const Gather& gather) {
  detail::NodeState& node = *state_;
  if (node.warden) detail::raise(Errc::not_recoverable, "making a group through a callback");
  const int job_size = node.world.size();
  if (size < 1 || size > job_size || !gather || node.runtime.role() != transport::Role::rank) {
    throw Error(
        Errc::invalid_argument,
        fmt::format("a group of {} in a job of {}; give a gather, and 1 to {} of a job's ranks",
                    size, job_size, job_size));
  }
  const std::array<Le32, 2> mine{node.world.rank(),
                                 node.executor.call([&] { return reserve_context(node); })};
  std::vector<Rank> ranks;
  std::vector<std::uint32_t> contexts;
  for (const auto& [rank, context] : dataplane::gather_records(gather, size, mine)) {
    if (context == match::no_context) detail::raise(Errc::out_of_memory, "numbering a group");
    ranks.push_back(static_cast<Rank>(rank.value()));
    contexts.push_back(context);
  }
  const std::set<Rank> distinct(ranks.begin(), ranks.end());
  if (distinct.size() != ranks.size() || *distinct.begin() < 0 || *distinct.rbegin() >= job_size ||
      !distinct.contains(node.world.rank())) {
    throw Error(
        Errc::invalid_argument,
        "the gather did not give each rank's bytes once; check that all use one job's node");
  }
  Group group = add_group(node, members_of(node.world_state.runner.members(), ranks), contexts);
  dataplane::gather_records(gather, size, std::byte());
  return group;
}

void detail::refuse_empty_group() {
  throw Error(Errc::invalid_argument,
              "the Group is empty, or has been moved from; use the one that it was moved to");
}

void Handles::release(Group& group, bool is_checked) noexcept {
  GroupState* state = std::exchange(group.state_, nullptr);
  group.rank_ = group.size_ = 0;
  if (state == nullptr || state == &state->node.world_state) return;
  state->circle != nullptr
      ? state->node.warden->session().let_go(*state->circle)
      : state->node.runtime.endpoint().groups.release(state->group(), is_checked);
  delete state;
}

void Group::leave() noexcept {
  detail::NodeState& node = state_->node;
  if (state_ == &node.world_state || node.birth.is_inherited()) return;
  node.executor.call([this, &runtime = node.runtime, is_checked = std::uncaught_exceptions() == 0] {
    Handles::release(*this, is_checked);
    runtime.endpoint().groups.run_scheduled();
    runtime.engine().transmit();
  });
}

Rank Group::job_rank(Rank rank) const {
  if (!detail::has_rank(*this, rank)) detail::refuse_rank(*this, "the job rank of", rank);
  return state_->runner.members().job_rank(rank);
}

Group Group::duplicate(Deadline deadline) {
  return detail::derive_group(Handles::state(*this), 0, 0, Call::Kind::duplicate,
                              "duplicating a group", deadline);
}

Group Group::split(int colour, int key, Deadline deadline) {
  return detail::derive_group(Handles::state(*this), colour, key, Call::Kind::split,
                              "splitting a group", deadline);
}

Group Group::split_by_host(Deadline deadline) {
  GroupState& state = Handles::state(*this);
  // The colour is the first member that shares memory with this one.
  const Rank first = state.node.executor.call([&] {
    const drivers::Neighbours* neighbours = state.node.runtime.neighbours();
    const auto is_near = [&](Rank rank) {
      return neighbours != nullptr && neighbours->slot_of(job_rank(rank));
    };
    Rank rank = 0;
    while (rank < rank_ && !is_near(rank)) ++rank;
    return rank;
  });
  return detail::derive_group(state, first, 0, Call::Kind::split_by_host,
                              "splitting a group by host", deadline);
}

}  // namespace oriel
