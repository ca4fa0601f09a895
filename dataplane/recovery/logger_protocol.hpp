// The messages between a rank and an `oriel logger`, which is a server with ranks as its clients.
#pragma once

#include <oriel/types.hpp>

namespace oriel::dataplane {

/// The tags. Each request gets one reply.
enum class LoggerTag : Tag {
  /// A log's name. The reply has its `NumberedDeterminant`s. Any earlier writer is shut out.
  open = 1,
  append,  ///< `Determinant`s.
  drop,    ///< The first number and the end, as 64 bits each.
  erase,
  done,     ///< A reply.
  refused,  ///< A reply, with the reason as text.
};

}  // namespace oriel::dataplane
