// Waiting for requests and collecting their outcomes, for both implementations of messaging.
#pragma once

#include <algorithm>
#include <optional>
#include <oriel/request.hpp>
#include <span>
#include <utility>

#include "base/completion.hpp"
#include "dataplane/messaging/node_core.hpp"
#include "dataplane/messaging/wait_monitor.hpp"
#include "match/matcher.hpp"

/// The completion inside a public `Request`.
struct oriel::detail::RequestAccess {
  static base::Completion* state(const Request& request) noexcept {
    return static_cast<base::Completion*>(request.state_);
  }
  /// Empties a request, and returns its completion.
  static base::Completion* take(Request& request) noexcept {
    request.node_ = nullptr;
    return static_cast<base::Completion*>(std::exchange(request.state_, nullptr));
  }
};

namespace oriel::dataplane {

using detail::RequestAccess;

/// What is thrown for a request. The C API returns the extra fields beside the code.
struct RequestError : Error {
  RequestError(const Error& error, const Status& found) : Error(error), status(found) {}

  Status status;
  std::optional<std::size_t> index;  ///< In a wait for any.
};

// These need the engine: they run inside a command of `Executor`.

inline bool is_done(const base::Completion* request) noexcept {
  return request == nullptr || request->done;
}
inline Status status_of(const base::Completion& request) noexcept {
  return request.is_receive() ? request.status : Status{};
}

/// The program is being given `cause` for the request. See `ReportedFailures::note`.
void note_reported(NodeCore& node, base::Completion& request, Errc cause);
/// Gives a request up, done or not, and throws.
[[noreturn]] void fail_request(NodeCore& node, base::Completion& request, Errc cause);

/// Releases a request that is done, or throws its error. Only a receive writes `status`.
inline void collect(NodeCore& node, base::Completion& request, Status& status) {
  if (request.error != success) [[unlikely]]
    fail_request(node, request, request.error);
  if (request.is_receive()) status = request.status;
  match::release(request);
}
inline Status collect(NodeCore& node, base::Completion* request) {
  Status status;
  if (request != nullptr) collect(node, *request, status);
  return status;
}

/// The index of the first active request that is done, or `requests.size()`.
inline std::size_t first_done(std::span<const Request> requests) noexcept {
  const auto found = std::ranges::find_if(requests, [](const Request& request) {
    return request.active() && is_done(RequestAccess::state(request));
  });
  return found - requests.begin();
}

// These take the engine, by giving `Executor` a command. Once a request's outcome has been returned
// or thrown, its completion has been released and its handle emptied.

/// The fast path of a wait: collects an unlogged receive that has succeeded, if this thread holds
/// the lock's bias. Otherwise it returns false and changes nothing.
[[gnu::always_inline]] inline bool collect_if_received(NodeCore& node, base::Completion& request,
                                                       Status& status) {
  return node.executor.call_if_cheap([&] {
    if (!request.done || request.error != success ||
        request.kind != base::Completion::Kind::receive) {
      return false;
    }
    status = request.status;
    match::release(request);
    return true;
  });
}

/// Waits for the request that `start` returns and collects it, all in one command. At the deadline
/// it gives the request up.
template <class Start>
[[gnu::always_inline]] inline Status finish_request(NodeCore& node, Deadline deadline,
                                                    Start start) {
  Status status;
  // All in one place, so that the step is one pointer and is passed on in a register.
  struct {
    Start start;
    Status& status;
    WaitMonitor monitor;
    base::Completion* request = nullptr;
  } wait{start, status, {node, deadline}};
  const auto step = [&wait] {
    if (wait.request == nullptr) wait.request = wait.start();
    if (!wait.request->done) {
      wait.monitor.check_request(*wait.request, true);
      return Errc::would_block;
    }
    collect(wait.monitor.node(), *wait.request, wait.status);
    return success;
  };
  node.executor.run(deadline, step,
                    [&wait] { fail_request(wait.monitor.node(), *wait.request, Errc::timed_out); });
  return status;
}

Status wait_for(NodeCore& node, base::Completion& request, Deadline deadline);
Errc try_wait_for(NodeCore& node, Request& request, Status& status) noexcept;
std::optional<Status> test_request(NodeCore& node, Request& request, Deadline until);
std::optional<IndexedStatus> complete_any(NodeCore& node, std::span<Request> requests,
                                          Deadline deadline, AtDeadline at_deadline);
bool complete_all(NodeCore& node, std::span<Request> requests, std::span<Status> statuses,
                  Deadline deadline, AtDeadline at_deadline);

[[noreturn]] void throw_wait_timed_out(std::size_t requests);

}  // namespace oriel::dataplane
