// A program's frames on their way out to one peer.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "drivers/shm/ring.hpp"
#include "transport/connection.hpp"

namespace oriel::dataplane {

/// A frame in a program's ring, which the program may change at any time.
struct Submission {
  Bytes runs;
  Bytes lent{};  ///< In the arena. It stands for the end of `runs` while `loan` has this address.
  drivers::shm::RemoteBuffer* loan = nullptr;
  std::uint64_t address = 0;

  void copy_to(std::byte* to) const noexcept;
};

/// Frames go straight from the program's memory into the wire's. Those that the connection has no
/// room for wait on the heap, within the program's credit.
class TxQueue final : transport::DeferredWriter {
 public:
  /// The connection has just opened.
  explicit TxQueue(transport::Connection& connection) noexcept : connection_(connection) {}

  /// False if the frame is too large, or the program had no credit.
  [[nodiscard]] bool send(const Submission& frame);
  /// The program no longer needs its frames to arrive.
  void waive() noexcept;

  /// Whether `take_credit` may come to have any, without another `send`.
  [[nodiscard]] bool may_owe_credit() const noexcept {
    return owed_ + waiting_.size() >= credit_batch;
  }
  [[nodiscard]] std::uint8_t take_credit() noexcept;
  /// How many of the program's frames the peer has, if that has risen since the last call.
  [[nodiscard]] std::optional<std::uint64_t> take_delivered() noexcept;

 private:
  static constexpr std::size_t credit_batch = 8;

  std::byte* admit() noexcept;
  void forward(std::size_t size) noexcept;
  void pump() override;

  transport::Connection& connection_;
  std::deque<std::vector<std::byte>> waiting_;
  std::size_t owed_ = 0;
  std::uint64_t forwarded_ = 0;
  std::uint64_t delivered_ = 0;
};

}  // namespace oriel::dataplane
