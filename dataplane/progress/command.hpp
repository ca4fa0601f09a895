// A command and its reply, each packed into a cache line for the trip between two cores.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <new>
#include <type_traits>

#include "base/basics.hpp"

namespace oriel::dataplane {

inline constexpr std::size_t cache_line = 64;

/// Holds a small, trivially copyable value of a type that its users agree on.
class InlineStorage {
  static constexpr std::size_t capacity = 48;

 public:
  template <class T>
  static constexpr bool fits = std::is_trivially_copyable_v<T> && sizeof(T) <= capacity &&
                               alignof(T) <= alignof(void*);

  template <class T>
  void put(T value) noexcept {
    static_assert(fits<T>);
    new (bytes_.data()) T(std::move(value));
  }
  template <class T>
  T& as() noexcept {
    return *std::launder(reinterpret_cast<T*>(bytes_.data()));
  }

 private:
  alignas(void*) std::array<std::byte, capacity> bytes_{};
};

struct alignas(cache_line) Command {
  /// Returns `would_block` to be called again, which it must not do once it `is_late`.
  using Step = Errc (*)(InlineStorage& closure, InlineStorage& result, bool is_late);

  Step step = nullptr;
  Time deadline;
  InlineStorage closure;
};

struct alignas(cache_line) Reply {
  Errc outcome = success;
  std::exception_ptr failure;
  InlineStorage result;
};

static_assert(sizeof(Command) == cache_line && sizeof(Reply) == cache_line);

}  // namespace oriel::dataplane
