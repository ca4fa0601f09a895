// Zeroes the bytes of an object that belong to none of its members.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

namespace oriel::detail {

#if __has_builtin(__builtin_clear_padding)

template <class T>
void clear_padding(T& object) noexcept {
  __builtin_clear_padding(&object);
}

#else

/// 0xff for each byte of a member, and 0 for padding. In a constant expression, a cast to bytes
/// leaves the padding with no value, which is how it is told apart.
template <class T>
constexpr auto member_mask() {
  using Bytes = std::array<unsigned char, sizeof(T)>;
  const Bytes bytes = __builtin_bit_cast(Bytes, __builtin_bit_cast(T, Bytes{}));
  Bytes mask{};
  for (std::size_t i = 0; i < sizeof(T); ++i) mask[i] = __builtin_constant_p(bytes[i]) ? 0xff : 0;
  // This is no constant expression if a member needs any byte that has no value.
  static_cast<void>(__builtin_bit_cast(T, bytes));
  return mask;
}

/// Such a cast needs a literal type with no union, bit-field or pointer in it.
template <class T>
concept HasMemberMask = requires {
  typename std::integral_constant<unsigned char, member_mask<T>()[0]>;
};

template <class T>
void clear_padding(T& object) noexcept {
  if constexpr (!std::has_unique_object_representations_v<T>) {
    if constexpr (HasMemberMask<T>) {
      static constexpr auto mask = member_mask<T>();
      auto* bytes = reinterpret_cast<unsigned char*>(&object);
      for (std::size_t i = 0; i < sizeof(T); ++i) bytes[i] &= mask[i];
    }
  }
}

#endif

}  // namespace oriel::detail
