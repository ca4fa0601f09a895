// A group's sends, receives and probes.
#include "api/messages.hpp"

namespace oriel {
namespace {

using dataplane::with_messaging;
using detail::check_send;
using detail::check_source;
using detail::GroupState;
using detail::Handles;
using detail::has_rank;
using detail::has_source;
using detail::SendMode;

Errc invalid_rank_in(const Group& group) {
  return group.size() == 0 ? Errc::invalid_argument : Errc::invalid_rank;
}

[[gnu::always_inline]] inline Request start_send(GroupState& group, Rank destination, Tag tag,
                                                 Bytes data, SendMode mode) {
  return Handles::request(group.node, with_messaging(group.node, [&](auto& messaging) {
                            return messaging.start_send(group.runner, destination, tag, data, mode);
                          }));
}

Status probe_or_throw(GroupState& group, const Status& pattern, Deadline deadline,
                      base::Completion** claim) {
  Status found;
  const Errc outcome = with_messaging(group.node, [&](auto& messaging) {
    return messaging.probe(group.runner, pattern, deadline, found, claim);
  });
  if (outcome != success)
    throw_reported(group.node, dataplane::receive_error(outcome, "probe for", pattern));
  return found;
}

std::error_code probe_for_code(GroupState& group, const Status& pattern, Status& found,
                               base::Completion** claim) noexcept {
  return code_for(group.node, with_messaging(group.node, [&](auto& messaging) {
                    return messaging.try_probe(group.runner, pattern, found, claim);
                  }));
}

}  // namespace

void detail::refuse_rank(const Group& group, const char* call, Rank rank) {
  if (group.size() == 0) refuse_empty_group();
  raise(Errc::invalid_rank, fmt::format("{} rank {} in a group of {}", call, rank, group.size()));
}

void detail::refuse_any_tag() {
  throw Error(Errc::invalid_argument, "any_tag is for receives; send with another tag");
}

void Group::send(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  check_send(*this, destination, tag);
  with_messaging(state_->node, [&](auto& messaging) {
    messaging.send(state_->runner, destination, tag, data.bytes(), deadline);
  });
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  return start_send(*state_, destination, tag, data.bytes(), SendMode::asynchronous);
}

std::error_code Group::try_send(Rank destination, Tag tag, ConstBuffer data) noexcept {
  if (!has_rank(*this, destination)) return invalid_rank_in(*this);
  if (tag == any_tag) return Errc::invalid_argument;
  if (data.bytes().size() > eager_limit) return Errc::too_large;
  return code_for(state_->node, with_messaging(state_->node, [&](auto& messaging) {
                    return messaging.try_send(state_->runner, destination, tag, data.bytes());
                  }));
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  send_synchronous_async(destination, tag, data).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  return start_send(*state_, destination, tag, data.bytes(), SendMode::synchronous);
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, Deadline deadline) {
  check_source(*this, "receive from", source);
  return with_messaging(state_->node, [&](auto& messaging) {
    return messaging.receive(state_->runner, source, tag, buffer.bytes(), deadline);
  });
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer) {
  check_source(*this, "receive from", source);
  return Handles::request(state_->node, with_messaging(state_->node, [&](auto& messaging) {
                            return &messaging.start_receive(state_->runner, source, tag,
                                                            buffer.bytes());
                          }));
}

Status Group::probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  return probe_or_throw(*state_, {source, tag}, deadline, nullptr);
}

std::error_code Group::try_probe(Rank source, Tag tag, Status& status) noexcept {
  if (!has_source(*this, source)) return invalid_rank_in(*this);
  return probe_for_code(*state_, {source, tag}, status, nullptr);
}

Message Group::matched_probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  base::Completion* claim = nullptr;
  const Status found = probe_or_throw(*state_, {source, tag}, deadline, &claim);
  return Handles::message(state_->node, *claim, found);
}

std::error_code Group::try_matched_probe(Rank source, Tag tag, Message& message) noexcept {
  if (!has_source(*this, source)) return invalid_rank_in(*this);
  base::Completion* claim = nullptr;
  Status found;
  const std::error_code code = probe_for_code(*state_, {source, tag}, found, &claim);
  if (!code) message = Handles::message(state_->node, *claim, found);
  return code;
}

}  // namespace oriel
