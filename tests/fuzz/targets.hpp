// Each target feeds one input to real code, and returns whether every fragment came back.
#pragma once

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "base/basics.hpp"

namespace oriel::fuzz {

/// From Ethernet up to the transport's frames, before and behind their tag, and its handshake.
bool frames(Bytes input);
/// From a peer that has the key, at such an engine.
bool records(Bytes input);
/// A client's commands, at its session in a dataplane.
bool commands(Bytes input);

inline const std::map<std::string_view, bool (*)(Bytes)> targets{
    {"frames", frames}, {"records", records}, {"commands", commands}};

/// An input is a row of these, each a length, a mode and that many bytes. The longest length stands
/// for as much as a frame holds. The bytes have a block of their own, so that a sanitizer sees
/// their end.
struct Piece {
  std::uint8_t mode;
  std::vector<std::byte> bytes;
};

inline std::vector<Piece> pieces_of(Bytes input) {
  std::vector<Piece> pieces;
  while (input.size() >= 2) {
    const auto length = std::to_integer<std::size_t>(input[0]);
    const Bytes bytes = input.subspan(2, std::min(length == 255 ? 1400 : length, input.size() - 2));
    pieces.push_back({std::to_integer<std::uint8_t>(input[1]), {bytes.begin(), bytes.end()}});
    input = input.subspan(2 + bytes.size());
  }
  return pieces;
}

}  // namespace oriel::fuzz
