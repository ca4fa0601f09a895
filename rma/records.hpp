// The records of the software path. Their channel number is a slot that the origin chooses for one
// epoch's access to one target, and reuses once the target has said `unlocked`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <oriel/types.hpp>

#include "collective/reduction.hpp"
#include "transport/wire_format.hpp"

namespace oriel::rma {

using transport::Le32;
using transport::Le64;

/// Origin to target, in `Service::window_requests`. Offsets count bytes.
enum class RequestRecord : std::uint8_t {
  lock,            ///< The window's 64-bit key. `detail` is a `LockKind`.
  put_near,        ///< A 32-bit offset, then the bytes.
  put,             ///< A 64-bit offset, as in all that follow, then the bytes.
  get,             ///< The offset, then a 32-bit size.
  accumulate,      ///< The offset, then the operands. `detail` is an `arithmetic`.
  get_accumulate,  ///< The same.
  compare_swap,    ///< The offset, the expected element and the desired one. The same `detail`.
  flush,
  unlock,
};

/// Target to origin, in `Service::window_replies`, in the order of the requests.
enum class ReplyRecord : std::uint8_t {
  granted,
  data,  ///< The next bytes of the oldest unanswered read.
  flushed,
  unlocked,
  failed,  ///< `detail` is an `Errc`. From here on the target answers only `unlock`.
};

enum class LockKind : std::uint8_t {
  shared,
  exclusive,
  overtaking,  ///< Shared, and ahead of those who wait.
};

constexpr std::uint8_t arithmetic(collective::Element element, Reduction reduction) noexcept {
  return static_cast<std::uint8_t>(static_cast<unsigned>(element) << 4 |
                                   static_cast<unsigned>(reduction));
}
constexpr collective::Element element_in(std::uint8_t arithmetic) noexcept {
  return static_cast<collective::Element>(arithmetic >> 4);
}
constexpr Reduction reduction_in(std::uint8_t arithmetic) noexcept {
  return static_cast<Reduction>(arithmetic & 0xf);
}

/// The bytes of records that an origin may send before it knows that it has the lock.
inline constexpr std::size_t credit_before_grant = std::size_t{16} << 10;
/// What the target parks at most: that credit, one operation's overdraft, and flushes.
inline constexpr std::size_t most_parked = 4 * credit_before_grant;
inline constexpr std::size_t largest_get = std::size_t{32} << 10;
inline constexpr std::uint32_t most_slots = 1 << 20;

}  // namespace oriel::rma
