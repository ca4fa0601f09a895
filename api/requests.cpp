// Testing, waiting for and giving up requests, and reading matched messages.
#include <algorithm>

#include "api/messages.hpp"
#include "api/recovery/decision.hpp"

namespace oriel {
namespace {

namespace logged = detail::logged;
using detail::claim_in;
using detail::Handles;
using detail::NodeState;
using detail::report;

base::Completion* request_state(const Request& request) noexcept { return Handles::state(request); }

Errc progress_of(const base::Completion* request) {
  return request == nullptr || request->done ? success : Errc::would_block;
}

Error error_of(const base::Completion& request, Errc cause) {
  if (request.kind == base::Completion::Kind::window) {
    return detail::error(cause, fmt::format("window operation on rank {}", request.status.source));
  }
  if (request.is_send()) {
    return detail::error(cause, detail::describe("send to", request.status));
  }
  if (cause != Errc::truncated) return detail::receive_error(cause, "receive from", request.status);
  std::string what = detail::describe("receive from", request.status);
  what += fmt::format(", {} bytes into a buffer of {}", request.status.bytes,
                      match::Request::is_one(request)
                          ? static_cast<const match::Receive&>(request).buffer.size()
                          : static_cast<const recovery::LoggedRequest&>(request).room());
  return detail::error(cause, what);
}

// Null if none is active.
NodeState* node_of(std::span<const Request> requests) {
  NodeState* node = nullptr;
  for (const Request& request : requests) {
    if (!request.active()) continue;
    if (node != nullptr && node != Handles::node(request)) {
      throw Error(Errc::invalid_argument, "the requests belong to two nodes; wait for them apart");
    }
    node = Handles::node(request);
  }
  return node;
}

[[noreturn]] void time_out(std::span<Request> requests) {
  detail::raise(Errc::timed_out, fmt::format("wait for {} requests", requests.size()));
}

[[noreturn]] void give_up_logged(NodeState& node, std::span<Request> requests) {
  for (Request& request : requests) {
    base::Completion* state = Handles::state(request);
    if (state != nullptr && logged::cancel_or_finish(node, *state)) Handles::take(request);
  }
  time_out(requests);
}

void note_timed_out(base::Completion& request) noexcept {
  if (request.kind == base::Completion::Kind::send)
    static_cast<match::Send&>(request).has_timed_out = true;
}

// Receives with no message go first, so that none of them gets one that another has put back.
[[noreturn]] void give_up_unfinished(std::span<Request> requests) {
  for (Request& request : requests) {
    base::Completion* state = Handles::state(request);
    if (state != nullptr && state->is_receive() && state->cancel()) Handles::take(request);
  }
  for (Request& request : requests) {
    if (progress_of(Handles::state(request)) == success) continue;
    note_timed_out(*Handles::state(request));
    Handles::take(request)->give_up();
  }
  time_out(requests);
}

void report_failure(NodeState& node, std::span<Request> requests) {
  for (Request& request : requests) {
    const base::Completion* state = Handles::state(request);
    if (state != nullptr && state->done && state->error != success)
      report(node, Handles::take(request));
  }
}

[[gnu::noinline]] Status wait_longer(NodeState& node, base::Completion& request,
                                     Deadline deadline) {
  if (node.warden) [[unlikely]]
    logged::finish(node, request, deadline);
  return detail::finish_request(node, deadline, [&request] { return &request; });
}

void drop(NodeState& node, base::Completion& request) noexcept {
  if (node.birth.is_inherited()) return;
  node.warden ? logged::give_up(node, request)
              : node.executor.call([&request] { request.give_up(); });
}

enum class AtDeadline { leave, give_up };

std::optional<IndexedStatus> complete_any(std::span<Request> requests, Deadline deadline,
                                          AtDeadline at_deadline) {
  NodeState* node = node_of(requests);
  if (node == nullptr) {
    throw Error(Errc::invalid_argument, "none of the requests is active; check Request::active");
  }
  std::optional<std::size_t> first = 0;
  if (node->warden) first = logged::test_any(*node, requests, deadline);
  if (!first && at_deadline == AtDeadline::give_up) give_up_logged(*node, requests);
  if (!first) return std::nullopt;
  std::optional<IndexedStatus> completion;
  detail::WaitMonitor wait(*node, deadline);
  const auto step = [node, requests, rest = requests.subspan(*first), &wait, &completion] {
    const auto found = std::find_if(rest.begin(), rest.end(), [](const Request& request) {
      return request.active() && progress_of(Handles::state(request)) == success;
    });
    if (found == rest.end()) {
      wait.check_any(requests, request_state);
      return Errc::would_block;
    }
    const auto index = static_cast<std::size_t>(&*found - requests.data());
    try {
      completion = {index, report(*node, Handles::take(*found))};
    } catch (detail::RequestError& failure) {
      failure.index = index;
      throw;
    }
    return success;
  };
  node->executor.run(deadline, step, [=] {
    if (at_deadline == AtDeadline::give_up) give_up_unfinished(requests);
  });
  return completion;
}

void report_all(NodeState& node, std::span<Request> requests, std::span<Status> statuses) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (!requests[i].active()) continue;
    const Status status = report(node, Handles::take(requests[i]));
    if (!statuses.empty()) statuses[i] = status;
  }
}

