// The vocabulary that all layers share: bytes, time and success.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstring>
#include <oriel/error.hpp>
#include <span>

namespace oriel {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Errc success{};

/// `memcpy` that accepts a null empty range, and moves a single word without a call.
inline void copy_bytes(std::byte* to, Bytes from) noexcept {
  if (from.size() == sizeof(std::uint64_t)) {
    std::memcpy(to, from.data(), sizeof(std::uint64_t));
  } else if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

/// Takes a wire struct off the front of `bytes`, or gives null if they are too few.
template <class Layout>
const Layout* take(Bytes& bytes) noexcept {
  static_assert(alignof(Layout) == 1);
  if (bytes.size() < sizeof(Layout)) return nullptr;
  const auto* layout = reinterpret_cast<const Layout*>(bytes.data());
  bytes = bytes.subspan(sizeof(Layout));
  return layout;
}

/// Whether `size` bytes at `offset` lie within `total`, whatever the three are.
constexpr bool lies_within(std::uint64_t offset, std::uint64_t size, std::uint64_t total) noexcept {
  return offset <= total && size <= total - offset;
}

}  // namespace oriel
