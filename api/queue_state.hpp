// A completion queue's requests. Each tells it when it is done, so only a cancel or a replay
// searches.
#pragma once

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "api/messages.hpp"
#include "api/recovery/decision.hpp"
#include "base/descriptor.hpp"
#include "base/list.hpp"
#include "pools/object_pool.hpp"

namespace oriel::detail {

/// Its calls need the engine.
class QueueState {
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
      if (base::Completion* request = entry.request) {
        completed[count].status = status_of(*request);
        completed[count].error = code_of(request->error);
        if (request->error != success) node.note_reported(request->error);
        match::release(*request);
      }
      remove(entry);
    }
    if (event_ && count != 0 && ready_.empty()) {
      eventfd_t raised = 0;
      ::eventfd_read(event_.get(), &raised);
    }
    return count;
  }

  /// For a wait that has found nothing ready.
  void watch(WaitMonitor& wait) {
    wait.check_any(unfinished_, [](const Entry& entry) { return entry.request; });
  }

  bool cancel(std::uint64_t context) noexcept {
    for (Entry& entry : unfinished_) {
      if (entry.context != context) continue;
      entry.request->watcher = nullptr;
      if (entry.request->cancel()) {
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
      if (entry.request->is_receive() && entry.request->cancel()) entry.request = nullptr;
    }
    unfinished_.splice(unfinished_.end(), ready_);
    for (const Entry& entry : unfinished_) {
      if (entry.request != nullptr) entry.request->give_up();
    }
  }

  // Under recovery, a request goes by its operation's id, or by 0 if it was complete from the
  // start.

  [[nodiscard]] std::optional<std::uint64_t> first_ready() const noexcept {
    return ready_.empty() ? std::nullopt : std::optional(ready_.front().id());
  }
  /// Null unless it is unfinished.
  [[nodiscard]] base::Completion* awaited(std::uint64_t id) const noexcept {
    const auto found = std::ranges::find(unfinished_, id, &Entry::id);
    return found != unfinished_.end() ? found->request : nullptr;
  }
  /// Has `take` give that one next, if it is ready.
  bool bring_forward(std::uint64_t id) noexcept {
    const auto found = std::ranges::find(ready_, id, &Entry::id);
    if (found == ready_.end()) return false;
    ready_.splice(ready_.begin(), ready_, found);
    return true;
  }
  /// Releases the oldest unfinished receive that `is_chosen(operation, context)`, and gives its id.
  template <class IsChosen>
  std::optional<std::uint64_t> withdraw(IsChosen is_chosen) noexcept {
    for (Entry& entry : unfinished_) {
      const recovery::LoggedRequest& operation = logged::operation_in(entry.request);
      if (!operation.is_receive() || !is_chosen(operation, entry.context)) continue;
      const std::uint64_t id = entry.id();
      entry.request->give_up();
      remove(entry);
      return id;
    }
    return std::nullopt;
  }
  /// Empties the queue, in an order that owes nothing to timing.
  std::map<std::uint64_t, base::Completion*> take_all() {
    std::map<std::uint64_t, base::Completion*> requests;
    unfinished_.splice(unfinished_.end(), ready_);
    unfinished_.clear_and_dispose([&](const Entry* entry) {
      if (entry->request == nullptr) return;
      entry->request->watcher = nullptr;
      requests.emplace(entry->id(), entry->request);
    });
    return requests;
  }

  int descriptor() {
    if (event_) return event_.get();
    const int number = ::eventfd(ready_.empty() ? 0 : 1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (number < 0) {
      throw Error(Errc::out_of_memory,
                  fmt::format("making a completion queue's descriptor: {}; close some descriptors, "
                              "or raise their limit with 'ulimit -n'",
                              std::strerror(errno)));
    }
    event_ = base::Descriptor(number);
    return number;
  }

  NodeState& node;

 private:
  struct Entry final : base::Completion::Watcher {
    void on_done() noexcept override {
      hook.unlink();
      queue->make_ready(*this);
    }
    [[nodiscard]] std::uint64_t id() const noexcept {
      return request != nullptr ? logged::operation_in(request).id : 0;
    }

    QueueState* queue = nullptr;
    base::Completion* request = nullptr;  // null for one that was complete from the start
    std::uint64_t context = 0;
    base::ListHook hook;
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
  base::List<Entry, &Entry::hook> unfinished_;
  base::List<Entry, &Entry::hook> ready_;
  base::Descriptor event_;
};

}  // namespace oriel::detail
