// Making groups from groups, and destroying them.
#include <exception>

#include "api/state.hpp"
#include "dataplane/messaging/group_setup.hpp"

namespace oriel {
namespace {

using collective::Call;
using detail::GroupState;
using detail::Handles;

dataplane::AdoptGroup adopt_into(Group& group, detail::NodeState& node) {
  return [&group, &node](collective::CollectiveRunner& runner) {
    group = Handles::group(*new GroupState{node, runner});
  };
}

}  // namespace

Group detail::derive_group(GroupState& parent, int colour, int key, Call::Kind kind,
                           const char* call, Deadline deadline) {
  check_has_collectives(parent.node);
  Group group;
  const Errc outcome = split_group(parent.node, parent.runner, {colour, key, kind, call}, deadline,
                                   adopt_into(group, parent.node));
  if (outcome != success) fail_collective(parent.node, parent.runner, outcome, call);
  return group;
}

Group Node::make_group(int size, const Gather& gather) {
  detail::NodeState& node = *state_;
  node.messaging->require(dataplane::Messaging::Feature::gathered_groups);
  const int job_size = node.world.size();
  if (size < 1 || size > job_size || !gather || node.role != transport::Role::rank) {
    throw Error(
        Errc::invalid_argument,
        fmt::format("a group of {} in a job of {}; give a gather, and 1 to {} of a job's ranks",
                    size, job_size, job_size));
  }
  Group group;
  gather_group(node, size, gather, adopt_into(group, node));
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
  state->node.messaging->release_group(state->runner, is_checked);
  delete state;
}

void Group::leave() noexcept {
  detail::NodeState& node = state_->node;
  if (state_ == &node.world_state || node.birth.is_inherited()) return;
  node.executor.call([this, &node, is_checked = std::uncaught_exceptions() == 0] {
    Handles::release(*this, is_checked);
    announce_released_groups(node);
  });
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
  return detail::derive_group(state, first_rank_on_host(state.node, state.runner), 0,
                              Call::Kind::split_by_host, "splitting a group by host", deadline);
}

}  // namespace oriel
