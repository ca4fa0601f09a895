// Collects finished requests for an event loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <oriel/error.hpp>
#include <oriel/node.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <span>
#include <system_error>

namespace oriel {
namespace detail {
class QueueState;
}

/// The outcome of one request.
struct Completed {
  std::uint64_t context = 0;  ///< As given to `CompletionQueue::add`.
  Status status;              ///< As `Request::try_wait` gives it.
  std::error_code error;
};

/// Takes over requests of any kind, and reports each once, in the order in which they finish. The
/// cost of a call does not grow with the number that are under way. Any thread may use it. Only
/// `wait` blocks, and a request's failure is never thrown: it is in `Completed::error`.
class ORIEL_API CompletionQueue {
 public:
  /// Borrows `node`, which must outlive the queue.
  explicit CompletionQueue(Node& node);
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;
  /// Gives up the requests that have not been reported, as destroying each would.
  ~CompletionQueue();

  /// Empties `request`, whose buffer stays borrowed until it is reported. One that is complete or
  /// empty can be reported at once. Another node's gives `invalid_argument`, and is left as it was.
  void add(Request&& request, std::uint64_t context);

  /// Drives progress, fills the start of `completed`, and returns how many. Those requests' buffers
  /// are free again.
  std::size_t poll(std::span<Completed> completed) noexcept;
  /// Like `poll`, but waits for at least one. At the deadline it returns 0, and the requests go on.
  /// Throws `invalid_argument` if `completed` has no room.
  std::size_t wait(std::span<Completed> completed, Deadline deadline = {});

  /// Withdraws the oldest request with this context that `Request::cancel` would, and returns
  /// whether there was one. Its buffer is then free, and it is never reported. This searches the
  /// unfinished requests.
  bool cancel(std::uint64_t context) noexcept;

  /// For `poll` or `epoll`: readable while completions wait. Once `poll` has returned 0, any frame
  /// that arrives may make it readable too, so call `poll` until it returns 0 before each sleep. It
  /// stays the queue's: do not read or close it. Throws `bad_option` with `standby=off`, where no
  /// timer would run while the program sleeps, `not_recoverable` under recovery, or `out_of_memory`
  /// if none is left.
  [[nodiscard]] int descriptor();

 private:
  std::unique_ptr<detail::QueueState> state_;
};

}  // namespace oriel
