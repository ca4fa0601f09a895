// The records of the software path. Their channel number is a slot that the origin chooses for one
// epoch at one target, and reuses once the target has said `unlocked`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <oriel/types.hpp>

#include "datatype/reduction.hpp"
#include "transport/wire_format.hpp"

namespace oriel::rma {

using datatype::Element;
using transport::Le32;
using transport::Le64;

/// Origin to target, in `Service::window_requests`. Offsets count bytes. From `put` to
/// `compare_swap`, each starts with an `Address`, and its `detail` is an `Element`.
enum class RequestRecord : std::uint8_t {
  lock,  ///< The window's 64-bit key. `detail` is a `LockKind`.
  flush,
  unlock,
  describe,         ///< The 32-bit length of a typemap's description, then its next bytes.
  put_near,         ///< The short form of `put`: a 32-bit offset, then the bytes.
  put,              ///< The bytes.
  put_zero_copy,    ///< Nothing more: the frame names the origin's buffer.
  get,              ///< A 32-bit size. With `no_op` it is an atomic read.
  locate,           ///< A 32-bit size, which the origin would like to read for itself.
  accumulate,       ///< The operands.
  get_accumulate,   ///< The same.
  compare_swap,     ///< The expected element and the desired one.
  mark_consistent,  ///< No body. A `repairing` epoch has done its work.
  cancel,           ///< The window's key again. A `lock` that still waits fails with `timed_out`.
};

/// Target to origin, in `Service::window_replies`, in the order of the requests.
enum class ReplyRecord : std::uint8_t {
  granted,  ///< `detail` is 1 if the request has overtaken another.
  data,     ///< The next bytes of the oldest unanswered read.
  flushed,
  unlocked,
  failed,   ///< `detail` is an `Errc`. From here on the target answers only `unlock`.
  refused,  ///< Nothing is attached there. The 32-bit size of the `data` that it replaces, or 0.
  located,  ///< A 64-bit address in the target's process, or 0 for "send a `get`".
  placed,   ///< The 32-bit size of `data` that a dataplane has put in its place.
};

/// Writes a whole `placed` record, and returns its end.
inline std::byte* write_placed(std::byte* at, std::size_t size) noexcept {
  at = transport::write_header(at, ReplyRecord::placed, sizeof(Le32));
  return transport::write(at, Le32(static_cast<std::uint32_t>(size)));
}

enum class LockKind : std::uint8_t {
  shared,
  exclusive,
  overtaking,  ///< Shared, and ahead of those who wait.
  none,        ///< The program keeps conflicts away by other means. There is no `granted`.
  repairing,   ///< Exclusive, and in spite of a holder's death.
};

/// How a record's bytes lie in the window.
enum class Form : std::uint8_t {
  plain,     ///< From the offset on.
  attached,  ///< Within an `OpExtent`, all of which must be attached.
  typemap,   ///< Within an `OpExtent` that has the typemap last described.
};

struct Address {
  Le64 offset;
  Reduction reduction;
  Form form;
};
static_assert(sizeof(Address) == 10);

/// Follows an address that is not plain. The offset is then where the whole operation starts.
struct OpExtent {
  Le64 position;  ///< How many of its bytes come before this record's.
  Le64 extent;
};
static_assert(sizeof(OpExtent) == 16);

/// What all the records of one operation have in common.
struct OpHeader {
  RequestRecord record{};
  Element element{};
  Reduction reduction{};
  Form form = Form::plain;
  std::uint64_t offset = 0;
  std::uint64_t extent = 0;

  [[nodiscard]] bool is_atomic() const noexcept {
    return record >= RequestRecord::accumulate || reduction == Reduction::no_op;
  }
  [[nodiscard]] std::size_t size() const noexcept {
    return sizeof(transport::RecordHeader) + sizeof(Address) +
           (form == Form::plain ? 0 : sizeof(OpExtent));
  }
  /// Writes it for the bytes from `position` on, and returns where the other `rest` bytes go.
  std::byte* write(std::byte* at, std::uint64_t position, std::size_t rest) const noexcept {
    at = transport::write_header(at, record, size() - sizeof(transport::RecordHeader) + rest,
                                 static_cast<std::uint8_t>(element));
    if (form == Form::plain)
      return transport::write(at, Address{offset + position, reduction, form});
    at = transport::write(at, Address{offset, reduction, form});
    return transport::write(at, OpExtent{position, extent});
  }
};

/// What a target buffers at most before the grant, for an origin with `credit`: that much, a flush
/// for each operation, and the last operation's excess over the credit.
constexpr std::size_t max_buffered(std::size_t credit) noexcept {
  return 2 * credit + (std::size_t{128} << 10);
}
inline constexpr std::size_t default_credit = 2 * eager_limit;
inline constexpr std::size_t max_get_size = std::size_t{32} << 10;
inline constexpr std::uint32_t max_slots = 1 << 20;

}  // namespace oriel::rma
