// Translates one MPI put, get or accumulate into Oriel's calls.
#pragma once

#include "interop/mpi/datatype/datatype.hpp"
#include "interop/mpi/window/window.hpp"

namespace oriel::mpi {

/// One side of a transfer: `count` elements at a local address, or at a target displacement.
struct TypedBuffer {
  Offset where = 0;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

inline TypedBuffer side(const void* base, MPI_Count count, MPI_Datatype type) noexcept {
  return {reinterpret_cast<Offset>(base), count, type};
}

struct Transfer {
  enum class Kind { put, get, accumulate, get_accumulate };

  [[nodiscard]] bool is_atomic() const noexcept { return kind >= Kind::accumulate; }
  [[nodiscard]] bool has_operands() const noexcept {
    return kind != Kind::get && reduction != ORIEL_NO_OP;
  }
  [[nodiscard]] bool has_result() const noexcept {
    return kind == Kind::get || kind == Kind::get_accumulate;
  }
  [[nodiscard]] Padding padding() const noexcept {
    return is_atomic() ? Padding::included : Padding::skipped;
  }

  Kind kind;
  int rank;
  TypedBuffer target;
  TypedBuffer operands{};
  TypedBuffer result{};
  int reduction = ORIEL_REPLACE;
};

/// A side as Oriel takes it.
struct Span {
  Offset start = 0;
  std::size_t size = 0;
  const oriel_layout* layout = nullptr;
};

[[gnu::always_inline]] inline void* address(Offset where) noexcept {
  return reinterpret_cast<void*>(where);
}

/// Where `start` is in Oriel's part. Throws unless the `size` bytes there are within the program's.
Offset offset_past_padding(const Window& window, int rank, Offset start, std::size_t size);

[[gnu::always_inline]] inline oriel_place place_of(const Window& window, int rank, Span target) {
  if (window.exposes_padding) [[unlikely]]
    target.start = offset_past_padding(window, rank, target.start, target.size);
  oriel_place place = oriel_at(rank, target.start);
  place.layout = target.layout;
  return place;
}

[[gnu::always_inline]] inline void issue(const Window& window, const Transfer& transfer,
                                         int element, const Span& target, const Span& operands,
                                         const Span& result, oriel_request* request) {
  const oriel_place place = place_of(window, transfer.rank, target);
  oriel_source source = oriel_from(address(operands.start), operands.size);
  source.layout = operands.layout;
  oriel_sink sink = oriel_into(address(result.start), result.size);
  sink.layout = result.layout;
  switch (transfer.kind) {
    case Transfer::Kind::put:
      return check(oriel_put_async(window.oriel, place, source, request, ORIEL_FOREVER));
    case Transfer::Kind::get:
      return check(oriel_get_async(window.oriel, place, sink, request, ORIEL_FOREVER));
    case Transfer::Kind::accumulate:
      return check(oriel_accumulate_async(window.oriel, place, source, element, transfer.reduction,
                                          request, ORIEL_FOREVER));
    case Transfer::Kind::get_accumulate:
      return check(oriel_get_accumulate_async(window.oriel, place, source, sink, element,
                                              transfer.reduction, request, ORIEL_FOREVER));
  }
}

/// The byte in `rank`'s part. Throws unless the window has that rank.
[[gnu::always_inline]] inline Offset offset_of(const Window& window, int rank,
                                               Offset displacement) {
  Offset offset = 0;
  if (static_cast<std::size_t>(rank) >= window.parts.size())
    refuse(MPI_ERR_RANK, "the window has no such rank");
  if (displacement < 0 && window.flavour != MPI_WIN_FLAVOR_DYNAMIC)
    refuse(MPI_ERR_DISP, "the displacement is negative");
  if (__builtin_mul_overflow(displacement, window.parts[rank].unit, &offset)) {
    refuse(MPI_ERR_RMA_RANGE, "the displacement is past the window's end");
  }
  return offset;
}

/// Handles any datatypes. Leaves `request` empty if the transfer is complete already.
void start_general(const Window& window, const Transfer& transfer, oriel_request* request);

/// The usual case is the same count of one contiguous type on every side. For the others it
/// calls `describe()` again, so that the first transfer can stay in registers.
template <class Describe>
[[gnu::always_inline]] inline void start(const Window& window, Describe describe,
                                         oriel_request* request) {
  const Transfer transfer = describe();
  if (transfer.rank == MPI_PROC_NULL) [[unlikely]]
    return;
  const TypedBuffer& target = transfer.target;
  const auto is_alike = [&](const TypedBuffer& side) {
    return side.type == target.type && side.count == target.count;
  };
  const Datatype& type = datatype_of(target.type);
  const TypeLayout& type_layout = type.exact;
  Offset bytes = 0;
  if ((transfer.has_operands() && !is_alike(transfer.operands)) ||
      (transfer.has_result() && !is_alike(transfer.result)) || !type_layout.is_dense ||
      target.count <= 0 || __builtin_mul_overflow(target.count, type_layout.extent, &bytes) ||
      (transfer.is_atomic() && (type.element.type < 0 || type.element.is_opaque || type.padded)))
      [[unlikely]] {
    return start_general(window, describe(), request);
  }
  const auto span = [&](Offset where) {
    return Span{where + type_layout.lowest, static_cast<std::size_t>(bytes)};
  };
  issue(window, transfer, type.element.type, span(offset_of(window, transfer.rank, target.where)),
        span(transfer.operands.where), span(transfer.result.where), request);
}

}  // namespace oriel::mpi
