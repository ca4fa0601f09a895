#include "rma/mapped/load_store.hpp"

#include <algorithm>
#include <array>

namespace oriel::rma {
namespace {

bool overlap(const std::byte* a, std::size_t a_size, const std::byte* b, std::size_t b_size) {
  return std::less<>()(a, b + b_size) && std::less<>()(b, a + a_size);
}

// In pieces, so that other ranks' atomics do not wait for a whole array.
void accumulate_in_place(const Operation& operation, Cursor target, const Atomics& atomics) {
  constexpr std::size_t piece = std::size_t{64} << 10;
  const auto* operands = static_cast<const std::byte*>(operation.operand);
  for (std::size_t done = 0; done < operation.bytes; done += piece) {
    atomics.combine(operation.element, operation.reduction, target.after(done), operands + done,
                    std::min(piece, operation.bytes - done), nullptr);
  }
}

// The copies let the sides have any typemaps, and be the same memory.
void accumulate_through_copies(const Operation& operation, const Typemaps& typemaps, Cursor target,
                               const Atomics& atomics) {
  constexpr std::size_t piece = 4096;
  alignas(64) std::array<std::byte, piece> operands;
  alignas(64) std::array<std::byte, piece> before;
  const ConstCursor source{static_cast<const std::byte*>(operation.operand),
                           typemaps.operand.get()};
  const Cursor sink{static_cast<std::byte*>(operation.result), typemaps.result.get()};
  const bool has_operands = operation.reduction != Reduction::no_op;
  for (std::size_t done = 0; done < operation.bytes; done += piece) {
    const std::size_t size = std::min(piece, operation.bytes - done);
    if (has_operands) source.after(done).read({operands.data(), size});
    atomics.combine(operation.element, operation.reduction, target.after(done),
                    has_operands ? operands.data() : nullptr, size,
                    sink.base != nullptr ? before.data() : nullptr);
    if (sink.base != nullptr) sink.after(done).write({before.data(), size});
  }
}

}  // namespace

void apply(const Operation& operation, const Typemaps& typemaps, std::byte* target,
           const Atomics& atomics) noexcept {
  const auto* operand = static_cast<const std::byte*>(operation.operand);
  auto* result = static_cast<std::byte*>(operation.result);
  const datatype::Typemap* typemap = typemaps.target.get();
  switch (operation.kind) {
    case Operation::Kind::put:
      return datatype::copy_between(target, typemap, operand, typemaps.operand.get(),
                                    operation.bytes);
    case Operation::Kind::get:
      return datatype::copy_between(result, typemaps.result.get(), target, typemap,
                                    operation.bytes);
    case Operation::Kind::compare_swap:
      return atomics.compare_swap(operation.bytes, target, operand, result);
    case Operation::Kind::accumulate:
    case Operation::Kind::get_accumulate:
      break;
  }
  const std::size_t extent = typemap != nullptr ? typemap->extent() : operation.bytes;
  if (result == nullptr && !typemaps.operand && operation.reduction != Reduction::no_op &&
      !overlap(operand, operation.bytes, target, extent)) {
    return accumulate_in_place(operation, {target, typemap}, atomics);
  }
  accumulate_through_copies(operation, typemaps, {target, typemap}, atomics);
}

}  // namespace oriel::rma
