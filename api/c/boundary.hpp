// The boundary between C and C++: exceptions become codes, and arguments are checked and
// translated.
#pragma once

#include <oriel/oriel.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <new>
#include <oriel/oriel.hpp>
#include <span>
#include <type_traits>

#include "datatype/reduction.hpp"

struct oriel_layout {
  oriel::Layout layout;
};

namespace oriel::c {

/// Saves the message of the exception being handled for `oriel_last_error`, and returns its code.
/// A failed request also fills in `status` and `index`, where it has them and they are not null.
int record_exception(oriel_status* status, std::size_t* index) noexcept;

/// Runs the body of a C function, and turns exceptions into codes. A body that returns false gives
/// `ORIEL_WOULD_BLOCK`.
template <class Body>
[[gnu::always_inline]] inline int guarded(Body body, oriel_status* status = nullptr,
                                          std::size_t* index = nullptr) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return ORIEL_OK;
    } else {
      return body() ? ORIEL_OK : ORIEL_WOULD_BLOCK;
    }
  } catch (...) {
    return record_exception(status, index);
  }
}

// These throw `invalid_argument`.
[[noreturn]] void refuse_null(const char* name);
[[noreturn]] void refuse_constant(const char* name, int value);
[[noreturn]] void refuse_fraction(std::size_t size, detail::Element element);

inline void check_whole_elements(std::size_t size, detail::Element element) {
  static_assert(std::ranges::all_of(
      datatype::element_traits, [](unsigned bytes) { return std::has_single_bit(bytes); },
      &datatype::ElementTraits::size));
  if ((size & (datatype::size_of(element) - 1)) != 0) refuse_fraction(size, element);
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

template <class T>
std::span<T> array_of(T* first, std::size_t count, const char* name) {
  if (first == nullptr && count != 0) refuse_null(name);
  return {first, count};
}
inline std::span<const std::byte> bytes_of(const void* base, std::size_t size) {
  return array_of(static_cast<const std::byte*>(base), size, "a buffer");
}
inline std::span<std::byte> bytes_of(void* base, std::size_t size) {
  return array_of(static_cast<std::byte*>(base), size, "a buffer");
}

template <class Enum>
Enum constant_of(int value, Enum last, const char* name) {
  if (value < 0 || value > static_cast<int>(last)) refuse_constant(name, value);
  return static_cast<Enum>(value);
}
inline detail::Element element_of(int type) {
  return constant_of(type, detail::Element::located_f64_f64, "element type");
}
inline Reduction reduction_of(int reduction) {
  return constant_of(reduction, Reduction::max_loc, "reduction");
}

/// Out of line, so that calls with no timeout save no registers for reading the clock.
[[gnu::noinline]] inline Deadline finite_deadline(std::int64_t timeout) noexcept {
  return std::chrono::nanoseconds(timeout);
}
inline Deadline after(std::int64_t timeout) noexcept {
  return timeout == ORIEL_FOREVER ? Deadline() : finite_deadline(timeout);
}

inline void report(const Status& found, oriel_status* status) noexcept {
  if (status != nullptr) *status = {found.source, found.tag, found.bytes, found.client};
}

// A request lives in the caller's own memory, so that starting one allocates nothing. It is two
// pointers that nothing points back to, and so survives being zeroed or copied by C.
static_assert(sizeof(Request) == sizeof(oriel_request));
static_assert(alignof(Request) == alignof(oriel_request));

/// Constructs an empty request in the caller's memory, which may be uninitialized.
inline Request& new_request(oriel_request* place) {
  return *new (&required(place, "the request")) Request;
}
inline Request* request_in(oriel_request* place) noexcept {
  return reinterpret_cast<Request*>(place);
}

/// Sets `*result` to the handle that `make` returns, or to null if that throws.
template <class Handle, class Make>
int make_handle(Handle** result, Make make) noexcept {
  return guarded([&] {
    Handle*& place = required(result, "the place for the new handle");
    place = nullptr;
    place = make();
  });
}

}  // namespace oriel::c
