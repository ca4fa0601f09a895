// Reads how a datatype was made, by asking the host.
#pragma once

#include "elements.hpp"

namespace oriel::mpi {

struct Decoded {
  Shape shape;
  Element element;
  Offset extent = 0;
  bool is_predefined = false;
};

Decoded decode(MPI_Datatype type, Padding padding);

}  // namespace oriel::mpi
