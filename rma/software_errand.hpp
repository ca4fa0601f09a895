// An operation on the software path that outlasts the call that started it, and has to be followed.
#pragma once

#include <cstdint>
#include <memory>

#include "rma/access.hpp"
#include "transport/stream.hpp"

namespace oriel::rma {

/// It is queued for its size or its shape, or it is a flush or unlock that must follow such a one,
/// or somebody waits for its result.
struct SoftwareErrand : Errand {
  Heading heading;
  std::shared_ptr<const pools::Shape> target_shape;  ///< Until it has been described.
  std::size_t described = 0;
  transport::Stream operands;
  std::size_t copied = 0;  ///< The size of the operands, if the stream has its own copy.
  bool borrows = false;
  bool holds_up_atomics = false;

  Spot result;  ///< Where the next answer goes. It has no base if answers are dropped.
  std::shared_ptr<const pools::Shape> result_shape;
  std::uint64_t asked = 0;
  std::uint64_t still_to_get = 0;
  std::uint64_t awaited = 0;  ///< Asked for, and not yet answered.
  bool may_pull = false;
  bool is_expected = false;  ///< See `Connection::expect`.
  bool was_refused = false;

  pools::ListHook queued_hook;
};

}  // namespace oriel::rma
