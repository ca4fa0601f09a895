// How a connection moves large payloads without copying them through its frames.
#pragma once

#include <cstdint>

#include "base/private_copy.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Identifies a frame that a connection has sent.
using Ticket = std::uint64_t;

/// Moves what is still needed of a send buffer to the heap, so that the program can reuse it.
class Relocation {
 public:
  explicit Relocation(const std::byte* end) noexcept : end_(end) {}

  /// The new address of a byte. The first call copies the buffer from that byte to its end, so
  /// addresses must come in rising order. If the heap is full, nothing moves.
  const std::byte* move(const std::byte* address) noexcept {
    if (start_ == nullptr) {
      start_ = address;
      copy = base::private_copy({start_, end_}, end_ - start_);
    }
    return copy ? copy.get() + (address - start_) : address;
  }

  base::HeapBytes copy;

 private:
  const std::byte* start_ = nullptr;
  const std::byte* end_;
};

/// A frame may refer to a segment of the sender's buffer instead of holding its bytes. `Stream`
/// drives the sending half in the same way on every wire. The defaults copy everything.
class BulkTransfer {
 public:
  enum class Method : std::uint8_t {
    copy,
    copy_rest,    ///< As `copy`, and the answer will not change during this transfer.
    gather,       ///< The wire appends the segment to the frame as it transmits.
    remote_read,  ///< The frame describes the segment, and the peer fetches it.
  };
  struct Plan {
    Method method = Method::copy_rest;
    std::size_t size = 0;  ///< Of a remote read. Zero while too many are outstanding.
  };

  virtual ~BulkTransfer() = default;

  // Sending.

  /// How to send the start of `rest`, which follows `sent` bytes of its transfer. `remote_read` is
  /// chosen only if the caller allows it.
  virtual Plan plan(Bytes /*rest*/, std::size_t /*sent*/, bool /*allows_remote_read*/) noexcept {
    return {};
  }
  /// How much of a payload is worth sending with its request, before the peer has asked for it.
  [[nodiscard]] virtual std::size_t early_data_limit() const noexcept { return 0; }
  /// The ticket of the frame being built. If it ends a transfer, the peer acknowledges it at once.
  virtual Ticket track_frame(bool /*ends_transfer*/) noexcept { return 0; }
  /// Whether that frame, and all before it, have stopped referring to their segments.
  [[nodiscard]] virtual bool is_released(Ticket /*ticket*/) noexcept { return true; }
  /// Makes frames stop referring to `owner`'s buffer, by moving its segments, oldest first.
  virtual void relocate(const void* /*owner*/, Relocation& /*relocation*/) noexcept {}
  /// Whether the peer can `read` this process's memory.
  [[nodiscard]] virtual bool is_readable_by_peer() const noexcept { return false; }
  /// Whether, just now, it should do so rather than be sent the bytes in frames.
  [[nodiscard]] virtual bool invites_remote_read() const noexcept { return false; }

  // Receiving by remote read.

  /// The size of the remote buffer that the frame being delivered describes, or 0.
  [[nodiscard]] std::size_t remote_buffer_size() const noexcept { return remote_buffer_size_; }
  /// Reads the start of that buffer. On false, the handler returns true having changed nothing but
  /// `to`, and gets the same frame again later. Meanwhile the wire may write `to`, unless it
  /// `reads_synchronously`.
  [[nodiscard]] virtual bool fetch(MutableBytes /*to*/) noexcept { return false; }
  /// On return, an unfinished `fetch` writes no more.
  virtual void cancel_fetch() noexcept {}
  [[nodiscard]] bool reads_synchronously() const noexcept { return reads_synchronously_; }
  /// Reads any address of the peer's, within the call. False if that is not possible.
  [[nodiscard]] virtual bool read(std::uint64_t /*address*/, MutableBytes /*to*/) noexcept {
    return false;
  }

  // Receiving by direct placement.

  /// Says where a flow's bytes from `position` on belong. On true, the wire may write them there
  /// ahead of their records, which then arrive as `placed`.
  [[nodiscard]] virtual bool post_buffer(const Flow& /*flow*/, std::uint64_t /*position*/,
                                         MutableBytes /*to*/) {
    return false;
  }
  /// On return, the wire writes none of that flow's buffers.
  virtual void revoke_buffers(const Flow& /*flow*/) noexcept {}

 protected:
  std::uint32_t remote_buffer_size_ = 0;
  bool reads_synchronously_ = false;
};

}  // namespace oriel::transport
