// The completion queue's calls.
#include "api/state.hpp"
#include "dataplane/messaging/completion_list.hpp"

namespace oriel {

class detail::QueueState : public dataplane::CompletionList {
  using CompletionList::CompletionList;
};

using dataplane::with_messaging;
using detail::Handles;

CompletionQueue::CompletionQueue(Node& node)
    : state_(std::make_unique<detail::QueueState>(Handles::state(node))) {}

CompletionQueue::~CompletionQueue() {
  if (state_->node.birth.is_inherited()) {
    static_cast<void>(state_.release());
    return;
  }
  state_->node.messaging->give_up_queued(*state_);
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
  return with_messaging(state_->node,
                        [&](auto& messaging) { return messaging.poll_queue(*state_, completed); });
}

std::size_t CompletionQueue::wait(std::span<Completed> completed, Deadline deadline) {
  if (completed.empty()) {
    throw Error(Errc::invalid_argument, "a wait for completions needs room for at least one");
  }
  return with_messaging(state_->node, [&](auto& messaging) {
    return messaging.wait_queue(*state_, completed, deadline);
  });
}

bool CompletionQueue::cancel(std::uint64_t context) noexcept {
  return state_->node.messaging->cancel_queued(*state_, context);
}

int CompletionQueue::descriptor() {
  state_->node.messaging->require(dataplane::Messaging::Feature::queue_descriptors);
  if (!state_->node.executor.has_async_progress()) {
    throw Error(Errc::bad_option,
                "with standby=off nothing completes while the program sleeps on a descriptor; "
                "use CompletionQueue::wait, or choose the progress caller or pinned:CORES");
  }
  return state_->node.executor.call([&queue = *state_] { return queue.descriptor.get(); });
}

}  // namespace oriel
