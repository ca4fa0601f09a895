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
}

/// A send, receive or window operation that borrows its buffer. It is active until a test or wait
/// reports its result, and empty afterwards. One thread uses it at a time, and it must not outlive
/// its `Node`.
///
/// Giving a request up, by destroying it or by letting a `wait` time out, returns the buffer at
/// once and loses nothing: a send goes on from a private copy, and a message that a receive had
/// only begun to take waits for the next receive. A receive that was complete, or was truncating
/// its message, has consumed it.
class ORIEL_API Request {
 public:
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

  [[nodiscard]] bool active() const noexcept { return node_ != nullptr; }

  /// Waits for completion and returns the received message's status; any other request gives
  /// `Status{}`. Throws the operation's error (`truncated`, `peer_lost`), or `timed_out` after
  /// giving the request up.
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

  /// Withdraws a receive that has no match yet, or a send of which its receiver knows nothing. If
  /// that worked the request is empty; if not, it completes as usual. Never blocks.
  bool cancel() noexcept;

 private:
  friend struct detail::Handles;

  Status wait_for_state(Deadline deadline);
  void give_up() noexcept;

  detail::NodeState* node_ = nullptr;
  void* state_ = nullptr;  // null in an active request: a send that was complete at once
};

/// Which of several requests completed.
struct Completion {
  std::size_t index = 0;
  Status status;
};

// The calls below skip empty requests; the active ones must belong to one `Node`. If a request has
// failed they empty it, leave the others as they are and throw its error. A wait that times out
// gives up every request that is not complete; a test leaves them running.

/// Completes one active request. Throws `invalid_argument` if there is none.
ORIEL_API Completion wait_any(std::span<Request> requests, Deadline deadline = {});
ORIEL_API std::optional<Completion> test_any(std::span<Request> requests,
                                             Deadline until = Deadline::immediate());

/// Completes all requests. `statuses` is empty, or has a place for each request.
ORIEL_API void wait_all(std::span<Request> requests, std::span<Status> statuses = {},
                        Deadline deadline = {});
/// Completes all requests and returns true, or none and returns false.
ORIEL_API bool test_all(std::span<Request> requests, std::span<Status> statuses = {},
                        Deadline until = Deadline::immediate());

/// A message that `Group::matched_probe` has taken out of matching: no receive can get it any more.
/// Destroying it discards the message. One thread uses it at a time, and it must not outlive its
/// `Node`. Reading an empty `Message` throws `invalid_argument`.
class ORIEL_API Message {
 public:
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

  [[nodiscard]] const Status& status() const noexcept { return status_; }

  /// Lends the payload, unaligned, for as long as this object holds the message. One that fits in a
  /// frame is read where it arrived, with no copy, or on `shm` after one out of the ring. A longer
  /// one is first fetched into Oriel's memory, which may block.
  std::span<const std::byte> bytes(Deadline deadline = {});

  /// Receives the message, as `Group::receive` does, and leaves this object empty. If the receive
  /// is given up, the message goes back into matching, in its place.
  Status receive(Buffer buffer, Deadline deadline = {}) {
    return receive_async(buffer).wait(deadline);
  }
  [[nodiscard]] Request receive_async(Buffer buffer);
  /// Likewise, into the parts of `buffer` that `layout` covers.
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
