// A group's sends, receives and probes, and the messages that a matched probe takes.
#include "api/layout.hpp"
#include "api/state.hpp"

namespace oriel {
namespace {

using dataplane::with_messaging;
using detail::GroupState;
using detail::Handles;
using detail::LayoutState;
using SendMode = dataplane::Messaging::SendMode;

// `used` keeps its signature. Otherwise GCC passes it the group's size, at a cost to every send.
[[noreturn, gnu::noinline, gnu::used]] void refuse_rank(const Group& group, const char* call,
                                                        Rank rank) {
  if (group.size() == 0) detail::refuse_empty_group();
  detail::raise(Errc::invalid_rank,
                fmt::format("{} rank {} in a group of {}", call, rank, group.size()));
}

// An empty group has no ranks, so these checks refuse it at no further cost.

bool has_rank(const Group& group, Rank rank) noexcept {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(group.size());
}

bool has_source(const Group& group, Rank source) noexcept {
  return has_rank(group, source) || (source == any_source && group.size() != 0);
}

void check_send(const Group& group, Rank destination, Tag tag) {
  if (!has_rank(group, destination)) refuse_rank(group, "send to", destination);
  if (tag == any_tag) detail::refuse_any_tag();
}

void check_source(const Group& group, const char* call, Rank source) {
  if (!has_source(group, source)) refuse_rank(group, call, source);
}

/// What a `Message` points to.
base::Completion& claim_of(void* state) {
  if (state == nullptr) {
    throw Error(Errc::invalid_argument, "the Message is empty; get one from matched_probe");
  }
  return *static_cast<base::Completion*>(state);
}

Errc invalid_rank_code(const Group& group) {
  return group.size() == 0 ? Errc::invalid_argument : Errc::invalid_rank;
}

[[gnu::always_inline]] inline Request start_send(GroupState& group, Rank destination, Tag tag,
                                                 Bytes data, SendMode mode) {
  return Handles::request(group.node, with_messaging(group.node, [&](auto& messaging) {
                            return messaging.start_send(group.runner, destination, tag, data, mode,
                                                        {});
                          }));
}

[[gnu::noinline]] void send_and_wait(GroupState& group, Rank destination, Tag tag, Bytes data,
                                     Deadline deadline) {
  base::Completion* pending = with_messaging(group.node, [&](auto& messaging) {
    return messaging.start_send(group.runner, destination, tag, data, SendMode::blocking, deadline);
  });
  if (pending != nullptr) wait_for(group.node, *pending, deadline);
}

void check_extent(Bytes buffer, const Layout& layout) {
  if (buffer.size() >= layout.extent()) return;
  throw Error(Errc::invalid_argument,
              fmt::format("the layout reaches over {} bytes, and its buffer has {}; pass a buffer "
                          "of at least Layout::extent",
                          layout.extent(), buffer.size()));
}

Request start_packed_send(Group& group, Rank destination, Tag tag, Bytes data, const Layout& layout,
                          SendMode mode, Deadline deadline = {}) {
  check_send(group, destination, tag);
  check_extent(data, layout);
  const auto& [node, runner] = Handles::state(group);
  return Handles::request(
      node, node.messaging->start_send(runner, destination, tag, data,
                                       LayoutState::typemap_of(layout), mode, deadline));
}

// `layout` may be null.
Request start_reply(Group& group, const Status& to, Tag tag, Bytes data, const Layout* layout,
                    SendMode mode, Deadline deadline = {}) {
  check_send(group, to.source, tag);
  if (layout != nullptr) check_extent(data, *layout);
  const datatype::Typemap* typemap =
      layout != nullptr ? &LayoutState::typemap_of(*layout) : nullptr;
  const auto& [node, runner] = Handles::state(group);
  return Handles::request(node, with_messaging(node, [&, &runner = runner](auto& messaging) {
                            return messaging.start_reply(runner, to, tag, data, typemap, mode,
                                                         deadline);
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

void detail::refuse_any_tag() {
  throw Error(Errc::invalid_argument, "any_tag is for receives; send with another tag");
}

[[gnu::flatten]] void Group::send(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  check_send(*this, destination, tag);
  const auto& [node, runner] = *state_;
  if (!node.is_plain ||
      !dataplane::PlainMessaging(node).send_if_cheap(runner, destination, tag, data.bytes()))
    send_and_wait(*state_, destination, tag, data.bytes(), deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  return start_send(*state_, destination, tag, data.bytes(), SendMode::asynchronous);
}

std::error_code Group::try_send(Rank destination, Tag tag, ConstBuffer data) noexcept {
  if (!has_rank(*this, destination)) return invalid_rank_code(*this);
  if (tag == any_tag) return Errc::invalid_argument;
  if (data.bytes().size() > eager_limit) return Errc::too_large;
  return code_for(state_->node, with_messaging(state_->node, [&](auto& messaging) {
                    return messaging.try_send(state_->runner, destination, tag, data.bytes());
                  }));
}

void Group::reply(const Status& to, Tag tag, ConstBuffer data, Deadline deadline) {
  start_reply(*this, to, tag, data.bytes(), nullptr, SendMode::blocking, deadline).wait(deadline);
}

Request Group::reply_async(const Status& to, Tag tag, ConstBuffer data) {
  return start_reply(*this, to, tag, data.bytes(), nullptr, SendMode::asynchronous);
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

void Group::send(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                 Deadline deadline) {
  start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::blocking, deadline)
      .wait(deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data, const Layout& layout) {
  return start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::asynchronous);
}

void Group::reply(const Status& to, Tag tag, ConstBuffer data, const Layout& layout,
                  Deadline deadline) {
  start_reply(*this, to, tag, data.bytes(), &layout, SendMode::blocking, deadline).wait(deadline);
}

Request Group::reply_async(const Status& to, Tag tag, ConstBuffer data, const Layout& layout) {
  return start_reply(*this, to, tag, data.bytes(), &layout, SendMode::asynchronous);
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                             Deadline deadline) {
  send_synchronous_async(destination, tag, data, layout).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data,
                                      const Layout& layout) {
  return start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::synchronous);
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, const Layout& layout,
                      Deadline deadline) {
  return receive_async(source, tag, buffer, layout).wait(deadline);
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer, const Layout& layout) {
  check_source(*this, "receive from", source);
  check_extent(buffer.bytes(), layout);
  base::Completion& request = state_->node.messaging->start_receive(
      state_->runner, source, tag, buffer.bytes(), LayoutState::share(layout));
  return Handles::request(state_->node, &request);
}

Status Group::probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  return probe_or_throw(*state_, {source, tag}, deadline, nullptr);
}

std::error_code Group::try_probe(Rank source, Tag tag, Status& status) noexcept {
  if (!has_source(*this, source)) return invalid_rank_code(*this);
  return probe_for_code(*state_, {source, tag}, status, nullptr);
}

Message Group::matched_probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  base::Completion* claim = nullptr;
  const Status found = probe_or_throw(*state_, {source, tag}, deadline, &claim);
  return Handles::message(state_->node, *claim, found);
}

std::error_code Group::try_matched_probe(Rank source, Tag tag, Message& message) noexcept {
  if (!has_source(*this, source)) return invalid_rank_code(*this);
  base::Completion* claim = nullptr;
  Status found;
  const std::error_code code = probe_for_code(*state_, {source, tag}, found, &claim);
  if (!code) message = Handles::message(state_->node, *claim, found);
  return code;
}

std::span<const std::byte> Message::bytes(Deadline deadline) {
  base::Completion& claim = claim_of(state_);
  Bytes payload;
  const Errc outcome = with_messaging(
      *node_, [&](auto& messaging) { return messaging.view_claimed(claim, deadline, payload); });
  if (outcome != success)
    throw_reported(*node_, detail::error(outcome, detail::describe("fetch from", status_)));
  return payload;
}

Request Message::receive_async(Buffer buffer) {
  base::Completion& claim = claim_of(std::exchange(state_, nullptr));
  with_messaging(*node_, [&](auto& messaging) {
    messaging.receive_claimed(claim, status_.bytes, buffer.bytes(), nullptr);
  });
  return Handles::request(*node_, &claim);
}

Request Message::receive_async(Buffer buffer, const Layout& layout) {
  base::Completion& claim = claim_of(state_);
  check_extent(buffer.bytes(), layout);
  node_->messaging->receive_claimed(claim, status_.bytes, buffer.bytes(),
                                    LayoutState::share(layout));
  state_ = nullptr;
  return Handles::request(*node_, &claim);
}

Rank Group::job_rank(Rank rank) const {
  if (!has_rank(*this, rank)) refuse_rank(*this, "the job rank of", rank);
  return state_->runner.members().job_rank(rank);
}

}  // namespace oriel