bool complete_all(std::span<Request> requests, std::span<Status> statuses, Deadline deadline,
                  AtDeadline at_deadline) {
  if (!statuses.empty() && statuses.size() < requests.size()) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} statuses for {} requests; pass one for each, "
                            "or none",
                            statuses.size(), requests.size()));
  }
  NodeState* node = node_of(requests);
  if (node == nullptr) return true;
  if (node->warden && !logged::test_all(*node, requests, deadline)) {
    if (at_deadline == AtDeadline::give_up) give_up_logged(*node, requests);
    return false;
  }
  std::optional<std::uint64_t> failures_seen;
  auto unfinished = requests.begin();
  detail::WaitMonitor wait(*node, deadline);
  const auto step = [&] {
    const std::uint64_t failures = base::Completion::failures.load(std::memory_order_relaxed);
    if (std::exchange(failures_seen, failures) != failures) report_failure(*node, requests);
    while (unfinished != requests.end() && progress_of(Handles::state(*unfinished)) == success) {
      ++unfinished;
    }
    if (unfinished != requests.end()) {
      wait.check_all(std::span(unfinished, requests.end()), request_state);
      return Errc::would_block;
    }
    report_all(*node, requests, statuses);
    return success;
  };
  const Errc outcome = node->executor.run(deadline, step, [=] {
    if (at_deadline == AtDeadline::give_up) give_up_unfinished(requests);
  });
  return outcome == success;
}

}  // namespace

std::string detail::describe(std::string_view call, const Status& status) {
  return fmt::format(
      "{} {} with {}", call,
      status.source == any_source ? "any rank" : fmt::format("rank {}", status.source),
      status.tag == any_tag ? "any tag" : fmt::format("tag {}", status.tag));
}

Error detail::receive_error(Errc cause, std::string_view call, const Status& pattern) {
  const std::string what = describe(call, pattern);
  if (cause != Errc::peer_lost || pattern.source != any_source) return error(cause, what);
  return {code_of(cause), what + ": every other rank has left, died or fallen silent"};
}

void detail::fail_request(NodeState& node, base::Completion& request, Errc cause) {
  node.note_reported(cause);
  if (cause == Errc::timed_out) note_timed_out(request);
  const RequestError error{error_of(request, cause), status_of(request)};
  request.give_up();
  throw RequestError(error);
}

