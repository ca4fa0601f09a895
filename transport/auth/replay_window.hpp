// Which packet numbers have been received.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace oriel::transport {

using PacketNumber = std::uint64_t;

/// A ring of bits behind the largest number so far, as in RFC 6479 and WireGuard.
class ReplayWindow {
  static constexpr std::size_t word_bits = 64;
  static constexpr std::size_t word_count = 128;

 public:
  /// A packet may be overtaken by nearly this many others.
  static constexpr PacketNumber width = (word_count - 1) * word_bits;

  /// Counts every number below `next` as received, and no other.
  void reset(PacketNumber next) noexcept {
    next_ = next;
    words_.fill(~std::uint64_t{0});
    if (next % word_bits != 0) word(next / word_bits) = bit(next) - 1;
  }

  /// Records the number of an authentic packet. False if it is a replay, or too old to tell.
  [[nodiscard]] bool insert(PacketNumber number) noexcept {
    if (number >= next_) [[likely]] {
      const PacketNumber first = (next_ + word_bits - 1) / word_bits;
      const PacketNumber end = std::min(number / word_bits + 1, first + word_count);
      for (PacketNumber index = first; index < end; ++index) word(index) = 0;
      next_ = number + 1;
    } else if (next_ - number > width || (word(number / word_bits) & bit(number)) != 0) {
      return false;
    }
    word(number / word_bits) |= bit(number);
    return true;
  }

 private:
  static std::uint64_t bit(PacketNumber number) noexcept {
    return std::uint64_t{1} << (number % word_bits);
  }
  std::uint64_t& word(PacketNumber index) noexcept { return words_[index % word_count]; }

  PacketNumber next_ = 0;  // one past the largest
  std::array<std::uint64_t, word_count> words_{};
};

}  // namespace oriel::transport
