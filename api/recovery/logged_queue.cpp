// A completion queue under recovery. Each completion that it gives is an outcome of its own.
#include "api/queue_state.hpp"

namespace oriel::detail::logged {

using recovery::Incarnation;

std::size_t take(QueueState& queue, std::span<Completed> completed, Deadline deadline) {
  WaitMonitor wait(queue.node, deadline);
  WaitMonitor replay(queue.node, {});
  const auto look = [&](Incarnation& /*session*/, Status& answer) {
    if (!queue.first_ready()) queue.watch(wait);
    answer.bytes = queue.first_ready().value_or(0);
    return queue.first_ready() ? success : Errc::would_block;
  };
  const auto is_ready = [&](Incarnation& session, const Status& answer) {
    if (queue.bring_forward(answer.bytes)) return true;
    base::Completion* awaited = queue.awaited(answer.bytes);
    if (awaited == nullptr)
      session.journal().diverge("a queue that lacks the request that it had given");
    replay.check_request(*awaited);
    return false;
  };
  std::size_t count = 0;
  for (Status answer; count < completed.size(); deadline = Deadline::immediate()) {
    if (decide(queue.node, {recovery::Call::completion}, deadline, answer, look, is_ready) !=
        success)
      break;
    count += queue.node.executor.call([&] { return queue.take(completed.subspan(count, 1)); });
  }
  return count;
}

// Once the session has failed, so have the requests.
std::size_t poll(QueueState& queue, std::span<Completed> completed) noexcept {
  try {
    return take(queue, completed, Deadline::immediate());
  } catch (const Error&) {
    return queue.node.executor.call([&] { return queue.take(completed); });
  }
}

bool try_cancel(QueueState& queue, std::uint64_t context) noexcept {
  const auto look = [&](Incarnation& /*session*/, Status& answer) {
    const auto id =
        queue.withdraw([&](const recovery::LoggedRequest& operation, std::uint64_t its) {
          return its == context && Incarnation::can_withdraw(operation);
        });
    answer.bytes = id.value_or(0);
    return id ? success : Errc::timed_out;
  };
  const auto withdraw = [&](Incarnation& session, const Status& answer) {
    const auto is_it = [&](const recovery::LoggedRequest& operation, std::uint64_t /*context*/) {
      return operation.id == answer.bytes;
    };
    if (!queue.withdraw(is_it)) session.journal().diverge("a cancel in another completion queue");
    return true;
  };
  Status answer;
  return !without_throwing(
      [&] { return decide(queue.node, {recovery::Call::cancel}, {}, answer, look, withdraw); });
}

void give_up_all(QueueState& queue) noexcept {
  for (const auto& [id, request] : queue.node.executor.call([&] { return queue.take_all(); })) {
    give_up(queue.node, *request);
  }
}

}  // namespace oriel::detail::logged
