// The completion queue's calls.
#include "api/queue_state.hpp"

namespace oriel {

using detail::Handles;

CompletionQueue::CompletionQueue(Node& node)
    : state_(std::make_unique<detail::QueueState>(Handles::state(node))) {}

CompletionQueue::~CompletionQueue() {
  if (state_->node.birth.is_inherited()) {
    static_cast<void>(state_.release());
    return;
  }
  state_->node.warden ? detail::logged::give_up_all(*state_)
                      : state_->node.executor.call([&queue = *state_] { queue.give_up_all(); });
}

void CompletionQueue::add(Request&& request, std::uint64_t context) {
  if (request.active() && Handles::node(request) != &state_->node) {
    throw Error(Errc::invalid_argument,
                "the request belongs to another node; give each node a CompletionQueue of its own");
  }
  state_->node.executor.call(
      [&queue = *state_, &request, context] { queue.add(request, context); });
}

std::size_t CompletionQueue::poll(std::span<Completed> completed) noexcept {
  if (state_->node.warden) return detail::logged::poll(*state_, completed);
  dataplane::Executor& executor = state_->node.executor;
  const bool moved = executor.poll();
  const std::size_t count =
      executor.call([&queue = *state_, completed] { return queue.take(completed); });
  if (moved && count == 0) executor.note_idle();
  return count;
}

// It transmits even if it need not wait, or a steady flow of completions would hold sends back.
std::size_t CompletionQueue::wait(std::span<Completed> completed, Deadline deadline) {
  if (completed.empty()) {
    throw Error(Errc::invalid_argument, "a wait for completions needs room for at least one");
  }
  if (state_->node.warden) return detail::logged::take(*state_, completed, deadline);
  std::size_t count = 0;
  detail::WaitMonitor wait(state_->node, deadline);
  state_->node.executor.run(deadline, [&queue = *state_, completed, &wait, &count] {
    const std::size_t taken = queue.take(completed);
    if (taken == 0) {
      queue.watch(wait);
      return Errc::would_block;
    }
    queue.node.runtime.engine().transmit();
    count = taken;
    return success;
  });
  return count;
}

bool CompletionQueue::cancel(std::uint64_t context) noexcept {
  if (state_->node.warden) return detail::logged::try_cancel(*state_, context);
  return state_->node.executor.call([&queue = *state_, context] { return queue.cancel(context); });
}

int CompletionQueue::descriptor() {
  if (state_->node.warden) {
    throw Error(Errc::not_recoverable,
                "under --recover a completion queue has no descriptor, since no log has when it "
                "was readable; use CompletionQueue::wait");
  }
  if (!state_->node.executor.has_async_progress()) {
    throw Error(Errc::bad_option,
                "with standby=off nothing completes while the program sleeps on a descriptor; "
                "use CompletionQueue::wait, or choose the progress caller or pinned:CORES");
  }
  return state_->node.executor.call([&queue = *state_] { return queue.descriptor(); });
}

}  // namespace oriel
