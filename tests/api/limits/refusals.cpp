#include "refusals.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <new>

namespace oriel::test {
namespace {

constinit Refuser own_heap_refuser;

void* try_to_allocate(std::size_t size, std::align_val_t alignment = {}) noexcept {
  if (heap_refuser->refuses(size)) return nullptr;
  if (alignment == std::align_val_t()) return std::malloc(size);
  void* block = nullptr;
  return ::posix_memalign(&block, static_cast<std::size_t>(alignment), size) == 0 ? block : nullptr;
}

void* allocate(std::size_t size, std::align_val_t alignment = {}) {
  if (void* block = try_to_allocate(size, alignment)) return block;
  throw std::bad_alloc();
}

}  // namespace

constinit Refuser* heap_refuser = &own_heap_refuser;
constinit Refuser thread_refuser;

void PrintTo(Lasting lasting, std::ostream* out) {
  *out << (lasting == Lasting::once ? "once" : "for_good");
}

void Refuser::arm(long granted, Lasting lasting, std::size_t least_size) noexcept {
  granted_ = granted;
  lasting_ = lasting;
  least_size_ = least_size;
  has_refused_ = false;
  is_armed_ = true;
}

bool Refuser::disarm() noexcept {
  is_armed_ = false;
  return has_refused_;
}

bool Refuser::refuses(std::size_t size) noexcept {
  if (!is_armed_ || size < least_size_) return false;
  const long left = granted_--;
  if (left > 0 || (left < 0 && lasting_ == Lasting::once)) return false;
  has_refused_ = true;
  return true;
}

}  // namespace oriel::test

using oriel::test::allocate;
using oriel::test::try_to_allocate;

// A sanitizer's runtime has every form, so none may be left to it.
void* operator new(std::size_t size) { return allocate(size); }
void* operator new[](std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t to) { return allocate(size, to); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return try_to_allocate(size);
}
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return try_to_allocate(size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t /*to*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*to*/) noexcept {
  std::free(block);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  static auto* const real =
      reinterpret_cast<decltype(&pthread_create)>(::dlsym(RTLD_NEXT, "pthread_create"));
  return oriel::test::thread_refuser.refuses() ? EAGAIN : real(thread, attributes, start, argument);
}
