#include "collective/groups.hpp"

namespace oriel::collective {

using match::Control;
using match::ControlRecord;
using match::Members;
using match::Space;
using transport::Service;

Groups::Groups(transport::Peers& peers, match::Store& store)
    : peers_(peers),
      store_(store),
      world_({peers, Members(peers.size()), std::vector<std::uint32_t>(peers.size())}, store) {}

std::optional<std::uint32_t> Groups::reserve() noexcept {
  if (next_context_ > match::no_context - contexts_per_group) return std::nullopt;
  return std::exchange(next_context_, next_context_ + contexts_per_group);
}

Group& Groups::add(Members members, std::vector<std::uint32_t> first_contexts) {
  sweep();
  return emplace(std::move(members), std::move(first_contexts));
}

[[gnu::noinline]] Group& Groups::at(std::uint32_t context) {
  if (context < contexts_per_group) return world_;
  if (Group* group = find(context)) return *group;
  return emplace(Members(peers_.size()),
                 std::vector(peers_.size(), context - context % contexts_per_group));
}

Group& Groups::emplace(Members members, std::vector<std::uint32_t> first_contexts) {
  auto group = std::make_unique<Group>(
      match::Directory{peers_, std::move(members), std::move(first_contexts)}, store_);
  const std::uint32_t context = group->first_context();
  return *groups_.emplace(context, std::move(group)).first->second;
}

void Groups::release(Group& group) noexcept {
  group.abandon();
  group.alarm().stop_listening();
  group.messages().retire();
  group.collectives().retire();
}

Group* Groups::find(std::uint32_t context) const noexcept {
  const auto found = groups_.find(context - context % contexts_per_group);
  return found == groups_.end() ? nullptr : found->second.get();
}

bool Groups::sweep_stirred() {
  while (!store_.stirred.empty()) {
    const std::uint32_t context = store_.stirred.back();
    store_.stirred.pop_back();
    if (context < contexts_per_group) world_.alarm().keep_listening();
    Group* group = find(context);
    if (group == nullptr) continue;
    group->alarm().keep_listening();
    group->matcher_of(context).fade();
    if (group->messages().is_finished() && group->collectives().is_finished()) {
      groups_.erase(group->first_context());
    }
  }
  if (overseer_ != nullptr) overseer_->on_stirred();
  return true;
}

bool Groups::on_other_run(transport::Connection& from, const transport::RunHeader& run,
                          Bytes records, pools::Fragment* frame) {
  const std::uint32_t context = run.channel;
  if (context == match::no_context) return on_refusals(from.peer(), records);
  if (context >= next_context_ && overseer_ == nullptr) return false;
  Group* group = find(context);
  if (group == nullptr && overseer_ != nullptr && overseer_->expects(context)) group = &at(context);
  if (group != nullptr &&
      (run.service == Service::message_control || !group->matcher_of(context).is_deaf())) {
    const Rank source = group->members().rank_of(from.peer());
    return source != Members::stranger &&
           group->matcher_of(context).on_run(source, run.service, records, frame);
  }
  // The sender's own number for the context went with the group, so the refusal names this one.
  if (run.service == Service::messages) {
    transport::Channel(from, Service::message_control, match::no_context)
        .post(ControlRecord::gone, 0, Control{0, context});
  }
  return true;
}

// A search will do: only a program that sends what will never be received gets here.
bool Groups::on_refusals(Rank peer, Bytes records) {
  return transport::for_each<transport::RecordHeader>(
      records, [&](const transport::RecordHeader& header, Bytes body) {
        const auto* control = take<Control>(body);
        if (control == nullptr || static_cast<ControlRecord>(header.kind) != ControlRecord::gone) {
          return false;
        }
        const std::uint32_t context = control->id;
        const Space space = match::Matcher::space_of(context);
        for (const auto& [first_context, group] : groups_) {
          const Rank rank = group->members().rank_of(peer);
          if (rank != Members::stranger && group->directory_.context_at(rank, space) == context) {
            group->matcher_of(context).on_gone(rank, Errc::peer_lost);
            break;
          }
        }
        return true;
      });
}

void Groups::on_cut_off(Errc cause) {
  store_.cut_off = cause;
  world_.messages().inbox().on_cut_off();
  for (const auto& [first_context, group] : groups_) group->messages().inbox().on_cut_off();
}

// A new incarnation of the peer joins the world again, but knows nothing of the other groups.
void Groups::on_lost(Rank peer, Errc cause) {
  if (overseer_ != nullptr) overseer_->on_lost();
  world_.messages().on_lost(peer, cause);
  world_.collectives().on_lost(peer, cause);
  for (const auto& [first_context, group] : groups_) {
    const Rank rank = group->members().rank_of(peer);
    if (rank == Members::stranger) continue;
    for (match::Matcher* matcher : {&group->messages(), &group->collectives()}) {
      matcher->on_lost(rank, cause);
      matcher->on_gone(rank, cause);
      matcher->inbox().on_gone(rank, cause);
    }
  }
}

}  // namespace oriel::collective
