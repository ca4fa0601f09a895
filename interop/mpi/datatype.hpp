// The layouts of the datatypes that have been used, each kept until the host frees its type.
#pragma once

#include "decoder.hpp"
#include "handle_table.hpp"

namespace oriel::mpi {

struct Form {
  explicit Form(Decoded decoded)
      : shape(std::move(decoded.shape)),
        layout(shape.layout()),
        lowest(shape.lowest()),
        extent(decoded.extent),
        is_dense(shape.is_contiguous() && shape.size() == extent) {}

  Shape shape;
  OwnedLayout layout;
  Offset lowest;
  Offset extent;
  bool is_dense;  ///< So that any count of it is contiguous.
};

struct Datatype {
  [[nodiscard]] const Form& form(Padding padding) const noexcept {
    return padding == Padding::included && padded ? *padded : exact;
  }

  Form exact;
  std::optional<Form> padded;  ///< Only if it differs.
  Element element;
  bool is_predefined;
};

inline Lasting<HandleTable<MPI_Datatype, Datatype>> datatypes;

const Datatype& learn_datatype(MPI_Datatype type);

/// Throws `MPI_ERR_TYPE`.
[[gnu::always_inline]] inline const Datatype& datatype_of(MPI_Datatype type) {
  const Datatype* known = datatypes->find(type);
  return known != nullptr ? *known : learn_datatype(type);
}

}  // namespace oriel::mpi
