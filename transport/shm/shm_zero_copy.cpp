// Remote buffers on shared memory: the peer reads them straight from the program's memory.
//
// The sender may move a buffer to a private copy at any time, and then reuse the old bytes. The
// reader therefore reads the address again after its copy, and starts over if it has changed.
#include <algorithm>

#include "transport/shm/shm_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

void ShmConnection::drop_read_buffers() noexcept {
  while (!offered_.empty() && out_.is_read(offered_.front().ticket)) {
    offered_.erase(offered_.begin());
    transport().note_progress();
  }
}

bool ShmConnection::invites_remote_read() const noexcept {
  return is_readable_by_peer() &&
         (mesh_.options().attaches_while_waiting || transport().is_program_computing());
}

// A later piece can get another answer: the peer may not have opened its side yet, and the program
// may start or stop waiting.
BulkTransfer::Plan ShmConnection::plan(Bytes rest, std::size_t sent,
                                       bool allows_remote_read) noexcept {
  constexpr std::size_t least_piece = std::size_t{32} << 10;
  if (rest.size() < least_piece || sent + rest.size() < mesh_.options().zero_copy_threshold)
    return {};
  if (!allows_remote_read || !invites_remote_read()) return {Method::copy};
  drop_read_buffers();
  const bool is_full = offered_.size() == offered_.capacity();
  return {Method::remote_read,
          is_full ? 0 : std::min(rest.size(), drivers::shm::largest_remote_buffer)};
}

bool ShmConnection::is_released(Ticket ticket) noexcept {
  drop_read_buffers();
  return offered_.empty() || ticket < offered_.front().ticket;
}

void ShmConnection::relocate(const void* owner, Relocation& relocation) noexcept {
  drop_read_buffers();
  for (Offered& offered : offered_) {
    if (offered.owner != owner) continue;
    offered.bytes = {relocation.move(offered.bytes.data()), offered.bytes.size()};
    out_.move_remote_buffer(offered.ticket, offered.bytes.data());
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
    is_deferred_ = !to.empty() && !read_remote_buffer(to);
  }
  return !is_deferred_;
}

bool ShmConnection::read_remote_buffer(MutableBytes to) noexcept {
  std::atomic<std::uint64_t>& address = in_.remote_buffer().address;
  // The address changes once for a move to a copy, and once more if it is withdrawn.
  for (int tries = 0; tries < 2; ++tries) {
    const std::uint64_t from = address.load();
    if (from == 0) break;
    const bool was_read = memory_.read(from, to);
    // A plain load could be reordered before the loads of the copy.
    if (address.fetch_add(0) != from) continue;
    if (was_read) return true;
    break;
  }
  in_.request_bounce();
  mesh_.wake(slot_);
  return false;
}

bool ShmConnection::read(std::uint64_t address, MutableBytes to) noexcept {
  if (error() != success) return false;
  if (memory_.read(address, to)) return true;
  // A bad address fails one read. If the kernel forbids all reads, the peer must stop offering
  // them.
  if (!memory_.is_readable()) in_.set_accepts_zero_copy(false);
  return false;
}

}  // namespace oriel::transport
