// The calls on messages and requests under recovery. Their arguments have been checked.
#pragma once

#include "api/state.hpp"

namespace oriel::detail::logged {

/// With a deadline, it waits for the message to leave if very many others have yet to.
Request send(GroupState& group, Rank destination, Tag tag, Bytes data,
             std::optional<Deadline> deadline = {});
Request send_synchronous(GroupState& group, Rank destination, Tag tag, Bytes data);

Status receive(GroupState& group, const Status& pattern, MutableBytes buffer, Deadline deadline);
Request receive_async(GroupState& group, const Status& pattern, MutableBytes buffer);
Request receive_staged(GroupState& group, const Status& pattern, match::Staging staging);

Errc probe(GroupState& group, const Status& pattern, Deadline deadline, Status& found);
/// The message is received into the heap, since matching may be thrown away at any time.
Errc matched_probe(GroupState& group, const Status& pattern, Deadline deadline, Message& message);
Bytes bytes_of(NodeState& node, void* message, Deadline deadline);
Request redirect(NodeState& node, void* message, recovery::LoggedRequest::Target target);

// These settle all that timing has a say in. The usual code then finds the requests done.

/// Whether all are done by then.
bool test_all(NodeState& node, std::span<const Request> requests, Deadline until);
/// Which is done by then.
std::optional<std::size_t> test_any(NodeState& node, std::span<const Request> requests,
                                    Deadline until);
/// Returns once it is done. At the deadline it throws `timed_out`, unless a message has matched.
void finish(NodeState& node, base::Completion& request, Deadline deadline);
/// Releases a receive if no message has matched it, or else lets it go on.
bool try_cancel(NodeState& node, base::Completion& request) noexcept;
/// Releases a request that has had no effect or is a send, or else waits until it is done.
bool cancel_or_finish(NodeState& node, base::Completion& request);
void give_up(NodeState& node, base::Completion& request) noexcept;

// A completion queue's calls.

std::size_t take(QueueState& queue, std::span<Completed> completed, Deadline deadline);
std::size_t poll(QueueState& queue, std::span<Completed> completed) noexcept;
bool try_cancel(QueueState& queue, std::uint64_t context) noexcept;
void give_up_all(QueueState& queue) noexcept;

}  // namespace oriel::detail::logged
