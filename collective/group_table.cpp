#include "collective/group_table.hpp"

namespace oriel::collective {

using match::Control;
using match::ControlRecord;
using match::Members;
using match::Space;
using transport::Service;

GroupTable::GroupTable(transport::Peers& peers, match::MessageStore& store)
    : peers_(peers),
      store_(store),
      world_({peers, Members(peers.size()), std::vector<std::uint32_t>(peers.size())}, store) {}

std::optional<std::uint32_t> GroupTable::reserve() noexcept {
  if (next_context_ > match::no_context - contexts_per_group) return std::nullopt;
  return std::exchange(next_context_, next_context_ + contexts_per_group);
}

Group& GroupTable::add(Members members, std::vector<std::uint32_t> first_contexts) {
  run_scheduled();
  return emplace(std::move(members), std::move(first_contexts));
}

[[gnu::noinline]] Group& GroupTable::at(std::uint32_t context) {
  if (context < contexts_per_group) return world_;
  if (Group* group = find(context)) return *group;
  return emplace(Members(peers_.size()),
                 std::vector(peers_.size(), context - context % contexts_per_group));
}

Group& GroupTable::emplace(Members members, std::vector<std::uint32_t> first_contexts) {
  auto group = std::make_unique<Group>(
      match::ContextMap{peers_, std::move(members), std::move(first_contexts)}, store_);
  const std::uint32_t context = group->first_context();
  return *groups_.emplace(context, std::move(group)).first->second;
}

void GroupTable::release(Group& group, bool is_checked) {
  group.is_released_ = true;
  if (group.is_running()) {
    group.deferred_release_ = is_checked;
    return;
  }
  group.deferred_release_.reset();
  group.end(Call::Kind::destroy_group, is_checked);
  process_notices(group);
  group.messages().retire();
  group.collectives().retire();
}

void GroupTable::leave_job() {
  if (departure_.has_begun()) return;
  for_each_with(peers_.rank(), [this](Group& group, Rank /*rank*/) {
    group.end(Call::Kind::leave_job, true);
    process_notices(group);
    group.messages().before_leaving();
    group.collectives().before_leaving();
  });
  departure_.begin();
}

void GroupTable::process_notices(Group& group) {
  group.process_notices();
  if (!late_mismatch_ &&
      (group.history_.found_late() || group.revocation().has_passed_mismatch())) {
    late_mismatch_ = group.revocation().mismatch();
  }
}

Group* GroupTable::find(std::uint32_t context) const noexcept {
  const auto found = groups_.find(context - context % contexts_per_group);
  return found == groups_.end() ? nullptr : found->second.get();
}

bool GroupTable::run_scheduled_contexts() {
  while (!store_.scheduled_contexts.empty()) {
    const std::uint32_t context = store_.scheduled_contexts.back().id;
    store_.scheduled_contexts.pop_back();
    if (context < contexts_per_group) process_notices(world_);
    Group* group = find(context);
    if (group == nullptr) continue;
    process_notices(*group);
    if (group->deferred_release_) release(*group, *group->deferred_release_);
    group->matcher_of(context).close_if_idle();
    if (group->messages().is_finished() && group->collectives().is_finished() &&
        !group->has_requests()) {
      groups_.erase(group->first_context());
    }
  }
  departure_.notify_peers();
  if (owner_ != nullptr) owner_->on_scheduled();
  return true;
}

bool GroupTable::on_other_run(transport::Connection& from, const transport::RunHeader& run,
                              Bytes records, pools::Fragment* frame) {
  const std::uint32_t context = run.channel;
  if (context == match::no_context) return on_job_records(from.peer(), records);
  if (context >= next_context_ && owner_ == nullptr) return false;
  Group* group = find(context);
  if (group == nullptr && owner_ != nullptr && owner_->expects(context)) group = &at(context);
  if (group != nullptr &&
      (run.service == Service::message_control || !group->matcher_of(context).is_closed())) {
    const Rank source = group->members().rank_of(from.peer());
    return source != Members::not_a_member &&
           group->matcher_of(context).on_run(source, run.service, records, frame);
  }
  // The sender's id for the context was freed with the group, so the answer carries this rank's.
  if (run.service == Service::messages) {
    match::post_job_control(from, ControlRecord::context_closed, Control{0, context});
  }
  return true;
}

bool GroupTable::on_job_records(Rank peer, Bytes records) {
  return transport::for_each<transport::RecordHeader>(
      records, [&](const transport::RecordHeader& header, Bytes body) {
        const auto* control = take<Control>(body);
        if (control == nullptr || peers_.role() != transport::Role::rank) return false;
        switch (static_cast<ControlRecord>(header.kind)) {
          case ControlRecord::context_closed:
            on_context_closed(peer, control->id);
            return true;
          case ControlRecord::left:
            on_left(peer);
            return true;
          case ControlRecord::left_round:
            return departure_.on_round(control->id);
          case ControlRecord::deadlock_query:
          case ControlRecord::deadlock_reply:
          case ControlRecord::deadlock_abort:
            return deadlocks_.on_record(peer, static_cast<ControlRecord>(header.kind), body);
          default:
            return false;
        }
      });
}

// A linear search will do, since few programs send to a rank that has destroyed the group.
void GroupTable::on_context_closed(Rank peer, std::uint32_t context) {
  const Space space = match::Matcher::space_of(context);
  for_each_with(peer, [&](Group& group, Rank rank) {
    if (&group == &world_ || group.contexts_.context_at(rank, space) != context) return;
    group.matcher_of(context).on_closed(rank, Errc::peer_lost);
    if (group.has_requests()) group.collectives().schedule();  // see `Group::on_waiting`
  });
}

void GroupTable::on_left(Rank peer) {
  departure_.on_left(peer);
  store_.mark_left(peer);
  for_each_with(peer, [](Group& group, Rank rank) {
    group.messages().on_left(rank);
    group.collectives().on_left(rank);
  });
  world_.collectives().schedule();
}

void GroupTable::on_opened(Rank peer) {
  if (departure_.on_opened(peer)) world_.collectives().schedule();
}

void GroupTable::on_disconnected(Errc cause) {
  store_.disconnect_cause = cause;
  for_each_with(peers_.rank(),
                [](Group& group, Rank /*rank*/) { group.messages().receiver().on_disconnected(); });
}

// A new incarnation of the peer joins the world again, but knows nothing of the other groups.
void GroupTable::on_lost(Rank peer, Errc cause) {
  if (owner_ != nullptr) owner_->on_lost();
  for_each_with(peer, [&](Group& group, Rank rank) {
    for (match::Matcher* matcher : {&group.messages(), &group.collectives()}) {
      matcher->on_lost(rank, cause);
      if (&group == &world_) continue;
      matcher->on_closed(rank, cause);
      matcher->receiver().on_closed(rank, cause);
    }
    if (group.history_.on_last_report(rank)) group.collectives().schedule();
  });
}

}  // namespace oriel::collective
