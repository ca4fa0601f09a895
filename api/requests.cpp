// Testing, waiting for and giving up requests, and reading matched messages.
#include <algorithm>

#include "api/state.hpp"

namespace oriel {
namespace {

using detail::Handles;
using detail::NodeState;
using detail::Turn;

Errc progress_of(const match::Request* request) {
  return request == nullptr || request->done ? success : Errc::would_block;
}

[[noreturn]] void raise_for(const match::Request& request, Errc cause) {
  if (request.kind == match::Request::Kind::send) {
    detail::raise(cause, detail::describe("send to", request.status));
  }
  std::string what = detail::describe("receive from", request.status);
  if (cause == Errc::truncated) {
    what += fmt::format(", {} bytes into a buffer of {}", request.status.bytes,
                        static_cast<const match::Receive&>(request).buffer.size());
  }
  detail::raise(cause, what);
}

Status status_of(const match::Request& request) {
  return request.kind == match::Request::Kind::send ? Status{} : request.status;
}

// Releases a request that is done. Its fields hold for as long as the turn lasts.
Status report(match::Request* request) {
  if (request == nullptr) return {};
  request->matcher->release(*request);
  if (request->error != success) [[unlikely]]
    raise_for(*request, request->error);
  return status_of(*request);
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

// Receives with no message go first, so that none of them gets one that another has put back.
[[noreturn]] void give_up_unfinished(std::span<Request> requests) {
  for (Request& request : requests) {
    match::Request* state = Handles::state(request);
    if (state != nullptr && state->kind == match::Request::Kind::receive &&
        state->matcher->cancel(*state)) {
      Handles::take(request);
    }
  }
  for (Request& request : requests) {
    if (progress_of(Handles::state(request)) == success) continue;
    match::Request& state = *Handles::take(request);
    state.matcher->give_up(state);
  }
  detail::raise(Errc::timed_out, fmt::format("wait for {} requests", requests.size()));
}

void report_failure(std::span<Request> requests) {
  for (Request& request : requests) {
    const match::Request* state = Handles::state(request);
    if (state != nullptr && state->done && state->error != success) report(Handles::take(request));
  }
}

enum class AtDeadline { leave, give_up };

std::optional<Completion> complete_any(std::span<Request> requests, Deadline deadline,
                                       AtDeadline at_deadline) {
  NodeState* node = node_of(requests);
  if (node == nullptr) {
    throw Error(Errc::invalid_argument, "none of the requests is active; check Request::active");
  }
  auto found = requests.begin();
  Turn turn(node->seat);
  const Errc outcome = turn.wait(deadline, [&] {
    found = std::find_if(requests.begin(), requests.end(), [](const Request& request) {
      return request.active() && progress_of(Handles::state(request)) == success;
    });
    return found == requests.end() ? Errc::would_block : success;
  });
  if (outcome == success) {
    return Completion{static_cast<std::size_t>(found - requests.begin()),
                      report(Handles::take(*found))};
  }
  if (at_deadline == AtDeadline::give_up) give_up_unfinished(requests);
  return std::nullopt;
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
  Turn turn(node->seat);
  const match::Store& store = node->member.endpoint().store;
  std::optional<std::uint64_t> failures_seen;
  auto unfinished = requests.begin();
  const Errc outcome = turn.wait(deadline, [&] {
    if (std::exchange(failures_seen, store.failures()) != store.failures())
      report_failure(requests);
    while (unfinished != requests.end() && progress_of(Handles::state(*unfinished)) == success) {
      ++unfinished;
    }
    return unfinished == requests.end() ? success : Errc::would_block;
  });
  if (outcome != success) {
    if (at_deadline == AtDeadline::give_up) give_up_unfinished(requests);
    return false;
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (!requests[i].active()) continue;
    const Status status = report(Handles::take(requests[i]));
    if (!statuses.empty()) statuses[i] = status;
  }
  return true;
}

match::Receive& claim_in(void* state) {
  if (state == nullptr) {
    throw Error(Errc::invalid_argument, "the Message is empty; get one from matched_probe");
  }
  return *static_cast<match::Receive*>(state);
}

}  // namespace

std::string detail::describe(std::string_view call, const Status& status) {
  return fmt::format(
      "{} {} with {}", call,
      status.source == any_source ? "any rank" : fmt::format("rank {}", status.source),
      status.tag == any_tag ? "any tag" : fmt::format("tag {}", status.tag));
}

Status detail::finish_request(Turn& turn, match::Request& request, Deadline deadline) {
  if (turn.wait(deadline, [&] { return progress_of(&request); }) == success)
    return report(&request);
  request.matcher->give_up(request);
  raise_for(request, Errc::timed_out);
}

Status Request::wait_for_state(Deadline deadline) {
  Turn turn(node_->seat);
  return detail::finish_request(turn, *Handles::take(*this), deadline);
}

std::optional<Status> Request::test(Deadline until) {
  if (state_ == nullptr) return wait();
  Turn turn(node_->seat);
  if (turn.wait(until, [&] { return progress_of(Handles::state(*this)); }) != success) {
    return std::nullopt;
  }
  return report(Handles::take(*this));
}

std::error_code Request::try_wait(Status& status) noexcept {
  if (state_ == nullptr) {
    node_ = nullptr;
    status = {};
    return {};
  }
  Turn turn(node_->seat);
  match::Request& request = *Handles::state(*this);
  if (!request.done) turn.poll();
  if (!request.done) return Errc::would_block;
  request.matcher->release(*Handles::take(*this));
  status = status_of(request);
  return detail::code_of(request.error);
}

bool Request::cancel() noexcept {
  if (state_ == nullptr) return false;
  const Turn turn(node_->seat);
  match::Request& request = *Handles::state(*this);
  if (!request.matcher->cancel(request)) return false;
  Handles::take(*this);
  return true;
}

void Request::give_up() noexcept {
  const Turn turn(node_->seat);
  match::Request& request = *Handles::take(*this);
  request.matcher->give_up(request);
}

Completion wait_any(std::span<Request> requests, Deadline deadline) {
  return *complete_any(requests, deadline, AtDeadline::give_up);
}

std::optional<Completion> test_any(std::span<Request> requests, Deadline until) {
  return complete_any(requests, until, AtDeadline::leave);
}

void wait_all(std::span<Request> requests, std::span<Status> statuses, Deadline deadline) {
  complete_all(requests, statuses, deadline, AtDeadline::give_up);
}

bool test_all(std::span<Request> requests, std::span<Status> statuses, Deadline until) {
  return complete_all(requests, statuses, until, AtDeadline::leave);
}

Message::~Message() {
  if (state_ == nullptr) return;
  const Turn turn(node_->seat);
  auto& claim = *static_cast<match::Receive*>(state_);
  claim.matcher->give_up(claim);
}

std::span<const std::byte> Message::bytes(Deadline deadline) {
  match::Receive& claim = claim_in(state_);
  Bytes payload;
  const Errc outcome =
      Turn(node_->seat).wait(deadline, [&] { return claim.matcher->inbox().lend(claim, payload); });
  if (outcome != success) detail::raise(outcome, detail::describe("fetch from", status_));
  return payload;
}

Request Message::receive_async(Buffer buffer) {
  match::Receive& claim = claim_in(std::exchange(state_, nullptr));
  const Turn turn(node_->seat);
  claim.matcher->inbox().read(claim, buffer.bytes());
  return Handles::request(*node_, &claim);
}

}  // namespace oriel
