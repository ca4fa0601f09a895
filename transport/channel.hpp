// An ordered flow of records to one peer, with a credit of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/list.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class Connection;

/// What a writer wants when the connection has no room.
enum class IfFull {
  refuse,
  /// Keep the record on the heap. For replies, which the peer's own credit limits, and for the
  /// rest of a message that is partly written.
  queue,
};

/// How much it matters if a channel's records never arrive, in rising order.
enum class Importance : std::uint8_t {
  expendable,  ///< Credit and replies, which are of no use after a close.
  needed,      ///< Collectives and window requests, whose own calls report a failure.
  message,     ///< The program's messages: their calls may have returned already.
};

/// In the message services, a collective's channel has an odd number.
constexpr Importance importance_of(Service service, std::uint32_t channel) noexcept {
  if (service == Service::messages || service == Service::message_data) {
    return channel % 2 == 0 ? Importance::message : Importance::needed;
  }
  return service == Service::window_requests ? Importance::needed : Importance::expendable;
}

/// What an ordinary Ethernet frame holds.
inline constexpr std::uint16_t default_coalescing_size = 1440;
/// No piece of a long record ends inside an element of up to this size.
inline constexpr std::size_t largest_element = 32;

/// Records are written straight into the frame being built. While this channel's run is the last
/// in that frame, making room for one is a comparison and an addition.
///
/// The layer that owns a channel decides what a record costs and when credit returns. The
/// transport delivers everything, so a channel without credit never holds up another.
///
/// A channel belongs to a rank: when a new peer takes that rank, it moves to the new connection.
class Channel {
 public:
  Channel(Connection& connection, Service service, std::uint32_t id) noexcept;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close_run(); }

  [[nodiscard]] Connection& connection() const noexcept { return *connection_; }

  [[nodiscard]] Importance importance() const noexcept { return importance_; }
  /// The header of a run with `size` bytes of this channel's records.
  [[nodiscard]] RunHeader run_header(std::size_t size) const noexcept {
    return {service_, 0, static_cast<std::uint16_t>(size), id_};
  }

  [[nodiscard]] bool has_credit() const noexcept { return credit_ > 0; }
  [[nodiscard]] std::int64_t credit() const noexcept { return credit_; }
  /// Credit may go negative, so a receiver allows for one more record than it granted.
  void spend(std::size_t cost) noexcept { credit_ -= static_cast<std::int64_t>(cost); }
  void grant(std::size_t credit) noexcept { credit_ += static_cast<std::int64_t>(credit); }
  void set_credit(std::int64_t credit) noexcept { credit_ = credit; }

  /// Small records stop joining a frame once it holds this many bytes, so that the peer works on
  /// one frame while the next is being written. A frame always takes its first record.
  void set_coalescing_size(std::size_t size) noexcept {
    close_run();
    coalescing_size_ = static_cast<std::uint16_t>(std::min<std::size_t>(size, 0xffff));
  }

  /// Makes room for `size` bytes, which must fit in the smallest frame.
  [[nodiscard]] bool make_room(std::size_t size, IfFull if_full) {
    return size <= room() || open_run(size, if_full);
  }
  [[nodiscard]] std::size_t room() const noexcept { return limit_ - cursor_; }
  /// Takes bytes from the room. They must be written before any other use of the connection.
  std::byte* claim(std::size_t size) noexcept {
    std::byte* at = cursor_;
    cursor_ += size;
    return at;
  }

  /// Lets the record just written grow, for as long as it ends the frame being built.
  void mark_growable() noexcept { growable_end_ = cursor_; }
  /// Valid only while `room` is not zero.
  [[nodiscard]] bool ends_in_growable() const noexcept { return cursor_ == growable_end_; }

  /// Writes a record with no body, or whose body is one wire struct. Never refused.
  template <class Kind, class... Body>
  void post(Kind kind, std::uint8_t detail, const Body&... body) {
    constexpr std::size_t body_size = (sizeof(Body) + ... + 0);
    static_cast<void>(make_room(sizeof(RecordHeader) + body_size, IfFull::queue));
    [[maybe_unused]] std::byte* at =
        write_header(claim(sizeof(RecordHeader) + body_size), kind, body_size, detail);
    ((at = write(at, body)), ...);
  }

  /// Makes room for a record with `overhead` bytes of headers and the next piece of `remaining`
  /// bytes. Returns the piece's size: all of them, or else a multiple of the largest element. Gives
  /// `no_room` if refused.
  std::size_t make_room_for_piece(std::size_t overhead, std::size_t remaining, IfFull if_full) {
    constexpr std::size_t least_piece = 256;
    if (overhead + remaining <= room()) return remaining;
    if (!make_room(overhead + std::min(remaining, least_piece), if_full)) return no_room;
    const std::size_t fits = room() - overhead;
    return remaining <= fits ? remaining : fits / largest_element * largest_element;
  }
  static constexpr std::size_t no_room = ~std::size_t{0};

 private:
  friend class Connection;
  friend class Outbox;

  bool open_run(std::size_t size, IfFull if_full);
  void close_run() noexcept;

  std::byte* cursor_ = nullptr;  // all three null unless this channel's run is open
  std::byte* limit_ = nullptr;
  std::byte* growable_end_ = nullptr;
  std::int64_t credit_ = 0;
  Connection* connection_ = nullptr;
  std::uint32_t id_ = 0;
  std::uint16_t coalescing_size_ = default_coalescing_size;
  Service service_{};
  Importance importance_;
  base::ListHook hook_;  // in its connection's list
};

}  // namespace oriel::transport
