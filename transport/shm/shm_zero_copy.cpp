// A ring connection's loans: bytes that the peer reads straight from the program's memory.
//
// The lender may move a loan to a private copy at any time, and then reuse the old bytes. The
// reader therefore looks at the address again after its copy, and starts over if that has changed.
#include <algorithm>

#include "transport/shm/shm_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

void ShmConnection::forget_returned_loans() noexcept {
  while (!lent_.empty() && out_.is_read(lent_.front().ticket)) {
    lent_.erase(lent_.begin());
    transport().note_progress();
  }
}

std::optional<std::size_t> ShmConnection::room_for_loan(Bytes rest, std::size_t sent) noexcept {
  if (sent + rest.size() < mesh_.options().zero_copy_threshold) return std::nullopt;
  forget_returned_loans();
  return lent_.size() < lent_.capacity()
             ? std::min(rest.size(), drivers::shm::largest_remote_buffer)
             : 0;
}

bool ShmConnection::is_released(Ticket ticket) noexcept {
  forget_returned_loans();
  return lent_.empty() || ticket < lent_.front().ticket;
}

const std::byte* ShmConnection::first_attached(const void* owner) noexcept {
  forget_returned_loans();
  const auto found = std::ranges::find(lent_, owner, &Lent::owner);
  return found != lent_.end() ? found->bytes.data() : nullptr;
}

void ShmConnection::move_attached(const void* owner, const std::byte* from,
                                  const std::byte* to) noexcept {
  for (Lent& lent : lent_) {
    if (lent.owner != owner) continue;
    lent.bytes = {to + (lent.bytes.data() - from), lent.bytes.size()};
    out_.move_remote_buffer(lent.ticket, lent.bytes.data());
  }
}

bool ShmConnection::fetch(MutableBytes to) noexcept {
  if (to.size() > remote_buffer_size_) {
    reject_frame();
    return false;
  }
  if (awaits_bounce_) {
    const Bytes bounced = in_.bounce_buffer();
    is_deferred_ = bounced.empty();
    if (!is_deferred_) copy_bytes(to.data(), bounced.first(to.size()));
  } else {
    is_deferred_ = !to.empty() && !read_loan(to);
  }
  return !is_deferred_;
}

bool ShmConnection::read_loan(MutableBytes to) noexcept {
  std::atomic<std::uint64_t>& address = in_.remote_buffer().address;
  // A loan moves once to a copy, and once more if it is withdrawn.
  for (int tries = 0; tries < 2; ++tries) {
    const std::uint64_t from = address.load();
    if (from == 0) break;
    const bool was_read = memory_.read(from, to);
    // Not a plain load, which could be answered before the copy's.
    if (address.fetch_add(0) != from) continue;
    if (was_read) return true;
    break;
  }
  in_.request_bounce();
  notify_page_.doorbell().ring_surely();
  return false;
}

bool ShmConnection::read(std::uint64_t address, MutableBytes to) noexcept {
  if (error() != success) return false;
  if (memory_.read(address, to)) return true;
  // A bad address spoils one read. A refusal lasts, and the peer should offer no more.
  if (!memory_.is_readable()) in_.set_accepts_zero_copy(false);
  return false;
}

}  // namespace oriel::transport
