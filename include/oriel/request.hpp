// Operations that are under way, and messages that have been matched but not yet read.
#pragma once

#include <cstddef>
#include <optional>
#include <oriel/error.hpp>
#include <oriel/layout.hpp>
#include <oriel/types.hpp>
#include <span>
#include <system_error>
#include <utility>

namespace oriel {
namespace detail {
struct Handles;
struct RequestAccess;
}  // namespace detail

/// A send, receive, collective or window operation that borrows its buffer. It is active until a
/// test or wait reports its result or its error, and empty afterwards. One thread uses it at a
/// time, and it must not outlive its `Node`. Only `wait` and `test` block or throw.
///
/// Giving a request up, by destroying it, assigning to it or letting a `wait` time out, returns the
/// buffer at once and loses no message: a send goes on from a private copy, and a message that a
/// receive had only begun to take waits for the next receive. A receive that was complete, or was
/// truncating its message, has consumed it. Giving up an unfinished collective breaks its group.
/// Under recovery, giving up a collective, or a receive that has matched, waits for it. For window
/// operations, see `Target`.
class ORIEL_API Request {
 public:
  /// An empty request, like one that has been moved from. Waiting for it succeeds at once.
  Request() noexcept = default;
  Request(Request&& other) noexcept
      : node_(std::exchange(other.node_, nullptr)), state_(std::exchange(other.state_, nullptr)) {}
  Request& operator=(Request&& other) noexcept {
    Request taken(std::move(other));
    std::swap(node_, taken.node_);
    std::swap(state_, taken.state_);
    return *this;
  }
  ~Request() {
    if (state_ != nullptr) give_up();
  }

  /// Whether its result has yet to be reported. It may be complete all the same.
  [[nodiscard]] bool active() const noexcept { return node_ != nullptr; }

  /// Waits for completion and returns the received message's status; any other request gives
  /// `Status{}`. Throws the operation's error (`truncated`, `out_of_memory`, a peer error, or one
  /// of `Target`'s), or `timed_out` after giving the request up.
  Status wait(Deadline deadline = {}) {
    if (state_ != nullptr) return wait_for_state(deadline);
    node_ = nullptr;
    return {};
  }

  /// Like `wait`, but if the operation is not complete by `until`, returns nothing and lets it go
  /// on with its buffer.
  std::optional<Status> test(Deadline until = Deadline::immediate());

  /// Like `test()`, but returns `would_block` or the operation's error instead of throwing.
  /// `status` is also filled in on `truncated`.
  [[nodiscard]] std::error_code try_wait(Status& status) noexcept;

  /// Withdraws a receive that has no match yet, or a send of which its receiver knows nothing, but
  /// never anything else. If that worked the request is empty; if not, it completes as usual.
  bool cancel() noexcept;

 private:
  friend struct detail::Handles;
  friend struct detail::RequestAccess;

  Status wait_for_state(Deadline deadline);
  void give_up() noexcept;

  detail::NodeState* node_ = nullptr;
  void* state_ = nullptr;  // null in an active request: a send that was complete at once
};

/// Which of several requests completed.
struct IndexedStatus {
  std::size_t index = 0;
  Status status;
};

// The calls below skip empty requests, and throw `invalid_argument` unless the active ones belong
// to one `Node`. If a request has failed they empty it, leave the others as they are and throw its
// error. At the deadline a wait gives up every request that is not complete and throws `timed_out`;
// a test leaves them running.

/// Waits until an active request is complete, and empties it. Throws `invalid_argument` if none is
/// active.
ORIEL_API IndexedStatus wait_any(std::span<Request> requests, Deadline deadline = {});
/// Likewise, but returns nothing if none is complete by `until`.
ORIEL_API std::optional<IndexedStatus> test_any(std::span<Request> requests,
                                                Deadline until = Deadline::immediate());

/// Waits until all are complete, and empties them. Throws `invalid_argument` unless `statuses` is
/// empty, or has a place for each request. It is written only on success.
ORIEL_API void wait_all(std::span<Request> requests, std::span<Status> statuses = {},
                        Deadline deadline = {});
/// Likewise, but empties none and returns false unless all are complete by `until`.
ORIEL_API bool test_all(std::span<Request> requests, std::span<Status> statuses = {},
                        Deadline until = Deadline::immediate());

/// A message that `Group::matched_probe` has taken out of matching: no receive can get it any more.
/// Destroying it or assigning to it discards the message. One thread uses it at a time, and it must
/// not outlive its `Node`. Only `bytes` and `receive` block. Reading an empty `Message` throws
/// `invalid_argument`.
class ORIEL_API Message {
 public:
  /// An empty message, like one that has been moved from.
  Message() noexcept = default;
  Message(Message&& other) noexcept
      : node_(other.node_), state_(std::exchange(other.state_, nullptr)), status_(other.status_) {}
  Message& operator=(Message&& other) noexcept {
    Message taken(std::move(other));
    std::swap(node_, taken.node_);
    std::swap(state_, taken.state_);
    std::swap(status_, taken.status_);
    return *this;
  }
  ~Message();

  /// What the probe found. The reference lasts as long as this object.
  [[nodiscard]] const Status& status() const noexcept { return status_; }

  /// Lends the payload, unaligned, while this object holds the message. One that fits in a frame is
  /// read in place, or on `shm` after one copy. A longer one is first fetched, which may wait, and
  /// throw `out_of_memory`, a peer error or `timed_out`. This object then keeps the message.
  std::span<const std::byte> bytes(Deadline deadline = {});

  /// Receives the message, with the waits and errors of `Group::receive`, and leaves this object
  /// empty. If the receive is given up, the message goes back into matching, in its place.
  Status receive(Buffer buffer, Deadline deadline = {}) {
    return receive_async(buffer).wait(deadline);
  }
  /// Likewise, but the request borrows `buffer` until it is empty, and reports those errors.
  [[nodiscard]] Request receive_async(Buffer buffer);
  /// The same two, into the parts of `buffer` that `layout` covers. They keep the message if they
  /// throw `invalid_argument` for a buffer shorter than its extent, or cannot get the memory to
  /// unpack from, which is `out_of_memory`.
  Status receive(Buffer buffer, const Layout& layout, Deadline deadline = {}) {
    return receive_async(buffer, layout).wait(deadline);
  }
  [[nodiscard]] Request receive_async(Buffer buffer, const Layout& layout);

 private:
  friend struct detail::Handles;

  detail::NodeState* node_ = nullptr;
  void* state_ = nullptr;
  Status status_;
};

}  // namespace oriel
