// Logged messaging: the outcomes of tests, waits and cancels that depend on timing.
#include <algorithm>
#include <array>

#include "base/scope_exit.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/requests.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {
namespace {

base::Completion* completion_of(const Request& request) noexcept {
  return RequestAccess::state(request);
}
base::Completion* completion_of(base::Completion* request) noexcept { return request; }

}  // namespace

// The receiver may be waiting for a collective's next step. Taken beside a thread that runs, that
// step would fall among the thread's calls in an order that no replay could repeat. But once all
// other threads are in joins, none of them will take it, and their places are fixed. So this thread
// takes over then, and a replay waits for the same state.
template <class Requests>
bool LoggedMessaging::await_sends_without_steps(const Requests& sends) {
  recovery::DeterminantLog& log = incarnation_.determinants();
  auto monitor = WaitMonitor::without_collective_steps(node_);
  auto next = sends.begin();
  bool took_over_before = false;
  std::optional<Time> next_check;
  await([&] {
    while (!took_over_before && next != sends.end()) {
      Completion* send = completion_of(*next);
      took_over_before = log.replay_takeover(recovery::id_of(send));
      if (took_over_before || !is_finished(send, monitor)) break;
      ++next;
    }
    if (next == sends.end()) return true;
    if (!is_alone_with_collectives(next_check)) return false;
    if (took_over_before) return true;
    if (incarnation_.is_replaying()) return false;  // so this wait has ended before, with no steps
    log.record_takeover(recovery::id_of(completion_of(*next)));
    return true;
  });
  return next == sends.end();
}

template <class Requests>
bool LoggedMessaging::await_all(const Requests& requests, Deadline until) {
  if (std::ranges::none_of(requests, [](const auto& one) { return completion_of(one); }))
    return true;
  auto next = requests.begin();
  const auto are_all = [&](WaitMonitor& monitor, auto is_over) {
    while (next != requests.end() && is_over(completion_of(*next))) ++next;
    if (next != requests.end()) monitor.check_request(*completion_of(*next));
    return next == requests.end();
  };
  WaitMonitor unlimited(node_, {});
  const auto are_ready = [&](const Status& /*result*/ = {}) {
    return are_all(unlimited, [&](Completion* request) {
      return request == nullptr || !incarnation_.is_pending(*request);
    });
  };

  // With no deadline the outcome is certain and needs no determinant, unless collectives must take
  // steps meanwhile. Any thread may then wait for sends.
  const bool are_sends = std::ranges::all_of(requests, [](const auto& one) {
    return completion_of(one) == nullptr || completion_of(one)->is_send();
  });
  if (is_unlimited(until) && !are_sends && !has_background_collectives()) {
    const ReceiveScope scope(*this);
    await(are_ready);
    return true;
  }
  const bool is_other_thread =
      is_unlimited(until) && are_sends && stepping_thread_ != this_thread();
  if (is_other_thread && await_sends_without_steps(requests)) return true;
  // A takeover lasts only for this wait, since the other threads may run again afterwards.
  const base::ScopeExit hand_back{[&, stepping_thread = stepping_thread_.load()] {
    if (is_other_thread && has_background_collectives()) stepping_thread_ = stepping_thread;
  }};
  const auto signature =
      requests.size() == 1
          ? recovery::CallSignature{recovery::Call::test, recovery::id_of(completion_of(*next))}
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
  Messaging::give_up(request);
  return true;
}

bool LoggedMessaging::cancel_or_finish(Completion& request) {
  if (request.kind != Completion::Kind::collective && try_cancel(request)) return true;
  await_one(request, {});
  return false;
}

void LoggedMessaging::cancel_or_finish_all(std::span<Request> requests) {
  for (Request& request : requests) {
    Completion* state = RequestAccess::state(request);
    if (state != nullptr && cancel_or_finish(*state)) RequestAccess::take(request);
  }
  throw_wait_timed_out(requests.size());
}

// A collective, or a receive that has matched by the deadline, finishes and does not time out.
void LoggedMessaging::decide_wait(Completion& request, Deadline deadline) {
  try {
    if (await_one(request, deadline)) return;
  } catch (const Error&) {
    give_up(request);
    throw;
  }
  const std::string what = node_.executor.call(
      [&] { return describe(request.is_send() ? "send to" : "receive from", request.status); });
  if (cancel_or_finish(request)) raise(Errc::timed_out, what);
}

bool LoggedMessaging::decide_all(std::span<Request> requests, Deadline deadline,
                                 AtDeadline at_deadline) {
  if (await_all(requests, deadline)) return true;
  if (at_deadline == AtDeadline::give_up) cancel_or_finish_all(requests);
  return false;
}

// The determinant has the index of the chosen request in its `bytes`.
std::optional<std::size_t> LoggedMessaging::decide_any(std::span<Request> requests,
                                                       Deadline deadline, AtDeadline at_deadline) {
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
    return is_finished(RequestAccess::state(requests[result.bytes]), unlimited);
  };
  const recovery::CallSignature signature{recovery::Call::test_any, requests.size()};
  if (Status result; decide(signature, deadline, result, attempt, is_ready) == success)
    return result.bytes;
  if (at_deadline == AtDeadline::give_up) cancel_or_finish_all(requests);
  return std::nullopt;
}

// A send is in the log already, so it cannot be cancelled.
bool LoggedMessaging::cancel(Completion& request) noexcept try {
  return request.is_receive() && try_cancel(request);
} catch (const Error&) {
  return false;
}

// Giving up a send has no effect that the program can observe, so it needs no determinant.
void LoggedMessaging::give_up(Completion& request) noexcept try {
  if (request.is_send() || !cancel_or_finish(request)) Messaging::give_up(request);
} catch (const Error&) {
  Messaging::give_up(request);
}

}  // namespace oriel::dataplane
