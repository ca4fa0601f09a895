// Decodes a datatype into a typemap, with `MPI_Type_get_envelope` and `MPI_Type_get_contents`.
#pragma once

#include "interop/mpi/datatype/elements.hpp"

namespace oriel::mpi {

struct Decoded {
  Typemap typemap;
  Element element;
  Offset extent = 0;
  bool is_predefined = false;
};

Decoded decode(MPI_Datatype type, Padding padding);

}  // namespace oriel::mpi
