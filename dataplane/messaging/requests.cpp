// Waiting for requests: singly, together or through a completion queue.
#include "dataplane/messaging/requests.hpp"

#include <fmt/core.h>

#include <exception>

#include "dataplane/messaging/collective_errors.hpp"
#include "dataplane/messaging/completion_list.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/plain_messaging.hpp"

namespace oriel::dataplane {
namespace {

Error request_error(const NodeCore& node, base::Completion& request, Errc cause) {
  if (const auto* operation = collective::Operation::from(&request)) {
    return collective_error(node, *operation, cause);
  }
  if (request.kind == base::Completion::Kind::window) {
    return error(cause, fmt::format("window operation on rank {}", request.status.source));
  }
  if (request.is_send()) return error(cause, describe("send to", request.status));
  if (cause != Errc::truncated) return receive_error(cause, "receive from", request.status);
  const std::size_t capacity = match::MessageOwner::of(request).capacity_of(request);
  return error(
      cause, fmt::format("{}, {} bytes into a buffer of {}",
                         describe("receive from", request.status), request.status.bytes, capacity));
}

void note_timed_out(NodeCore& node, base::Completion& request) noexcept {
  if (const auto* operation = collective::Operation::from(&request))
    node.uncollected_collectives.note_known(operation->runner());
  if (request.kind == base::Completion::Kind::send)
    static_cast<match::Send&>(request).has_timed_out = true;
}

// For destructors. Giving up may write to the peer, and any number of them can come between polls.
void give_up_without_throwing(NodeCore& node, base::Completion& request, bool unwinds) noexcept
    try {
  if (!unwinds) note_if_uncollected(node, request);
  request.give_up();
} catch (const std::exception&) {
  // The heap is full, so the engine fails every connection at its next poll.
}

// Giving up a matched receive requeues its message. The unmatched receives are cancelled first, so
// that none of them takes that message.
[[noreturn]] void give_up_unfinished(NodeCore& node, std::span<Request> requests) {
  for (Request& request : requests) {
    base::Completion* state = RequestAccess::state(request);
    if (state != nullptr && state->is_receive() && state->cancel()) RequestAccess::take(request);
  }
  for (Request& request : requests) {
    if (is_done(RequestAccess::state(request))) continue;
    note_timed_out(node, *RequestAccess::state(request));
    RequestAccess::take(request)->give_up();
  }
  throw_wait_timed_out(requests.size());
}

void throw_first_failure(NodeCore& node, std::span<Request> requests) {
  for (Request& request : requests) {
    const base::Completion* state = RequestAccess::state(request);
    if (state != nullptr && state->done && state->error != success)
      collect(node, RequestAccess::take(request));
  }
}

void collect_all(NodeCore& node, std::span<Request> requests, std::span<Status> statuses) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (!requests[i].active()) continue;
    const Status status = collect(node, RequestAccess::take(requests[i]));
    if (!statuses.empty()) statuses[i] = status;
  }
}

[[gnu::always_inline]] inline bool decide_all(NodeCore& node, std::span<Request> requests,
                                              Deadline deadline,
                                              AtDeadline at_deadline = AtDeadline::keep) {
  return with_messaging(
      node, [&](auto& messaging) { return messaging.decide_all(requests, deadline, at_deadline); });
}

}  // namespace

void throw_wait_timed_out(std::size_t requests) {
  raise(Errc::timed_out, fmt::format("wait for {} requests", requests));
}

void note_reported(NodeCore& node, base::Completion& request, Errc cause) {
  const auto* operation = collective::Operation::from(&request);
  operation != nullptr ? note_reported(node, operation->runner(), cause)
                       : node.note_reported(cause);
}

void fail_request(NodeCore& node, base::Completion& request, Errc cause) {
  note_reported(node, request, cause);
  if (cause == Errc::timed_out) note_timed_out(node, request);
  const RequestError failure{request_error(node, request, cause), status_of(request)};
  request.give_up();
  throw RequestError(failure);
}

[[gnu::noinline]] Status wait_for(NodeCore& node, base::Completion& request, Deadline deadline) {
  with_messaging(node, [&](auto& messaging) { messaging.decide_wait(request, deadline); });
  return finish_request(node, deadline, [&request] { return &request; });
}

// If logging fails, so does the request, which then gives the error.
Errc try_wait_for(NodeCore& node, Request& request, Status& status) noexcept {
  try {
    if (!decide_all(node, {&request, 1}, Deadline::immediate())) return Errc::would_block;
  } catch (const Error&) {
  }
  return try_twice(node.executor, [&node, &status, &request] {
    base::Completion& state = *RequestAccess::state(request);
    if (!state.done) return Errc::would_block;
    status = status_of(state);
    const Errc outcome = state.error;
    if (outcome != success) note_reported(node, state, outcome);
    match::release(*RequestAccess::take(request));
    return outcome;
  });
}

