// Sends, receives, probes and collectives under recovery.
#include "api/messages.hpp"
#include "api/recovery/decision.hpp"
#include "pools/at_exit.hpp"

namespace oriel {
namespace detail::logged {

using recovery::Operation;
using recovery::Session;

namespace {

Operation& post(GroupState& group, const Status& pattern, MutableBytes landing,
                pools::HeapBytes heap = {}, std::optional<Operation::Target> target = {}) {
  const Turn turn(group.node);
  return *group.node.seat.call(command(group.node, [&](Session& session) {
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
  node.seat.call([&] { node.warden->session().fail(refusal); });
  throw Error(refusal);
}

Request send(GroupState& group, Rank destination, Tag tag, Bytes data,
             std::optional<Deadline> deadline) {
  NodeState& node = group.node;
  recovery::Circle& circle = *group.circle;
  const auto mode =
      deadline ? recovery::Sends::Mode::blocking : recovery::Sends::Mode::asynchronous;
  const bool is_held = node.seat.call(command(node, [&](Session& session) {
    return session.send(circle, circle.context(), destination, tag, data, mode);
  }));
  if (is_held && deadline) [[unlikely]] {
    node.seat.run(*deadline, command(node, [&](Session& session) {
      return session.holds_back(circle, destination) ? Errc::would_block : success;
    }));
  }
  return Handles::request(node, nullptr);
}

Request send_synchronous(GroupState& group, Rank destination, Tag tag, Bytes data) {
  NodeState& node = group.node;
  return Handles::request(node, node.seat.call(command(node, [&](Session& session) {
    return &session.send_synchronous(*group.circle, destination, tag, data);
  })));
}

Status receive(GroupState& group, const Status& pattern, MutableBytes buffer, Deadline deadline) {
  if (!is_never(deadline)) return receive_async(group, pattern, buffer).wait(deadline);
  const Turn turn(group.node);
  Operation* operation = nullptr;
  Status status;
  LongWait wait(group.node, {});
  group.node.seat.run({}, command(group.node, [&](Session& session) {
                        if (operation == nullptr) {
                          operation = &session.receive(*group.circle, group.circle->context(),
                                                       pattern, buffer);
                          session.attend();
                        }
                        if (session.awaits(*operation)) {
                          wait.for_request(*operation);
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
  const Operation::Target target{{staging.memory, staging.shape->extent()}, staging.shape};
  return Handles::request(group.node,
                          &post(group, pattern, landing, std::move(staging.packed), target));
}

// A replay waits for the message too, or a receive that had been ahead of it could be cancelled.
Errc probe(GroupState& group, const Status& pattern, Deadline deadline, Status& found) {
  recovery::Circle& circle = *group.circle;
  constexpr Status source_lost{0, any_tag, 0};  // an answer too, since a replay must get it again
  Status answer;
  LongWait wait(group.node, deadline);
  const Errc outcome = decide(
      group.node, {recovery::Call::probe, pattern.tag, circle.context(), pattern.source}, deadline,
      answer,
      [&](Session& session, Status& seen) {
        const Errc looked =
            session.probe(circle, pattern, seen, std::bind_front(&LongWait::for_probe, &wait));
        if (looked != Errc::peer_lost) return looked;
        seen = source_lost;
        return success;
      },
      [&](Session& session, const Status& seen) {
        Status again;
        return seen.tag == source_lost.tag || !session.gets_all_again() ||
               session.probe(circle, seen, again) != Errc::would_block;
      });
  if (outcome != success) return outcome;
  if (answer.tag == source_lost.tag) return Errc::peer_lost;
  found = answer;
  if (pattern.source == any_source) {
    group.node.seat.call(
        [&] { group.node.warden->session().note_sighting(circle, pattern.tag, found); });
  }
  return success;
}

Errc matched_probe(GroupState& group, const Status& pattern, Deadline deadline, Message& message) {
  Status found;
  if (const Errc outcome = probe(group, pattern, deadline, found); outcome != success)
    return outcome;
  pools::HeapBytes heap = pools::private_copy({}, found.bytes);
  if (!heap) return Errc::out_of_memory;
  const MutableBytes landing(heap.get(), found.bytes);
  Operation& operation = post(group, found, landing, std::move(heap));
  group.node.seat.call([&operation] { operation.is_matched = true; });
  message = Handles::message(group.node, operation, found);
  return success;
}

Bytes bytes_of(NodeState& node, void* message, Deadline deadline) {
  Request lent = Handles::request(node, &operation_in(message));
  const pools::AtExit keep{[&lent] { Handles::take(lent); }};
  const Operation& operation = operation_in(message);
  const Errc outcome = test_all(node, {&lent, 1}, deadline) ? operation.error : Errc::timed_out;
  if (outcome != success) raise(outcome, "fetching a matched message");
  return operation.landing;
}

Request redirect(NodeState& node, void* message, Operation::Target target) {
  Operation& operation = operation_in(message);
  node.seat.call([&] {
    operation.target = std::move(target);
    if (operation.done && operation.error == success) operation.error = operation.unload();
  });
  return Handles::request(node, &operation);
}

// It has no deadline: a replay could not stop every rank at the same step.
Errc run_collective(GroupState& group, const std::function<Errc(collective::Team&)>& start) {
  const Turn turn(group.node);
  bool has_started = false;
  return group.node.seat.run({}, command(group.node, [&](Session& /*session*/) {
                               const Errc outcome =
                                   std::exchange(has_started, true) ? success : start(group.team);
                               return outcome == success ? group.team.advance() : outcome;
                             }));
}

}  // namespace detail::logged

}  // namespace oriel
