// MPI's predefined types and operations, as Oriel's elements and reductions.
#pragma once

#include <mpi.h>

#include "errors.hpp"
#include "shape.hpp"

namespace oriel::mpi {

/// The predefined type of all that a datatype holds.
struct Element {
  static constexpr int none = -1;   ///< It holds nothing.
  static constexpr int mixed = -2;  ///< Or of a type that no atomic takes.

  int type = none;
  /// Oriel has no such type, and `type` only has its size.
  bool is_opaque = false;
  Offset size = 0;  ///< With its padding.

  bool operator==(const Element&) const = default;
};

/// Oriel's atomics take a pair such as `MPI_DOUBLE_INT` whole, while a put must skip its padding.
enum class Padding { skipped, included };

Element element_of_predefined(MPI_Datatype type);
Shape shape_of_predefined(MPI_Datatype type, Padding padding);

int other_reduction_of(MPI_Op operation);
/// Throws `MPI_ERR_OP`.
inline int reduction_of(MPI_Op operation) {
  return operation == MPI_SUM ? ORIEL_SUM : other_reduction_of(operation);
}

}  // namespace oriel::mpi
