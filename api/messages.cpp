// A group's sends, receives and probes.
#include "api/state.hpp"

namespace oriel {
namespace {

using detail::Handles;
using detail::try_twice;
using detail::Turn;

bool has_rank(const Group& group, Rank rank) { return rank >= 0 && rank < group.size(); }
bool has_source(const Group& group, Rank source) {
  return source == any_source || has_rank(group, source);
}

[[noreturn]] void refuse_rank(const Group& group, const char* call, Rank rank) {
  detail::raise(Errc::invalid_rank,
                fmt::format("{} rank {} in a group of {}", call, rank, group.size()));
}

void check_send(const Group& group, Rank destination, Tag tag) {
  if (!has_rank(group, destination)) refuse_rank(group, "send to", destination);
  if (tag == any_tag) {
    throw Error(Errc::invalid_argument, "any_tag is for receives; send with another tag");
  }
}

void check_source(const Group& group, const char* call, Rank source) {
  if (!has_source(group, source)) refuse_rank(group, call, source);
}

}  // namespace

void Group::send(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  check_send(*this, destination, tag);
  match::Matcher& matcher = state_->group.messages();
  Turn turn(state_->node.seat);
  if (matcher.send_now(destination, tag, data.bytes())) return turn.transmit();
  detail::finish_request(turn, matcher.send(destination, tag, data.bytes(), false), deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  match::Matcher& matcher = state_->group.messages();
  const Turn turn(state_->node.seat);
  const bool sent = matcher.send_now(destination, tag, data.bytes());
  return Handles::request(state_->node,
                          sent ? nullptr : &matcher.send(destination, tag, data.bytes(), false));
}

std::error_code Group::try_send(Rank destination, Tag tag, ConstBuffer data) noexcept {
  if (!has_rank(*this, destination)) return Errc::invalid_rank;
  if (tag == any_tag) return Errc::invalid_argument;
  if (data.bytes().size() > eager_limit) return Errc::too_large;
  match::Matcher& matcher = state_->group.messages();
  Turn turn(state_->node.seat);
  return detail::code_of(
      try_twice(turn, [&] { return matcher.try_send(destination, tag, data.bytes()); }));
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  send_synchronous_async(destination, tag, data).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  const Turn turn(state_->node.seat);
  return Handles::request(state_->node,
                          &state_->group.messages().send(destination, tag, data.bytes(), true));
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, Deadline deadline) {
  check_source(*this, "receive from", source);
  Turn turn(state_->node.seat);
  return detail::finish_request(turn, state_->group.messages().receive(source, tag, buffer.bytes()),
                                deadline);
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer) {
  check_source(*this, "receive from", source);
  const Turn turn(state_->node.seat);
  return Handles::request(state_->node,
                          &state_->group.messages().receive(source, tag, buffer.bytes()));
}

Status Group::probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  Status status;
  const Errc outcome = Turn(state_->node.seat).wait(deadline, [&] {
    return state_->group.messages().inbox().probe({source, tag}, status);
  });
  if (outcome != success) detail::raise(outcome, detail::describe("probe for", {source, tag}));
  return status;
}

std::error_code Group::try_probe(Rank source, Tag tag, Status& status) noexcept {
  if (!has_source(*this, source)) return Errc::invalid_rank;
  Turn turn(state_->node.seat);
  return detail::code_of(try_twice(turn, [&] {
    return state_->group.messages().inbox().probe({source, tag}, status);
  }));
}

// A message that a probe has just seen is the earliest of its source and tag, and no posted receive
// wants it. So a claim for those gets that very message, even if it is still with its sender.
Message Group::matched_probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  match::Matcher& matcher = state_->group.messages();
  Status status;
  Turn turn(state_->node.seat);
  const Errc outcome = turn.wait(deadline, [&] {
    return matcher.inbox().probe({source, tag}, status);
  });
  if (outcome != success) detail::raise(outcome, detail::describe("probe for", {source, tag}));
  return Handles::message(state_->node, matcher.claim(status.source, status.tag), status);
}

std::error_code Group::try_matched_probe(Rank source, Tag tag, Message& message) noexcept {
  if (!has_source(*this, source)) return Errc::invalid_rank;
  match::Matcher& matcher = state_->group.messages();
  Status status;
  match::Receive* claim = nullptr;
  {
    Turn turn(state_->node.seat);
    const Errc outcome = try_twice(turn, [&] {
      return matcher.inbox().probe({source, tag}, status);
    });
    if (outcome != success) return outcome;
    claim = &matcher.claim(status.source, status.tag);
  }
  message = Handles::message(state_->node, *claim, status);  // dropping the old one takes a turn
  return {};
}

}  // namespace oriel
