// What the calls on messages and requests share: checks of arguments, and reports of outcomes.
#pragma once

#include "api/state.hpp"

namespace oriel::detail {

[[noreturn]] void refuse_rank(const Group& group, const char* call, Rank rank);

// An empty group has no ranks, so these checks refuse it at no further cost.

inline bool has_rank(const Group& group, Rank rank) noexcept {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(group.size());
}
inline bool has_source(const Group& group, Rank source) noexcept {
  return has_rank(group, source) || (source == any_source && group.size() != 0);
}

[[noreturn]] void refuse_any_tag();

/// Such as "receive from rank 1 with tag 7", and why that has failed.
Error receive_error(Errc cause, std::string_view call, const Status& pattern);

inline void check_send(const Group& group, Rank destination, Tag tag) {
  if (!has_rank(group, destination)) refuse_rank(group, "send to", destination);
  if (tag == any_tag) refuse_any_tag();
}
inline void check_source(const Group& group, const char* call, Rank source) {
  if (!has_source(group, source)) refuse_rank(group, call, source);
}

/// What a `Message` points to.
inline base::Completion& request_in(void* state) {
  if (state == nullptr) {
    throw Error(Errc::invalid_argument, "the Message is empty; get one from matched_probe");
  }
  return *static_cast<base::Completion*>(state);
}
inline match::Receive& claim_in(void* state) {
  return static_cast<match::Receive&>(request_in(state));
}

/// What is thrown for a request, with the facts that C cannot get from the words.
struct RequestError : Error {
  RequestError(const Error& error, const Status& found) : Error(error), status(found) {}

  Status status;
  std::optional<std::size_t> index;  ///< In a wait for any.
};

// These need the engine.

inline Status status_of(const base::Completion& request) noexcept {
  return request.is_receive() ? request.status : Status{};
}

/// Gives a request up, done or not, and throws.
[[noreturn]] void fail_request(NodeState& node, base::Completion& request, Errc cause);

/// Releases a request that is done, and returns its status or throws its error. Null stands for a
/// send that was complete at once.
inline Status report(NodeState& node, base::Completion* request) {
  if (request == nullptr) return {};
  if (request->error != success) [[unlikely]]
    fail_request(node, *request, request->error);
  const Status status = status_of(*request);
  match::release(*request);
  return status;
}

/// Waits for the request that `start` returns and reports it, all in one command. At the deadline
/// it gives the request up.
template <class Start>
Status finish_request(NodeState& node, Deadline deadline, Start start) {
  struct {
    WaitMonitor watch;
    base::Completion* request = nullptr;
    Status status{};
  } wait{{node, deadline}};
  const auto step = [start, &wait] {
    if (wait.request == nullptr) wait.request = start();
    if (!wait.request->done) {
      wait.watch.check_request(*wait.request, true);
      return Errc::would_block;
    }
    wait.status = report(wait.watch.node(), wait.request);
    return success;
  };
  node.executor.run(deadline, step,
                    [&wait] { fail_request(wait.watch.node(), *wait.request, Errc::timed_out); });
  return wait.status;
}

}  // namespace oriel::detail
