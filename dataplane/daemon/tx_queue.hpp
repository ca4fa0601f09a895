// A client's frames on their way out to one peer.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "drivers/shm/ring.hpp"
#include "transport/connection.hpp"
#include "transport/relay/relay_format.hpp"

namespace oriel::dataplane {

/// A frame in a client's ring, which the client may change at any time.
struct Submission {
  Bytes runs;
  /// For a zero-copy frame, the bytes in the arena that stand for the end of `runs`. They are valid
  /// while `descriptor` still has `address`. The client revokes them by copying them into `runs`.
  Bytes attached{};
  drivers::shm::RemoteBuffer* descriptor = nullptr;
  std::uint64_t address = 0;

  void copy_to(std::byte* to) const noexcept;
};

/// Frames are copied straight from the client's memory into the wire's. Those that the connection
/// has no room for wait on the heap, which the client's credit bounds.
class TxQueue final : transport::DeferredWriter {
 public:
  /// The connection has just opened.
  explicit TxQueue(transport::Connection& connection) noexcept : connection_(connection) {}

  /// False if the frame is too large, or the client had no credit.
  [[nodiscard]] bool send(const Submission& frame);
  /// Drops the waiting frames: the client does not need them to arrive.
  void waive() noexcept;

  [[nodiscard]] std::size_t frame_size() const noexcept { return connection_.frame_size(); }
  /// Whether `take_credit` may return credit later, without another `send`.
  [[nodiscard]] bool may_owe_credit() const noexcept {
    return credit_owed_ + waiting_.size() >= credit_batch;
  }
  [[nodiscard]] std::uint8_t take_credit() noexcept;
  /// Nothing unless the peer has more of the client's frames than at the last call.
  [[nodiscard]] std::optional<transport::Delivery> take_delivered() noexcept;

 private:
  static constexpr std::size_t credit_batch = 8;

  std::byte* reserve() noexcept;
  void forward(std::size_t size) noexcept;
  void pump() override;

  transport::Connection& connection_;
  std::deque<std::vector<std::byte>> waiting_;
  std::size_t credit_owed_ = 0;
  std::uint64_t forwarded_ = 0;
  std::uint64_t delivered_ = 0;
};

}  // namespace oriel::dataplane
