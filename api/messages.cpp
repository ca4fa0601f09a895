// A group's sends, receives and probes.
#include "api/messages.hpp"

#include "api/recovery/decision.hpp"

namespace oriel {
namespace {

namespace logged = detail::logged;
using detail::check_send;
using detail::check_source;
using detail::Handles;
using detail::has_rank;
using detail::has_source;
using detail::try_twice;

Errc refusal_of(const Group& group) {
  return group.size() == 0 ? Errc::invalid_argument : Errc::invalid_rank;
}

[[noreturn]] void fail_probe(detail::NodeState& node, Errc cause, const Status& pattern) {
  throw_reported(node, detail::receive_error(cause, "probe for", pattern));
}

// One step of a probe.
Errc look_for(match::Matcher& matcher, const Status& pattern, Status& found,
              detail::WaitMonitor& wait) {
  return wait.check_probe(matcher, pattern, matcher.receiver().probe(pattern, found));
}

// A message that a probe has just seen is the earliest of its source and tag, and no posted receive
// wants it. So a claim for those gets that very message, even if it is still with its sender.
struct Claim {
  Errc attempt(match::Matcher& matcher, const Status& pattern) {
    const Errc outcome = look_for(matcher, pattern, status, wait);
    if (outcome == success) request = &matcher.claim(status.source, status.tag);
    return outcome;
  }

  detail::WaitMonitor wait;
  Status status{};
  match::Receive* request = nullptr;
};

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
  if (state_->circle != nullptr) [[unlikely]]
    return void(logged::send(*state_, destination, tag, data.bytes(), deadline));
  match::Send* waiting = state_->node.executor.call([=, state = state_]() -> match::Send* {
    match::Matcher& matcher = state->group().messages();
    if (!matcher.send_now(destination, tag, data.bytes())) {
      return &matcher.send(destination, tag, data.bytes(), false);
    }
    state->node.runtime.engine().transmit();
    return nullptr;
  });
  if (waiting != nullptr) Handles::request(state_->node, waiting).wait(deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  if (state_->circle != nullptr) [[unlikely]]
    return logged::send(*state_, destination, tag, data.bytes());
  const auto start = [=, &matcher = state_->group().messages()] {
    return matcher.send_now(destination, tag, data.bytes())
               ? nullptr
               : &matcher.send(destination, tag, data.bytes(), false);
  };
  return Handles::request(state_->node, state_->node.executor.call(start));
}

std::error_code Group::try_send(Rank destination, Tag tag, ConstBuffer data) noexcept {
  if (!has_rank(*this, destination)) return refusal_of(*this);
  if (tag == any_tag) return Errc::invalid_argument;
  if (data.bytes().size() > eager_limit) return Errc::too_large;
  if (state_->circle != nullptr) [[unlikely]] {
    return logged::without_throwing([&] {
      logged::send(*state_, destination, tag, data.bytes());
      return success;
    });
  }
  return detail::code_for(
      state_->node, try_twice(state_->node.executor, [=, &matcher = state_->group().messages()] {
        return matcher.try_send(destination, tag, data.bytes());
      }));
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, Deadline deadline) {
  send_synchronous_async(destination, tag, data).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data) {
  check_send(*this, destination, tag);
  if (state_->circle != nullptr) [[unlikely]]
    return logged::send_synchronous(*state_, destination, tag, data.bytes());
  const auto start = [=, &matcher = state_->group().messages()] {
    return &matcher.send(destination, tag, data.bytes(), true);
  };
  return Handles::request(state_->node, state_->node.executor.call(start));
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, Deadline deadline) {
  check_source(*this, "receive from", source);
  if (state_->circle != nullptr) [[unlikely]]
    return logged::receive(*state_, {source, tag}, buffer.bytes(), deadline);
  return detail::finish_request(state_->node, deadline, [=, &matcher = state_->group().messages()] {
    return &matcher.receive(source, tag, buffer.bytes());
  });
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer) {
  check_source(*this, "receive from", source);
  if (state_->circle != nullptr) [[unlikely]]
    return logged::receive_async(*state_, {source, tag}, buffer.bytes());
  const auto start = [=, &matcher = state_->group().messages()] {
    return &matcher.receive(source, tag, buffer.bytes());
  };
  return Handles::request(state_->node, state_->node.executor.call(start));
}

Status Group::probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  Status status;
  detail::WaitMonitor wait(state_->node, deadline);
  const auto look = [=, state = state_, &status, &wait] {
    return look_for(state->group().messages(), {source, tag}, status, wait);
  };
  const Errc outcome = state_->circle != nullptr
                           ? logged::probe(*state_, {source, tag}, deadline, status)
                           : state_->node.executor.run(deadline, look);
  if (outcome != success) fail_probe(state_->node, outcome, {source, tag});
  return status;
}

std::error_code Group::try_probe(Rank source, Tag tag, Status& status) noexcept {
  if (!has_source(*this, source)) return refusal_of(*this);
  if (state_->circle != nullptr) [[unlikely]] {
    return logged::without_throwing([&] {
      return logged::probe(*state_, {source, tag}, Deadline::immediate(), status);
    });
  }
  return detail::code_for(state_->node,
                          try_twice(state_->node.executor, [=, state = state_, &status] {
                            detail::WaitMonitor poll(state->node, Deadline::immediate());
                            return look_for(state->group().messages(), {source, tag}, status, poll);
                          }));
}

Message Group::matched_probe(Rank source, Tag tag, Deadline deadline) {
  check_source(*this, "probe for", source);
  Message message;
  Errc outcome = success;
  if (state_->circle != nullptr) [[unlikely]] {
    outcome = logged::matched_probe(*state_, {source, tag}, deadline, message);
  } else {
    Claim claim{{state_->node, deadline}};
    outcome = state_->node.executor.run(deadline, [=, state = state_, &claim] {
      return claim.attempt(state->group().messages(), {source, tag});
    });
    if (outcome == success) message = Handles::message(state_->node, *claim.request, claim.status);
  }
  if (outcome != success) fail_probe(state_->node, outcome, {source, tag});
  return message;
}

std::error_code Group::try_matched_probe(Rank source, Tag tag, Message& message) noexcept {
  if (!has_source(*this, source)) return refusal_of(*this);
  if (state_->circle != nullptr) [[unlikely]] {
    return logged::without_throwing([&] {
      return logged::matched_probe(*state_, {source, tag}, Deadline::immediate(), message);
    });
  }
  Claim claim{{state_->node, Deadline::immediate()}};
  const Errc outcome = try_twice(state_->node.executor, [=, state = state_, &claim] {
    return claim.attempt(state->group().messages(), {source, tag});
  });
  if (outcome == success) message = Handles::message(state_->node, *claim.request, claim.status);
  return detail::code_for(state_->node, outcome);
}

}  // namespace oriel
