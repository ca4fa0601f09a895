// MPI's predefined types and operations, as Oriel's elements and reductions.
#pragma once

#include <mpi.h>

#include "interop/mpi/datatype/typemap.hpp"
#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {

/// The one predefined type that a datatype is built from, as an `ORIEL_` element type.
struct Element {
  static constexpr int none = -1;   ///< The datatype is empty.
  static constexpr int mixed = -2;  ///< Several types, or one that no atomic supports.

  int type = none;
  /// Oriel has no such type, and `type` is a substitute of the same size.
  bool is_opaque = false;
  Offset size = 0;  ///< With its padding.

  bool operator==(const Element&) const = default;
};

/// Oriel's atomics take a pair such as `MPI_DOUBLE_INT` whole, while a put must skip its padding.
enum class Padding { skipped, included };

Element element_of_predefined(MPI_Datatype type);
Typemap typemap_of_predefined(MPI_Datatype type, Padding padding);

int other_reduction_of(MPI_Op operation);
/// Throws `MPI_ERR_OP`.
inline int reduction_of(MPI_Op operation) {
  return operation == MPI_SUM ? ORIEL_SUM : other_reduction_of(operation);
}

}  // namespace oriel::mpi
