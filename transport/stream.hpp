// Sends a borrowed buffer in pieces, and knows when it is free again.
#pragma once

#include <optional>

#include "base/private_copy.hpp"
#include "transport/connection.hpp"

namespace oriel::transport {

/// Where the wire allows, pieces go out attached to their frames rather than copied, and the buffer
/// is then needed until they are acknowledged. It must not move while it has pieces in flight.
class Stream {
 public:
  void start(Bytes bytes) noexcept {
    rest_ = bytes;
    sent_ = 0;
    may_lend_ = true;
    last_attached_.reset();
    copy_.reset();
  }

  /// Like `start`, for bytes that the stream then owns.
  void adopt(base::HeapBytes bytes, std::size_t size) noexcept {
    start({bytes.get(), size});
    copy_ = std::move(bytes);
  }

  /// What has not been written to a frame yet.
  [[nodiscard]] Bytes rest() const noexcept { return rest_; }
  void truncate(std::size_t size) noexcept { rest_ = rest_.first(size); }

  /// Whether all is written, and no frame refers to the buffer any more.
  [[nodiscard]] bool is_done(Connection& connection) const noexcept {
    return rest_.empty() && (!last_attached_ || connection.is_released(*last_attached_));
  }

  /// Writes pieces while the channel has credit and the connection has room for bulk. Each has
  /// `overhead` bytes of headers, which `write_headers(at, offset, size)` fills in, and costs its
  /// whole size. Returns whether all is written.
  template <class WriteHeaders>
  bool advance(Channel& channel, std::size_t overhead, WriteHeaders write_headers) {
    constexpr std::size_t worth_attaching = 1024;
    Connection& connection = channel.connection();
    while (!rest_.empty() && channel.has_credit() && connection.has_room_for_bulk()) {
      const std::size_t size = channel.make_room_for_piece(overhead, rest_.size(), IfFull::refuse);
      if (size == Channel::no_room) break;
      const Bytes piece = rest_.first(size);
      const bool attach = size >= worth_attaching && connection.attaches_user_memory() &&
                          connection.outbox().can_attach();
      write_headers(channel.claim(overhead), sent_, size);
      channel.spend(overhead + size);
      rest_ = rest_.subspan(size);
      sent_ += size;
      if (attach) last_attached_ = connection.next_ticket();
      if (rest_.empty() && last_attached_) connection.request_acknowledgement();
      if (attach) {
        connection.outbox().seal({piece, this});
      } else {
        copy_bytes(channel.claim(size), piece);
      }
    }
    return rest_.empty();
  }

  /// Likewise, but may lend pieces. For each, `write_loan(offset, size)` posts one record of up to
  /// 256 bytes on the channel, which travels alone in its frame. A lent piece costs what a written
  /// one does.
  template <class WriteHeaders, class WriteLoan>
  bool advance(Channel& channel, std::size_t overhead, WriteHeaders write_headers,
               WriteLoan write_loan) {
    constexpr std::size_t largest_loan_record = 256;
    Connection& connection = channel.connection();
    while (may_lend_ && rest_.size() >= connection.least_loan()) {
      if (!channel.has_credit() || !connection.has_room_for_bulk()) return false;
      const std::optional<std::size_t> room = connection.room_for_loan(rest_, sent_);
      may_lend_ = room.has_value();
      if (!room) break;
      const Bytes piece = rest_.first(*room);
      if (piece.empty()) return false;
      connection.outbox().seal();
      if (!channel.make_room(largest_loan_record, IfFull::refuse)) return false;
      write_loan(sent_, piece.size());
      channel.spend(overhead + piece.size());
      rest_ = rest_.subspan(piece.size());
      sent_ += piece.size();
      last_attached_ = connection.next_ticket();
      connection.outbox().seal_with_loan({piece, this});
    }
    return advance(channel, overhead, write_headers);
  }

  /// Gives the buffer back at once, and goes on from a private copy of what is still needed. If
  /// there is no memory for that, the connection fails.
  void release_buffer(Connection& connection) noexcept {
    if (copy_) return;
    const std::byte* attached = connection.first_attached(this);
    const std::byte* needed = attached != nullptr ? attached : rest_.data();
    const Bytes kept(needed, rest_.data() + rest_.size());
    copy_ = base::private_copy(kept, kept.size());
    if (!copy_) return connection.fail(Errc::out_of_memory);
    connection.move_attached(this, needed, copy_.get());
    rest_ = {copy_.get() + (rest_.data() - needed), rest_.size()};
  }

 private:
  Bytes rest_;
  std::size_t sent_ = 0;
  bool may_lend_ = true;
  std::optional<Ticket> last_attached_;
  base::HeapBytes copy_;
};

}  // namespace oriel::transport
