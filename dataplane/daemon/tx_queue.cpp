#include "dataplane/daemon/tx_queue.hpp"

#include <algorithm>

namespace oriel::dataplane {

// The `fetch_add` orders the copy before the second read of the address, and pairs with
// `RingWriter::move_remote_buffer`. If the address has changed, the bytes are in `runs`.
void Submission::copy_to(std::byte* to) const noexcept {
  if (!attached.empty()) {
    const std::size_t own = runs.size() - attached.size();
    copy_bytes(to, runs.first(own));
    copy_bytes(to + own, attached);
    if (descriptor->address.fetch_add(0, std::memory_order_acq_rel) == address) return;
  }
  copy_bytes(to, runs);
}

bool TxQueue::send(const Submission& frame) {
  const std::size_t size = frame.runs.size();
  if (size == 0 || size > connection_.max_payload() - sizeof(transport::FrameHeader) ||
      waiting_.size() + credit_owed_ >= transport::relay_window) {
    return false;
  }
  if (std::byte* room = waiting_.empty() ? reserve() : nullptr) {
    frame.copy_to(room);
    forward(size);
    connection_.wake();
  } else {
    frame.copy_to(waiting_.emplace_back(size).data());
    connection_.schedule(*this);
  }
  return true;
}

void TxQueue::waive() noexcept {
  waiting_.clear();
  scheduled.unlink();
  connection_.outbox().waive();
}

// The dataplane's own replies go first.
std::byte* TxQueue::reserve() noexcept {
  if (connection_.outbox().can_attach()) connection_.outbox().seal();
  return connection_.outbox().empty() ? connection_.reserve_frame() : nullptr;
}

void TxQueue::forward(std::size_t size) noexcept {
  connection_.outbox().count_outside_frame(transport::Importance::message);
  connection_.send_frame(size, {});
  ++credit_owed_;
  ++forwarded_;
}

void TxQueue::pump() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    std::byte* room = reserve();
    if (room == nullptr) return;
    copy_bytes(room, waiting_.front());
    forward(waiting_.front().size());
  }
  scheduled.unlink();
}

// Credit is returned as the peer acknowledges, so that bulk data stays in the client's memory until
// the wire has room. Some credit is never withheld, so small operations do not wait.
std::uint8_t TxQueue::take_credit() noexcept {
  constexpr std::size_t always_in_flight = 32;
  constexpr std::size_t most_held = transport::relay_window - transport::relay_window / 8;
  const std::size_t in_flight = connection_.stats().frames_in_flight;
  const std::size_t held = std::min(most_held, in_flight - std::min(in_flight, always_in_flight));
  if (credit_owed_ < held + credit_batch) return 0;
  return static_cast<std::uint8_t>(std::exchange(credit_owed_, held) - held);
}

// Some unconfirmed frames may be the dataplane's own replies, so this errs on the low side.
std::optional<transport::Delivery> TxQueue::take_delivered() noexcept {
  if (delivered_ == forwarded_) return std::nullopt;
  const std::uint64_t unconfirmed = connection_.unconfirmed_message_frames();
  if (unconfirmed >= forwarded_ - delivered_) return std::nullopt;
  delivered_ = forwarded_ - unconfirmed;
  return transport::Delivery{delivered_, connection_.stats().least_round_trip.count()};
}

}  // namespace oriel::dataplane
