// Testing, waiting for and giving up requests.
#include "api/state.hpp"

namespace oriel {
namespace {

using dataplane::AtDeadline;
using detail::Handles;
using detail::NodeState;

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

void drop(NodeState& node, base::Completion& request) noexcept {
  if (node.birth.is_inherited()) return;
  with_messaging(node, [&](auto& messaging) { messaging.give_up(request); });
}

std::optional<IndexedStatus> complete_any(std::span<Request> requests, Deadline deadline,
                                          AtDeadline at_deadline) {
  NodeState* node = node_of(requests);
  if (node == nullptr) {
    throw Error(Errc::invalid_argument, "none of the requests is active; check Request::active");
  }
  return dataplane::complete_any(*node, requests, deadline, at_deadline);
}

bool complete_all(std::span<Request> requests, std::span<Status> statuses, Deadline deadline,
                  AtDeadline at_deadline) {
  if (!statuses.empty() && statuses.size() < requests.size()) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} statuses for {} requests; pass one for each, or none",
                            statuses.size(), requests.size()));
  }
  NodeState* node = node_of(requests);
  return node == nullptr ||
         dataplane::complete_all(*node, requests, statuses, deadline, at_deadline);
}

}  // namespace

Status Request::wait_for_state(Deadline deadline) {
  NodeState& node = *node_;
  base::Completion& state = *Handles::take(*this);
  Status status;
  return collect_if_received(node, state, status) ? status : wait_for(node, state, deadline);
}

std::optional<Status> Request::test(Deadline until) {
  if (state_ == nullptr) return wait();
  return test_request(*node_, *this, until);
}

std::error_code Request::try_wait(Status& status) noexcept {
  if (state_ == nullptr) {
    node_ = nullptr;
    status = {};
    return {};
  }
  return detail::code_of(try_wait_for(*node_, *this, status));
}

bool Request::cancel() noexcept {
  if (state_ == nullptr || !node_->messaging->cancel(*Handles::state(*this))) return false;
  Handles::take(*this);
  return true;
}

void Request::give_up() noexcept {
  NodeState& node = *node_;
  drop(node, *Handles::take(*this));
}

IndexedStatus wait_any(std::span<Request> requests, Deadline deadline) {
  return *complete_any(requests, deadline, AtDeadline::give_up);
}

std::optional<IndexedStatus> test_any(std::span<Request> requests, Deadline until) {
  return complete_any(requests, until, AtDeadline::keep);
}

void wait_all(std::span<Request> requests, std::span<Status> statuses, Deadline deadline) {
  complete_all(requests, statuses, deadline, AtDeadline::give_up);
}

bool test_all(std::span<Request> requests, std::span<Status> statuses, Deadline until) {
  return complete_all(requests, statuses, until, AtDeadline::keep);
}

Message::~Message() {
  if (state_ != nullptr) drop(*node_, *static_cast<base::Completion*>(state_));
}

}  // namespace oriel
