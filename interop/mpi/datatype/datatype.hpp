// A cache of decoded datatypes. An entry lasts until the program frees its type.
#pragma once

#include "interop/mpi/datatype/decoder.hpp"
#include "interop/mpi/host/handle_table.hpp"

namespace oriel::mpi {

/// Where the bytes of one element of a datatype lie.
struct TypeLayout {
  explicit TypeLayout(Decoded decoded)
      : typemap(std::move(decoded.typemap)),
        layout(typemap.layout()),
        lowest(typemap.lowest()),
        extent(decoded.extent),
        is_dense(typemap.is_contiguous() && typemap.size() == extent) {}

  Typemap typemap;
  OwnedLayout layout;
  Offset lowest;
  Offset extent;
  bool is_dense;  ///< Whether any count of it is contiguous.
};

struct Datatype {
  [[nodiscard]] const TypeLayout& type_layout(Padding padding) const noexcept {
    return padding == Padding::included && padded ? *padded : exact;
  }

  TypeLayout exact;
  std::optional<TypeLayout>
      padded;  ///< With the padding of pair types, if that differs from `exact`.
  Element element;
  bool is_predefined;
};

inline NoDestructor<HandleTable<MPI_Datatype, Datatype>> datatypes;

const Datatype& cache_datatype(MPI_Datatype type);

/// Throws `MPI_ERR_TYPE`.
[[gnu::always_inline]] inline const Datatype& datatype_of(MPI_Datatype type) {
  const Datatype* known = datatypes->find(type);
  if (known != nullptr) [[likely]]
    return *known;
  return cache_datatype(type);
}

}  // namespace oriel::mpi