std::optional<Status> test_request(NodeCore& node, Request& request, Deadline until) {
  std::optional<Status> status;
  if (!decide_all(node, {&request, 1}, until)) return status;
  WaitMonitor monitor(node, until);
  node.executor.run(until, [&request, &monitor, &status, state = RequestAccess::state(request)] {
    if (!state->done) {
      monitor.check_request(*state);
      return Errc::would_block;
    }
    status = collect(monitor.node(), RequestAccess::take(request));
    return success;
  });
  return status;
}

std::optional<IndexedStatus> complete_any(NodeCore& node, std::span<Request> requests,
                                          Deadline deadline, AtDeadline at_deadline) {
  std::optional<IndexedStatus> completed;
  const std::optional<std::size_t> first = with_messaging(
      node, [&](auto& messaging) { return messaging.decide_any(requests, deadline, at_deadline); });
  if (!first) return completed;
  WaitMonitor monitor(node, deadline);
  const auto step = [requests, first = *first, &monitor, &completed] {
    const std::size_t index = first + first_done(requests.subspan(first));
    if (index == requests.size()) {
      monitor.check_any(requests, RequestAccess::state);
      return Errc::would_block;
    }
    try {
      completed = {index, collect(monitor.node(), RequestAccess::take(requests[index]))};
    } catch (RequestError& failure) {
      failure.index = index;
      throw;
    }
    return success;
  };
  node.executor.run(deadline, step, [=, &node] {
    if (at_deadline == AtDeadline::give_up) give_up_unfinished(node, requests);
  });
  return completed;
}

bool complete_all(NodeCore& node, std::span<Request> requests, std::span<Status> statuses,
                  Deadline deadline, AtDeadline at_deadline) {
  if (!decide_all(node, requests, deadline, at_deadline)) return false;
  std::optional<std::uint64_t> failures_seen;
  auto unfinished = requests.begin();
  WaitMonitor monitor(node, deadline);
  const auto step = [&] {
    const std::uint64_t failures = base::Completion::failures.load(std::memory_order_relaxed);
    if (std::exchange(failures_seen, failures) != failures) throw_first_failure(node, requests);
    while (unfinished != requests.end() && is_done(RequestAccess::state(*unfinished))) ++unfinished;
    if (unfinished != requests.end()) {
      monitor.check_all(std::span(unfinished, requests.end()), RequestAccess::state);
      return Errc::would_block;
    }
    collect_all(node, requests, statuses);
    return success;
  };
  const Errc outcome = node.executor.run(deadline, step, [=, &node] {
    if (at_deadline == AtDeadline::give_up) give_up_unfinished(node, requests);
  });
  return outcome == success;
}

bool Messaging::cancel(Completion& request) noexcept {
  return node_.executor.call([&request] { return request.cancel(); });
}

void Messaging::give_up(Completion& request) noexcept {
  const bool unwinds =
      request.kind == Completion::Kind::collective && std::uncaught_exceptions() != 0;
  node_.executor.call(
      [&node = node_, &request, unwinds] { give_up_without_throwing(node, request, unwinds); });
}

// It transmits even if it need not wait, or a steady flow of completions would hold sends back.
std::size_t Messaging::wait_queue(CompletionList& queue, std::span<Completed> completed,
                                  Deadline deadline) {
  // This is how an event loop in C polls.
  if (deadline.when() == Deadline::immediate().when()) return poll_queue(queue, completed);
  std::size_t count = 0;
  WaitMonitor monitor(node_, deadline);
  node_.executor.run(deadline, [&queue, completed, &monitor, &count] {
    const std::size_t taken = queue.take(completed);
    if (taken == 0) {
      queue.check_unfinished(monitor);
      return Errc::would_block;
    }
    monitor.node().runtime.engine().transmit();
    count = taken;
    return success;
  });
  return count;
}

std::size_t Messaging::poll_queue(CompletionList& queue, std::span<Completed> completed) noexcept {
  return node_.executor.poll_queue(queue.descriptor,
                                   [&queue, completed] { return queue.take(completed); });
}

bool Messaging::cancel_queued(CompletionList& queue, std::uint64_t context) noexcept {
  return node_.executor.call([&queue, context] {
    for (CompletionList::Entry& entry : queue.unfinished) {
      if (entry.context != context) continue;
      entry.request->watcher = nullptr;
      if (entry.request->cancel()) {
        queue.remove(entry);
        return true;
      }
      entry.request->watcher = &entry;
    }
    return false;
  });
}

// The unmatched receives go first, as in `give_up_unfinished`.
void Messaging::give_up_queued(CompletionList& queue) noexcept {
  node_.executor.call([&queue, unwinds = std::uncaught_exceptions() != 0] {
    queue.node.executor.take_wires_back();
    for (CompletionList::Entry& entry : queue.unfinished) {
      entry.request->watcher = nullptr;
      if (entry.request->is_receive() && entry.request->cancel()) entry.request = nullptr;
    }
    queue.unfinished.splice(queue.unfinished.end(), queue.ready);
    for (const CompletionList::Entry& entry : queue.unfinished) {
      if (entry.request != nullptr) give_up_without_throwing(queue.node, *entry.request, unwinds);
    }
  });
}

}  // namespace oriel::dataplane
