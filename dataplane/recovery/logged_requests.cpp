// Logged messaging: tests, waits and cancels. Each first decides whatever depends on timing, and
// then collects the finished requests as plain messaging does.
#include <algorithm>
#include <array>

#include "dataplane/messaging/plain_messaging.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {
namespace {

base::Completion* completion_of(const Request& request) noexcept {
  return RequestAccess::state(request);
}
base::Completion* completion_of(base::Completion* request) noexcept { return request; }

}  // namespace

template <class Requests>
bool LoggedMessaging::await_all(const Requests& requests, Deadline until) {
  if (std::ranges::none_of(requests, [](const auto& one) { return completion_of(one); }))
    return true;
  auto next = requests.begin();
  const auto are_all = [&](WaitMonitor& monitor, auto is_finished) {
    while (next != requests.end() && is_finished(completion_of(*next))) ++next;
    if (next != requests.end()) monitor.check_request(*completion_of(*next));
    return next == requests.end();
  };
  WaitMonitor unlimited(node_, {});
  const auto are_ready = [&](const Status& /*result*/ = {}) {
    return are_all(unlimited, [&](Completion* request) {
      return request == nullptr || !incarnation_.is_pending(request_of(*request));
    });
  };

  // With no deadline the outcome is certain and needs no determinant. Any thread may then wait for
  // sends.
  if (is_unlimited(until)) {
    std::optional<ReceiveScope> scope;
    const auto is_receive = [](const auto& one) {
      return completion_of(one) != nullptr && completion_of(one)->is_receive();
    };
    if (std::ranges::any_of(requests, is_receive)) scope.emplace(*this);
    await(are_ready);
    return true;
  }
  const auto signature =
      requests.size() == 1
          ? recovery::CallSignature{recovery::Call::test, request_of(*completion_of(*next)).id}
          : recovery::CallSignature{recovery::Call::test_all, requests.size()};
  WaitMonitor monitor(node_, until);
  const auto attempt = [&](Status& /*result*/) {
    return are_all(monitor, is_done) ? success : Errc::would_block;
  };
  Status result;
  return decide(signature, until, result, attempt, are_ready) == success;
}

bool LoggedMessaging::await_one(Completion& request, Deadline until) {
  return await_all(std::array{&request}, until);
}

bool LoggedMessaging::try_cancel(Completion& request) {
  LoggedRequest& logged = request_of(request);
  const auto withdraw = [&](const Status& /*result*/ = {}) {
    recovery::ReceiveTracker::withdraw(logged);
    return true;
  };
  const auto attempt = [&](Status& result) {
    result.bytes = logged.id;
    return logged.can_cancel() && withdraw() ? success : Errc::timed_out;
  };
  Status result;
  if (decide({recovery::Call::cancel, logged.id}, {}, result, attempt, withdraw) != success)
    return false;
  PlainMessaging(node_).give_up(request);
  return true;
}

bool LoggedMessaging::cancel_or_finish(Completion& request) {
  if (try_cancel(request)) return true;
  const ReceiveScope scope(*this);
  await([&] { return !incarnation_.is_pending(request_of(request)); });
  return false;
}

void LoggedMessaging::cancel_or_finish_all(std::span<Request> requests) {
  for (Request& request : requests) {
    Completion* state = RequestAccess::state(request);
    if (state != nullptr && cancel_or_finish(*state)) RequestAccess::take(request);
  }
  throw_wait_timed_out(requests.size());
}

// A receive that has matched by the deadline finishes, and does not time out.
Status LoggedMessaging::wait(Completion& request, Deadline deadline) {
  bool is_in_time = false;
  try {
    is_in_time = await_one(request, deadline);
  } catch (const Error&) {
    give_up(request);
    throw;
  }
  if (!is_in_time) {
    const std::string what = node_.executor.call(
        [&] { return describe(request.is_send() ? "send to" : "receive from", request.status); });
    if (cancel_or_finish(request)) raise(Errc::timed_out, what);
  }
  return PlainMessaging(node_).wait(request, deadline);
}

Errc LoggedMessaging::try_wait(Completion& request, Status& status) noexcept {
  const Errc outcome = without_throwing(
      [&] { return await_one(request, Deadline::immediate()) ? success : Errc::timed_out; });
  return outcome == Errc::would_block ? outcome : PlainMessaging(node_).try_wait(request, status);
}

std::optional<Status> LoggedMessaging::test(Request& request, Deadline until) {
  if (!await_one(*RequestAccess::state(request), until)) return std::nullopt;
  return PlainMessaging(node_).test(request, until);
}

// The determinant has the index of the chosen request in its `bytes`.
std::optional<IndexedStatus> LoggedMessaging::complete_any(std::span<Request> requests,
                                                           Deadline deadline,
                                                           AtDeadline at_deadline) {
  WaitMonitor monitor(node_, deadline);
  const auto attempt = [&](Status& result) {
    result.bytes = first_done(requests);
    if (result.bytes != requests.size()) return success;
    monitor.check_any(requests, RequestAccess::state);
    return Errc::would_block;
  };
  WaitMonitor unlimited(node_, {});
  const auto is_ready = [&](const Status& result) {
    if (result.bytes >= requests.size() || !requests[result.bytes].active()) {
      incarnation_.determinants().diverge(
          "a wait for any that lacks the request that it had chosen");
    }
    Completion* chosen = RequestAccess::state(requests[result.bytes]);
    if (chosen == nullptr || !incarnation_.is_pending(request_of(*chosen))) return true;
    unlimited.check_request(*chosen);
    return false;
  };
  Status result;
  if (decide({recovery::Call::test_any, requests.size()}, deadline, result, attempt, is_ready) ==
      success) {
    return node_.executor.call([&] { return collect_at(node_, requests, result.bytes); });
  }
  if (at_deadline == AtDeadline::give_up) cancel_or_finish_all(requests);
  return std::nullopt;
}

bool LoggedMessaging::complete_all(std::span<Request> requests, std::span<Status> statuses,
                                   Deadline deadline, AtDeadline at_deadline) {
  if (await_all(requests, deadline))
    return PlainMessaging(node_).complete_all(requests, statuses, deadline, at_deadline);
  if (at_deadline == AtDeadline::give_up) cancel_or_finish_all(requests);
  return false;
}

// A send is in the log already, so it cannot be cancelled.
bool LoggedMessaging::cancel(Completion& request) noexcept {
  return request.is_receive() && without_throwing([&] {
                                   return try_cancel(request) ? success : Errc::timed_out;
                                 }) == success;
}

// Giving up a send has no effect that the program can observe, so it needs no determinant.
void LoggedMessaging::give_up(Completion& request) noexcept {
  const bool is_released =
      request.is_receive() && without_throwing([&] {
                                return cancel_or_finish(request) ? success : Errc::timed_out;
                              }) == success;
  if (!is_released) PlainMessaging(node_).give_up(request);
}

}  // namespace oriel::dataplane