Status Request::wait_for_state(Deadline deadline) {
  NodeState& node = *node_;
  base::Completion& state = *Handles::take(*this);
  Status status;
  const bool had_arrived = node.executor.call_if_cheap([&] {
    if (!state.done || state.error != success || state.kind != base::Completion::Kind::receive) {
      return false;
    }
    status = state.status;
    match::release(state);
    return true;
  });
  return had_arrived ? status : wait_longer(node, state, deadline);
}

std::optional<Status> Request::test(Deadline until) {
  if (state_ == nullptr) return wait();
  if (node_->warden && !logged::test_all(*node_, {this, 1}, until)) return std::nullopt;
  std::optional<Status> status;
  detail::WaitMonitor wait(*node_, until);
  node_->executor.run(until, [this, &wait, &status, state = Handles::state(*this)] {
    if (!state->done) {
      wait.check_request(*state);
      return Errc::would_block;
    }
    status = report(wait.node(), Handles::take(*this));
    return success;
  });
  return status;
}

std::error_code Request::try_wait(Status& status) noexcept {
  if (state_ == nullptr) {
    node_ = nullptr;
    status = {};
    return {};
  }
  if (node_->warden) [[unlikely]] {
    const auto test = [this] {
      return logged::test_all(*node_, {this, 1}, Deadline::immediate()) ? success : Errc::timed_out;
    };
    if (const auto code = logged::without_throwing(test); code == Errc::would_block) return code;
  }
  const Errc outcome = detail::try_twice(node_->executor, [&status, state = Handles::state(*this)] {
    if (!state->done) return Errc::would_block;
    status = detail::status_of(*state);
    const Errc error = state->error;
    match::release(*state);
    return error;
  });
  NodeState& node = *node_;
  if (outcome != Errc::would_block) Handles::take(*this);
  return detail::code_for(node, outcome);
}

bool Request::cancel() noexcept {
  base::Completion* state = Handles::state(*this);
  if (state == nullptr) return false;
  const bool cancelled = node_->warden ? logged::try_cancel(*node_, *state)
                                       : node_->executor.call([state] { return state->cancel(); });
  if (cancelled) Handles::take(*this);
  return cancelled;
}

void Request::give_up() noexcept {
  NodeState& node = *node_;
  drop(node, *Handles::take(*this));
}

IndexedStatus wait_any(std::span<Request> requests, Deadline deadline) {
  return *complete_any(requests, deadline, AtDeadline::give_up);
}

std::optional<IndexedStatus> test_any(std::span<Request> requests, Deadline until) {
  return complete_any(requests, until, AtDeadline::leave);
}

void wait_all(std::span<Request> requests, std::span<Status> statuses, Deadline deadline) {
  complete_all(requests, statuses, deadline, AtDeadline::give_up);
}

bool test_all(std::span<Request> requests, std::span<Status> statuses, Deadline until) {
  return complete_all(requests, statuses, until, AtDeadline::leave);
}

Message::~Message() {
  if (state_ != nullptr) drop(*node_, detail::request_in(state_));
}

std::span<const std::byte> Message::bytes(Deadline deadline) {
  if (state_ != nullptr && node_->warden) return logged::bytes_of(*node_, state_, deadline);
  match::Receive& claim = claim_in(state_);
  Bytes payload;
  const Errc outcome = node_->executor.run(
      deadline, [&] { return claim.matcher().receiver().view_payload(claim, payload); });
  if (outcome != success)
    detail::throw_reported(*node_, detail::error(outcome, detail::describe("fetch from", status_)));
  return payload;
}

Request Message::receive_async(Buffer buffer) {
  if (state_ != nullptr && node_->warden) [[unlikely]]
    return logged::redirect(*node_, std::exchange(state_, nullptr), {buffer.bytes(), nullptr});
  match::Receive& claim = claim_in(std::exchange(state_, nullptr));
  node_->executor.call(
      [&claim, buffer] { claim.matcher().receiver().read(claim, buffer.bytes()); });
  return Handles::request(*node_, &claim);
}

}  // namespace oriel
