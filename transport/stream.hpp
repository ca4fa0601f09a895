// Sends a large buffer in pieces, and knows when the program may reuse it.
#pragma once

#include <optional>
#include <type_traits>

#include "base/private_copy.hpp"
#include "transport/connection.hpp"

namespace oriel::transport {

/// Where the wire allows, frames refer to the buffer instead of copying it, and it is then in use
/// until they are acknowledged. Those frames identify the stream by its address, so it must not
/// move while any is in flight.
class Stream {
 public:
  void start(Bytes bytes) noexcept {
    rest_ = bytes;
    sent_ = 0;
    copies_rest_ = false;
    last_zero_copy_.reset();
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
  /// Passes over bytes that the peer has got in another way.
  void skip(std::size_t size) noexcept {
    rest_ = rest_.subspan(size);
    sent_ += size;
  }

  /// Whether all is written, and no frame refers to the buffer any more.
  [[nodiscard]] bool is_done(Connection& connection) const noexcept {
    return rest_.empty() && (!last_zero_copy_ || connection.bulk().is_released(*last_zero_copy_));
  }

  /// Writes pieces while the channel has credit and the connection has room for bulk, and returns
  /// whether all is written. A piece costs its size plus `overhead`, the bytes of its headers,
  /// which `write_headers(at, offset, size)` fills in.
  ///
  /// With `write_request`, the peer may be asked to fetch a piece. `write_request(offset, size)`
  /// then posts one record of up to 256 bytes on the channel, which travels alone in its frame.
  template <class WriteHeaders, class WriteRequest = std::nullptr_t>
  bool advance(Channel& channel, std::size_t overhead, WriteHeaders write_headers,
               [[maybe_unused]] WriteRequest write_request = nullptr) {
    constexpr bool allows_remote_read = !std::is_null_pointer_v<WriteRequest>;
    constexpr std::size_t largest_request = 256;
    Connection& connection = channel.connection();
    while (!rest_.empty() && channel.has_credit() && connection.has_room_for_bulk()) {
      BulkTransfer::Plan plan;
      if (!copies_rest_ && rest_.size() >= least_zero_copy) {
        plan = connection.bulk().plan(rest_, sent_, allows_remote_read);
        copies_rest_ = plan.method == Method::copy_rest;
      }
      if (plan.method != Method::remote_read) {
        const auto size = channel.make_room_for_piece(overhead, rest_.size(), IfFull::refuse);
        if (size == Channel::no_room) break;
        write_headers(channel.claim(overhead), sent_, size);
        append(channel, take_piece(channel, overhead, size), plan.method == Method::gather);
      } else if constexpr (allows_remote_read) {
        if (plan.size == 0) break;
        connection.outbox().seal();
        if (!channel.make_room(largest_request, IfFull::refuse)) break;
        write_request(sent_, plan.size);
        const Bytes piece = take_piece(channel, overhead, plan.size);
        last_zero_copy_ = connection.bulk().track_frame(rest_.empty());
        connection.outbox().seal_with_remote_buffer({piece, this});
      }
    }
    return rest_.empty();
  }

  /// Frees the program's buffer at once, and goes on from a private copy of what is still needed.
  /// If there is no memory for that, the connection fails.
  void release_buffer(Connection& connection) noexcept {
    if (copy_) return;
    Relocation relocation(rest_.data() + rest_.size());
    connection.bulk().relocate(this, relocation);
    rest_ = {relocation.move(rest_.data()), rest_.size()};
    copy_ = std::move(relocation.copy);
    if (!copy_) connection.fail(Errc::out_of_memory);
  }

 private:
  using Method = BulkTransfer::Method;

  /// Copying a shorter piece costs less than tracking it.
  static constexpr std::size_t least_zero_copy = 1024;

  Bytes take_piece(Channel& channel, std::size_t overhead, std::size_t size) noexcept {
    channel.spend(overhead + size);
    sent_ += size;
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  /// Completes the record whose headers have just been written.
  void append(Channel& channel, Bytes piece, bool may_gather) noexcept {
    Connection& connection = channel.connection();
    // A short last piece is copied, which leaves its frame open for a flush that follows.
    const std::size_t least = rest_.empty() ? 2 * least_zero_copy : least_zero_copy;
    if (may_gather && piece.size() >= least && connection.outbox().can_attach()) {
      last_zero_copy_ = connection.bulk().track_frame(rest_.empty());
      return connection.outbox().seal({piece, this});
    }
    if (rest_.empty() && last_zero_copy_) connection.bulk().track_frame(true);
    copy_bytes(channel.claim(piece.size()), piece);
  }

  Bytes rest_;
  std::size_t sent_ = 0;
  bool copies_rest_ = false;
  std::optional<Ticket> last_zero_copy_;  // the last frame that refers to the buffer
  base::HeapBytes copy_;
};

}  // namespace oriel::transport
