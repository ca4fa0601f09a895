// The completion queue: each request tells it when it is done, so nothing is ever searched for.
#include <sys/eventfd.h>

#include <cerrno>

#include "api/messages.hpp"
#include "pools/descriptor.hpp"
#include "pools/list.hpp"
#include "pools/object_pool.hpp"

namespace oriel {

using detail::Handles;
using match::Store;

/// Its calls need the engine.
class detail::QueueState {
 public:
  explicit QueueState(NodeState& owner) noexcept : node(owner) {}

  void add(Request& request, std::uint64_t context) {
    Entry& entry = entries_.acquire();
    entry.queue = this;
    entry.context = context;
    entry.request = Handles::take(request);
    if (entry.request == nullptr || entry.request->done) return make_ready(entry);
    entry.request->watcher = &entry;
    unfinished_.push_back(entry);
  }

  std::size_t take(std::span<Completed> completed) noexcept {
    std::size_t count = 0;
    for (; count < completed.size() && !ready_.empty(); ++count) {
      Entry& entry = ready_.front();
      completed[count] = {entry.context, {}, {}};
      if (match::Request* request = entry.request) {
        completed[count].status = status_of(*request);
        completed[count].error = code_of(request->error);
        Store::release(*request);
      }
      remove(entry);
    }
    if (event_ && count != 0 && ready_.empty()) {
      eventfd_t raised = 0;
      ::eventfd_read(event_.get(), &raised);
    }
    return count;
  }

  bool cancel(std::uint64_t context) noexcept {
    for (Entry& entry : unfinished_) {
      if (entry.context != context) continue;
      entry.request->watcher = nullptr;
      if (Store::cancel(*entry.request)) {
        remove(entry);
        return true;
      }
      entry.request->watcher = &entry;
    }
    return false;
  }

  // Receives with no message go first, so that none of them gets one that another has put back.
  void give_up_all() {
    for (Entry& entry : unfinished_) {
      entry.request->watcher = nullptr;
      if (entry.request->is_receive() && Store::cancel(*entry.request)) entry.request = nullptr;
    }
    unfinished_.splice(unfinished_.end(), ready_);
    for (const Entry& entry : unfinished_) {
      if (entry.request != nullptr) Store::give_up(*entry.request);
    }
  }

  int descriptor() {
    if (event_) return event_.get();
    const int number = ::eventfd(ready_.empty() ? 0 : 1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (number < 0) {
      throw Error(Errc::out_of_memory,
                  fmt::format("making a completion queue's descriptor: {}; close some descriptors, "
                              "or raise their limit with 'ulimit -n'",
                              std::generic_category().message(errno)));
    }
    event_ = pools::Descriptor(number);
    return number;
  }

  NodeState& node;

 private:
  struct Entry final : match::Request::Watcher {
    void on_done() noexcept override {
      hook.unlink();
      queue->make_ready(*this);
    }

    QueueState* queue = nullptr;
    match::Request* request = nullptr;  // null for one that was complete from the start
    std::uint64_t context = 0;
    pools::ListHook hook;
  };

  void make_ready(Entry& entry) noexcept {
    if (event_ && ready_.empty()) ::eventfd_write(event_.get(), 1);
    ready_.push_back(entry);
  }
  void remove(Entry& entry) noexcept {
    entry.hook.unlink();
    entries_.release(entry);
  }

  pools::ObjectPool<Entry> entries_;
  pools::List<Entry, &Entry::hook> unfinished_;
  pools::List<Entry, &Entry::hook> ready_;
  pools::Descriptor event_;
};

CompletionQueue::CompletionQueue(Node& node)
    : state_(std::make_unique<detail::QueueState>(Handles::state(node))) {}

CompletionQueue::~CompletionQueue() {
  state_->node.seat.call([&queue = *state_] { queue.give_up_all(); });
}

void CompletionQueue::add(Request&& request, std::uint64_t context) {
  if (request.active() && Handles::node(request) != &state_->node) {
    throw Error(Errc::invalid_argument,
                "the request belongs to another node; give each node a CompletionQueue of its own");
  }
  state_->node.seat.call([&queue = *state_, &request, context] { queue.add(request, context); });
}

std::size_t CompletionQueue::poll(std::span<Completed> completed) noexcept {
  dataplane::Seat& seat = state_->node.seat;
  const bool moved = seat.poll();
  const std::size_t count =
      seat.call([&queue = *state_, completed] { return queue.take(completed); });
  if (moved && count == 0) seat.expect_absence();
  return count;
}

// It transmits even if it need not wait, or a steady flow of completions would hold sends back.
std::size_t CompletionQueue::wait(std::span<Completed> completed, Deadline deadline) {
  if (completed.empty()) {
    throw Error(Errc::invalid_argument, "a wait for completions needs room for at least one");
  }
  std::size_t count = 0;
  state_->node.seat.run(deadline, [&queue = *state_, completed, &count] {
    const std::size_t taken = queue.take(completed);
    if (taken == 0) return Errc::would_block;
    queue.node.member.engine().transmit();
    count = taken;
    return success;
  });
  return count;
}

bool CompletionQueue::cancel(std::uint64_t context) noexcept {
  return state_->node.seat.call([&queue = *state_, context] { return queue.cancel(context); });
}

int CompletionQueue::descriptor() {
  if (!state_->node.seat.polls_unasked()) {
    throw Error(Errc::bad_option,
                "with standby=off nothing completes while the program sleeps on a descriptor; "
                "use CompletionQueue::wait, or choose the progress caller or pinned:CORES");
  }
  return state_->node.seat.call([&queue = *state_] { return queue.descriptor(); });
}

}  // namespace oriel
