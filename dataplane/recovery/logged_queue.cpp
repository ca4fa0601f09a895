// Logged messaging: completion queues. Each completion that a queue gives is one determinant, with
// the request's id in its `bytes`.
#include <algorithm>

#include "dataplane/messaging/completion_list.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {
namespace {

std::uint64_t id_of_entry(const CompletionList::Entry& entry) noexcept {
  return recovery::id_of(entry.request);
}

/// Releases the oldest unfinished receive whose entry `is_chosen`, and returns its id.
template <class IsChosen>
std::optional<std::uint64_t> cancel_entry(CompletionList& queue, IsChosen is_chosen) noexcept {
  for (CompletionList::Entry& entry : queue.unfinished) {
    if (!entry.request->is_receive() || !is_chosen(entry)) continue;
    const std::uint64_t id = id_of_entry(entry);
    entry.request->give_up();
    queue.remove(entry);
    return id;
  }
  return std::nullopt;
}

}  // namespace

std::size_t LoggedMessaging::wait_queue(CompletionList& queue, std::span<Completed> completed,
                                        Deadline deadline) {
  WaitMonitor monitor(node_, deadline);
  std::size_t count = 0;
  const auto attempt = [&](Status& result) {
    // Only the first completion is waited for.
    if (queue.ready.empty() && count == 0) queue.check_unfinished(monitor);
    if (queue.ready.empty()) return Errc::would_block;
    result.bytes = id_of_entry(queue.ready.front());
    return success;
  };
  // A replay moves the recorded request to the front, where `take` finds it.
  WaitMonitor unlimited(node_, {});
  const auto is_ready = [&](const Status& result) {
    const auto ready = std::ranges::find(queue.ready, result.bytes, id_of_entry);
    if (ready != queue.ready.end()) {
      queue.ready.splice(queue.ready.begin(), queue.ready, ready);
      return true;
    }
    const auto awaited = std::ranges::find(queue.unfinished, result.bytes, id_of_entry);
    if (awaited == queue.unfinished.end())
      incarnation_.determinants().diverge("a queue that lacks the request that it had given");
    unlimited.check_request(*awaited->request);
    return false;
  };
  for (Status result; count < completed.size(); deadline = Deadline::immediate()) {
    if (decide({recovery::Call::completion}, deadline, result, attempt, is_ready) != success) break;
    count += node_.executor.call([&] { return queue.take(completed.subspan(count, 1)); });
  }
  return count;
}

// If the incarnation has failed, so have its requests, and the queue reports their errors.
std::size_t LoggedMessaging::poll_queue(CompletionList& queue,
                                        std::span<Completed> completed) noexcept try {
  return wait_queue(queue, completed, Deadline::immediate());
} catch (const Error&) {
  return node_.executor.call([&] { return queue.take(completed); });
}

bool LoggedMessaging::cancel_queued(CompletionList& queue, std::uint64_t context) noexcept try {
  const auto attempt = [&](Status& result) {
    const auto id = cancel_entry(queue, [&](const CompletionList::Entry& entry) {
      return entry.context == context && request_of(*entry.request).can_cancel();
    });
    result.bytes = id.value_or(0);
    return id ? success : Errc::timed_out;
  };
  const auto repeat = [&](const Status& result) {
    if (!cancel_entry(queue, [&](const auto& entry) { return id_of_entry(entry) == result.bytes; }))
      incarnation_.determinants().diverge("a cancel in another completion queue");
    return true;
  };
  Status result;
  return decide({recovery::Call::cancel}, {}, result, attempt, repeat) == success;
} catch (const Error&) {
  return false;
}

// The requests go in the order of their ids, which unlike the queue's order is the same in a
// replay.
void LoggedMessaging::give_up_queued(CompletionList& queue) noexcept {
  using Entry = CompletionList::Entry;
  node_.executor.call([&] {
    queue.unfinished.splice(queue.unfinished.end(), queue.ready);
    queue.unfinished.remove_if([](const Entry& entry) { return entry.request == nullptr; });
    for (const Entry& entry : queue.unfinished) entry.request->watcher = nullptr;
    queue.unfinished.sort(
        [](const Entry& a, const Entry& b) { return id_of_entry(a) < id_of_entry(b); });
  });
  queue.unfinished.clear_and_dispose([this](const Entry* entry) { give_up(*entry->request); });
}

}  // namespace oriel::dataplane
