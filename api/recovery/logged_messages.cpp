// Sends, receives, probes and collectives under recovery.
#include "api/messages.hpp"
#include "api/recovery/decision.hpp"
#include "base/scope_exit.hpp"

namespace oriel {
namespace detail::logged {

using recovery::Incarnation;
using recovery::LoggedRequest;

namespace {

LoggedRequest& post(GroupState& group, const Status& pattern, MutableBytes landing,
                    base::HeapBytes heap = {}, std::optional<LoggedRequest::Target> target = {}) {
  const Turn turn(group.node);
  return *group.node.executor.call(command(group.node, [&](Incarnation& session) {
    return &session.receive(*group.circle, group.circle->context(), pattern, landing,
                            std::move(heap), std::move(target));
  }));
}

bool is_never(Deadline deadline) noexcept { return deadline.when() == Deadline().when(); }

}  // namespace

void Turn::refuse(NodeState& node) {
  const Error refusal(Errc::not_recoverable,
                      "under --recover only one thread at a time may receive, probe, test or wait, "
                      "or be in a collective, since no replay could repeat their order");
  node.executor.call([&] { node.warden->session().fail(refusal); });
  throw Error(refusal);
}

Request send(GroupState& group, Rank destination, Tag tag, Bytes data,
             std::optional<Deadline> deadline) {
  NodeState& node = group.node;
  recovery::LoggedGroup& circle = *group.circle;
  const auto mode =
      deadline ? recovery::SenderLog::Mode::blocking : recovery::SenderLog::Mode::asynchronous;
  const bool is_held = node.executor.call(command(node, [&](Incarnation& session) {
    return session.send(circle, circle.context(), destination, tag, data, mode);
  }));
  if (is_held && deadline) [[unlikely]] {
    node.executor.run(*deadline, command(node, [&](Incarnation& session) {
      return session.holds_back(circle, destination) ? Errc::would_block : success;
    }));
  }
  return Handles::request(node, nullptr);
}

Request send_synchronous(GroupState& group, Rank destination, Tag tag, Bytes data) {
  NodeState& node = group.node;
  return Handles::request(node, node.executor.call(command(node, [&](Incarnation& session) {
    return &session.send_synchronous(*group.circle, destination, tag, data);
  })));
}

Status receive(GroupState& group, const Status& pattern, MutableBytes buffer, Deadline deadline) {
  if (!is_never(deadline)) return receive_async(group, pattern, buffer).wait(deadline);
  const Turn turn(group.node);
  LoggedRequest* operation = nullptr;
  Status status;
  WaitMonitor wait(group.node, {});
  group.node.executor.run({}, command(group.node, [&](Incarnation& session) {
                            if (operation == nullptr) {
                              operation = &session.receive(*group.circle, group.circle->context(),
                                                           pattern, buffer);
                              session.attend();
                            }
                            if (session.awaits(*operation)) {
                              wait.check_request(*operation);
                              return Errc::would_block;
                            }
                            status = report(group.node, operation);
                            return success;
                          }));
  return status;
}

Request receive_async(GroupState& group, const Status& pattern, MutableBytes buffer) {
  return Handles::request(group.node, &post(group, pattern, buffer));
}

Request receive_staged(GroupState& group, const Status& pattern, match::Staging staging) {
  const MutableBytes landing(staging.packed.get(), staging.size);
  const LoggedRequest::Target target{{staging.memory, staging.typemap->extent()}, staging.typemap};
  return Handles::request(group.node,
                          &post(group, pattern, landing, std::move(staging.packed), target));
}

// A replay waits for the message too, or a receive that had been ahead of it could be cancelled.
Errc probe(GroupState& group, const Status& pattern, Deadline deadline, Status& found) {
  recovery::LoggedGroup& circle = *group.circle;
  constexpr Status source_lost{0, any_tag, 0};  // an answer too, since a replay must get it again
  Status answer;
  WaitMonitor wait(group.node, deadline);
  const Errc outcome = decide(
      group.node, {recovery::Call::probe, pattern.tag, circle.context(), pattern.source}, deadline,
      answer,
      [&](Incarnation& session, Status& seen) {
        const Errc looked =
            session.probe(circle, pattern, seen, std::bind_front(&WaitMonitor::check_probe, &wait));
        if (looked != Errc::peer_lost) return looked;
        seen = source_lost;
        return success;
      },
      [&](Incarnation& session, const Status& seen) {
        Status again;
        return seen.tag == source_lost.tag || !session.gets_all_again() ||
               session.probe(circle, seen, again) != Errc::would_block;
      });
  if (outcome != success) return outcome;
  if (answer.tag == source_lost.tag) return Errc::peer_lost;
  found = answer;
  if (pattern.source == any_source) {
    group.node.executor.call(
        [&] { group.node.warden->session().note_sighting(circle, pattern.tag, found); });
  }
  return success;
}

Errc matched_probe(GroupState& group, const Status& pattern, Deadline deadline, Message& message) {
  Status found;
  if (const Errc outcome = probe(group, pattern, deadline, found); outcome != success)
    return outcome;
  base::HeapBytes heap = base::private_copy({}, found.bytes);
  if (!heap) return Errc::out_of_memory;
  const MutableBytes landing(heap.get(), found.bytes);
  LoggedRequest& operation = post(group, found, landing, std::move(heap));
  group.node.executor.call([&operation] { operation.is_matched = true; });
  message = Handles::message(group.node, operation, found);
  return success;
}

Bytes bytes_of(NodeState& node, void* message, Deadline deadline) {
  Request lent = Handles::request(node, &operation_in(message));
  const base::ScopeExit keep{[&lent] { Handles::take(lent); }};
  const LoggedRequest& operation = operation_in(message);
  const Errc outcome = test_all(node, {&lent, 1}, deadline) ? operation.error : Errc::timed_out;
  if (outcome != success) raise(outcome, "fetching a matched message");
  return operation.landing;
}

Request redirect(NodeState& node, void* message, LoggedRequest::Target target) {
  LoggedRequest& operation = operation_in(message);
  node.executor.call([&] {
    operation.target = std::move(target);
    if (operation.done && operation.error == success) operation.error = operation.unload();
  });
  return Handles::request(node, &operation);
}

// It has no deadline: a replay could not stop every rank at the same step.
Errc run_collective(GroupState& group,
                    const std::function<Errc(collective::CollectiveRunner&)>& start) {
  const Turn turn(group.node);
  bool has_started = false;
  return group.node.executor.run(
      {}, command(group.node, [&](Incarnation& /*session*/) {
        const Errc outcome = std::exchange(has_started, true) ? success : start(group.runner);
        return outcome == success ? group.runner.advance() : outcome;
      }));
}

}  // namespace detail::logged

}  // namespace oriel
