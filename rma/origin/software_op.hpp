// An operation on the software path that outlasts the call that started it, and has to be followed.
#pragma once

#include <cstdint>
#include <memory>

#include "rma/origin/origin_epoch.hpp"
#include "transport/stream.hpp"

namespace oriel::rma {

/// It is queued for its size or its typemap, or it is a flush or unlock that must follow such a
/// one, or somebody waits for its result.
struct SoftwareOp : PendingOp {
  OpHeader op_header;
  std::shared_ptr<const datatype::Typemap> target_typemap;  ///< Until it has been described.
  std::size_t described = 0;
  transport::Stream operands;
  std::size_t copied = 0;  ///< The size of the operands, if the stream has its own copy.
  bool borrows = false;
  bool holds_up_atomics = false;

  Cursor result;  ///< Where the next answer goes. It has no base if answers are dropped.
  std::shared_ptr<const datatype::Typemap> result_typemap;
  std::uint64_t asked = 0;
  std::uint64_t still_to_get = 0;
  std::uint64_t awaited = 0;  ///< Asked for, and not yet answered.
  bool may_read_directly = false;
  bool is_expected = false;  ///< See `Connection::expect`.
  bool was_refused = false;

  base::ListHook queued_hook;
};

}  // namespace oriel::rma
