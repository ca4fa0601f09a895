#include "rma/target/atomics.hpp"

#include <cstring>

namespace oriel::rma {
namespace {

bool is_word(const std::byte* target, std::size_t size) noexcept {
  return size <= sizeof(std::uint64_t) &&
         (reinterpret_cast<std::uintptr_t>(target) & (size - 1)) == 0;
}

template <class Act>
void serialized(const Atomics& atomics, Act act) noexcept {
  if (atomics.spin_lock == nullptr) return act();
  const RobustSpinLock guard(*atomics.spin_lock, atomics.process);
  act();
}

template <class Byte>
Byte* advanced(Byte* bytes, std::size_t count) noexcept {
  return bytes == nullptr ? nullptr : bytes + count;
}

}  // namespace

// A typemap keeps elements whole, so its blocks are all aligned as its base is.
void Atomics::combine(Element element, Reduction reduction, Cursor target,
                      const std::byte* operands, std::size_t size,
                      std::byte* before) const noexcept {
  const std::byte* first = target.base + (target.typemap == nullptr ? target.position : 0);
  if (by_word && is_word(first, datatype::size_of(element))) {
    return target.for_each_block(size, [&](MutableBytes block, std::size_t done) {
      datatype::reduce_atomically(element, reduction, block.data(), advanced(operands, done),
                                  block.size(), advanced(before, done));
    });
  }
  serialized(*this, [&] {
    target.for_each_block(size, [&](MutableBytes block, std::size_t done) {
      if (before != nullptr) copy_bytes(before + done, block);
      if (operands == nullptr) return;
      datatype::reduce(element, reduction, block.data(), {operands + done, block.size()});
    });
  });
}

void Atomics::compare_swap(std::size_t size, std::byte* target,
                           const std::byte* expected_then_desired,
                           std::byte* before) const noexcept {
  if (by_word && is_word(target, size)) {
    return datatype::compare_swap_atomically(size, target, expected_then_desired, before);
  }
  serialized(*this, [&] {
    const bool is_expected = std::memcmp(target, expected_then_desired, size) == 0;
    copy_bytes(before, {target, size});
    if (is_expected) copy_bytes(target, {expected_then_desired + size, size});
  });
}

}  // namespace oriel::rma
