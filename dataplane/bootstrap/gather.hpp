// Exchanges data through `Options::gather`, the program's stand-in for a launcher.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <oriel/node.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/basics.hpp"
#include "base/heap.hpp"

namespace oriel::dataplane {

/// Each rank's `mine`, in rank order.
template <class Record>
std::vector<Record> gather_records(const Gather& gather, int size, const Record& mine) {
  std::vector<Record> all(size);
  const base::ReserveScope scope(base::UseReserve::in_engine);  // it may call another node
  gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
  return all;
}

/// Each rank's `line`, in rank order. It goes in pieces of 1,023 bytes, and most lines need one.
inline std::vector<std::string> gather_lines(const Gather& gather, int size,
                                             std::string_view line) {
  constexpr std::size_t piece_size = 1023;
  std::vector<std::string> lines(size);
  for (bool has_more = true; std::exchange(has_more, false);) {
    std::array<char, piece_size + 1> mine{};
    line.remove_prefix(line.copy(mine.data(), piece_size));
    mine.back() = line.empty() ? '\0' : '+';
    const auto pieces = gather_records(gather, size, mine);
    for (Rank rank = 0; rank < size; ++rank) {
      lines[rank].append(pieces[rank].data(), ::strnlen(pieces[rank].data(), piece_size));
      has_more |= pieces[rank].back() == '+';
    }
  }
  return lines;
}

}  // namespace oriel::dataplane
