// Key material, and the one way in which other values are derived from it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/basics.hpp"

namespace oriel::transport {

/// It wipes itself when it is destroyed.
struct Secret {
  Secret() noexcept = default;
  Secret(const Secret&) noexcept = default;
  Secret& operator=(const Secret&) noexcept = default;
  ~Secret();

  /// Fills `output`, of 16 to 64 bytes, with the keyed BLAKE2b of `input`. `label`, of up to 16
  /// characters, is BLAKE2b's personalisation: values with different labels are unrelated.
  void derive(std::string_view label, Bytes input, std::span<std::uint8_t> output) const noexcept;

  std::array<std::uint8_t, 32> bytes{};
};

}  // namespace oriel::transport
