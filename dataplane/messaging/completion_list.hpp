// The requests in a completion queue.
#pragma once

#include <oriel/completion_queue.hpp>

#include "base/list.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/requests.hpp"
#include "dataplane/progress/queue_descriptor.hpp"
#include "pools/object_pool.hpp"

namespace oriel::dataplane {

/// A request moves itself to `ready` when it finishes, so a wait never searches. All calls need the
/// engine.
class CompletionList {
 public:
  struct Entry final : base::Completion::Watcher {
    void on_done() noexcept override {
      hook.unlink();
      list->make_ready(*this);
    }

    CompletionList* list = nullptr;
    base::Completion* request = nullptr;  ///< Null for a send that was complete at once.
    std::uint64_t context = 0;
    base::ListHook hook;
  };

  explicit CompletionList(NodeCore& owner) noexcept : node(owner) {}

  /// Empties `request`, unless it throws.
  void add(Request& request, std::uint64_t context) {
    Entry& entry = entries_.acquire();
    entry.list = this;
    entry.context = context;
    entry.request = RequestAccess::take(request);
    if (is_done(entry.request)) return make_ready(entry);
    entry.request->watcher = &entry;
    unfinished.push_back(entry);
  }

  /// Collects the ready requests, oldest first, and returns how many there was room for.
  std::size_t take(std::span<Completed> completed) noexcept {
    std::size_t count = 0;
    for (; count < completed.size() && !ready.empty(); ++count) {
      Entry& entry = ready.front();
      completed[count] = {entry.context, {}, {}};
      if (base::Completion* request = entry.request) {
        completed[count].status = status_of(*request);
        completed[count].error = code_of(request->error);
        if (request->error != success) note_reported(node, *request, request->error);
        match::release(*request);
      }
      remove(entry);
    }
    descriptor.set_has_completions(!ready.empty());
    return count;
  }

  /// For a wait that has found nothing ready.
  void check_unfinished(WaitMonitor& monitor) {
    monitor.check_any(unfinished, [](const Entry& entry) { return entry.request; });
  }

  /// For an entry whose request has been released.
  void remove(Entry& entry) noexcept {
    entry.hook.unlink();
    entries_.release(entry);
  }

 private:
  void make_ready(Entry& entry) noexcept {
    ready.push_back(entry);
    descriptor.set_has_completions(true);
  }

  pools::ObjectPool<Entry> entries_;  // before the lists, which unlink its entries when they go

 public:
  NodeCore& node;
  QueueDescriptor descriptor;
  base::List<Entry, &Entry::hook> unfinished;
  base::List<Entry, &Entry::hook> ready;
};

}  // namespace oriel::dataplane
