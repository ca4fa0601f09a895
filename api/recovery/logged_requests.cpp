// Tests, waits and cancels under recovery.
#include <algorithm>

#include "api/recovery/decision.hpp"

namespace oriel::detail::logged {

using recovery::Call;
using recovery::Incarnation;

namespace {

bool is_done(const Request& request) noexcept {
  return Handles::state(request) == nullptr || Handles::state(request)->done;
}

bool awaits(const Incarnation& session, const Request& request) {
  return Handles::state(request) != nullptr &&
         session.awaits(operation_in(Handles::state(request)));
}

/// For a wait whose outcome is certain.
template <class IsOver>
void await(NodeState& node, bool receives, IsOver is_over) {
  std::optional<Turn> turn;
  if (receives) turn.emplace(node);
  node.executor.run({}, command(node, [&](Incarnation& session) {
                      return is_over(session) ? success : Errc::would_block;
                    }));
}

bool cancel(NodeState& node, base::Completion& request) {
  recovery::LoggedRequest& operation = operation_in(&request);
  const auto withdraw = [&](Incarnation& /*session*/, const Status& /*answer*/ = {}) {
    recovery::ReceiveTracker::withdraw(operation);
    return true;
  };
  const auto look = [&](Incarnation& session, Status& answer) {
    answer.bytes = operation.id;
    return Incarnation::can_withdraw(operation) && withdraw(session) ? success : Errc::timed_out;
  };
  Status answer;
  if (decide(node, {Call::cancel, operation.id}, {}, answer, look, withdraw) != success)
    return false;
  node.executor.call([&] { operation.give_up(); });
  return true;
}

}  // namespace

bool test_all(NodeState& node, std::span<const Request> requests, Deadline until) {
  if (std::ranges::none_of(requests, [](const Request& one) { return Handles::state(one); })) {
    return true;
  }
  auto next = requests.begin();
  WaitMonitor certain(node, {});
  const auto are_ready = [&](const Incarnation& session, const Status& /*answer*/ = {}) {
    while (next != requests.end() && !awaits(session, *next)) ++next;
    if (next != requests.end()) certain.check_request(*Handles::state(*next));
    return next == requests.end();
  };
  if (until.when() == Deadline().when()) {
    await(node,
          std::ranges::any_of(requests,
                              [](const Request& request) {
                                const base::Completion* state = Handles::state(request);
                                return state != nullptr && state->is_receive();
                              }),
          are_ready);
    return true;
  }
  const recovery::CallSignature question =
      requests.size() == 1
          ? recovery::CallSignature{Call::test, operation_in(Handles::state(requests.front())).id}
          : recovery::CallSignature{Call::test_all, requests.size()};
  WaitMonitor wait(node, until);
  const auto look = [&](Incarnation& /*session*/, Status& /*answer*/) {
    next = std::find_if_not(next, requests.end(), is_done);
    if (next != requests.end()) wait.check_request(*Handles::state(*next));
    return next == requests.end() ? success : Errc::would_block;
  };
  Status answer;
  return decide(node, question, until, answer, look, are_ready) == success;
}

std::optional<std::size_t> test_any(NodeState& node, std::span<const Request> requests,
                                    Deadline until) {
  WaitMonitor wait(node, until);
  WaitMonitor replay(node, {});
  const auto look = [&](Incarnation& /*session*/, Status& answer) {
    const auto found = std::ranges::find_if(
        requests, [](const Request& request) { return request.active() && is_done(request); });
    answer.bytes = found - requests.begin();
    if (found == requests.end())
      wait.check_any(requests, [](const Request& one) { return Handles::state(one); });
    return found != requests.end() ? success : Errc::would_block;
  };
  const auto is_ready = [&](Incarnation& session, const Status& answer) {
    if (answer.bytes >= requests.size() || !requests[answer.bytes].active()) {
      session.journal().diverge("a wait for any that lacks the request that it had chosen");
    }
    if (!awaits(session, requests[answer.bytes])) return true;
    replay.check_request(*Handles::state(requests[answer.bytes]));
    return false;
  };
  Status answer;
  if (decide(node, {Call::test_any, requests.size()}, until, answer, look, is_ready) != success) {
    return std::nullopt;
  }
  return answer.bytes;
}

void finish(NodeState& node, base::Completion& request, Deadline deadline) {
  Request held = Handles::request(node, &request);
  const bool has_ended = test_all(node, {&held, 1}, deadline);
  Handles::take(held);
  if (has_ended) return;
  const std::string what = node.executor.call(
      [&] { return describe(request.is_send() ? "send to" : "receive from", request.status); });
  if (cancel_or_finish(node, request)) raise(Errc::timed_out, what);
}

bool try_cancel(NodeState& node, base::Completion& request) noexcept {
  return request.is_receive() &&
         !without_throwing([&] { return cancel(node, request) ? success : Errc::timed_out; });
}

bool cancel_or_finish(NodeState& node, base::Completion& request) {
  if (cancel(node, request)) return true;
  await(node, true, [&](Incarnation& session) { return !session.awaits(operation_in(&request)); });
  return false;
}

// Nobody learns how far a send had got, so that needs no record.
void give_up(NodeState& node, base::Completion& request) noexcept {
  bool is_gone = false;
  if (request.is_receive()) {
    static_cast<void>(without_throwing([&] {
      is_gone = cancel_or_finish(node, request);
      return success;
    }));
  }
  if (!is_gone) node.executor.call([&] { request.give_up(); });
}

}  // namespace oriel::detail::logged
