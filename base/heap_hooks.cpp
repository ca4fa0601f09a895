// Sends the library's failed allocations to base/heap.hpp.
//
// The linker's --wrap puts these functions in the place of `operator new` and `operator delete`,
// within liboriel alone. They call the program's own operators, so nothing changes for the program,
// nor for the library while the heap has room. base/meson.build lists the symbols.

// This gives the library its own copy of `fmt::format`'s body, so that its strings come here too.
#include <fmt/format-inl.h>

#include <new>

#include "base/heap.hpp"

namespace oriel::base {
namespace {

template <class... Alignment>
void* new_or_reserve(void* (*real_new)(std::size_t, Alignment...), std::size_t size,
                     Alignment... alignment) {
  try {
    return real_new(size, alignment...);
  } catch (const std::bad_alloc&) {
    return allocate_from_reserve(size, (static_cast<std::size_t>(alignment) + ... + 0));
  }
}

}  // namespace
}  // namespace oriel::base

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names
extern "C" {

using oriel::base::new_or_reserve;
using oriel::base::return_to_reserve;

// new, new[], and new for an over-aligned type.
void* __real__Znwm(std::size_t size);
void* __real__Znam(std::size_t size);
void* __real__ZnwmSt11align_val_t(std::size_t size, std::align_val_t alignment);

[[gnu::used]] void* __wrap__Znwm(std::size_t size) { return new_or_reserve(__real__Znwm, size); }
[[gnu::used]] void* __wrap__Znam(std::size_t size) { return new_or_reserve(__real__Znam, size); }
[[gnu::used]] void* __wrap__ZnwmSt11align_val_t(std::size_t size, std::align_val_t alignment) {
  return new_or_reserve(__real__ZnwmSt11align_val_t, size, alignment);
}

// The three matching forms of delete, each without and with a size.
void __real__ZdlPv(void* block) noexcept;
void __real__ZdlPvm(void* block, std::size_t size) noexcept;
void __real__ZdaPv(void* block) noexcept;
void __real__ZdaPvm(void* block, std::size_t size) noexcept;
void __real__ZdlPvSt11align_val_t(void* block, std::align_val_t alignment) noexcept;
void __real__ZdlPvmSt11align_val_t(void* block, std::size_t size,
                                   std::align_val_t alignment) noexcept;

[[gnu::used]] void __wrap__ZdlPv(void* block) noexcept {
  if (!return_to_reserve(block)) __real__ZdlPv(block);
}
[[gnu::used]] void __wrap__ZdlPvm(void* block, std::size_t size) noexcept {
  if (!return_to_reserve(block)) __real__ZdlPvm(block, size);
}
[[gnu::used]] void __wrap__ZdaPv(void* block) noexcept {
  if (!return_to_reserve(block)) __real__ZdaPv(block);
}
[[gnu::used]] void __wrap__ZdaPvm(void* block, std::size_t size) noexcept {
  if (!return_to_reserve(block)) __real__ZdaPvm(block, size);
}
[[gnu::used]] void __wrap__ZdlPvSt11align_val_t(void* block, std::align_val_t alignment) noexcept {
  if (!return_to_reserve(block)) __real__ZdlPvSt11align_val_t(block, alignment);
}
[[gnu::used]] void __wrap__ZdlPvmSt11align_val_t(void* block, std::size_t size,
                                                 std::align_val_t alignment) noexcept {
  if (!return_to_reserve(block)) __real__ZdlPvmSt11align_val_t(block, size, alignment);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
