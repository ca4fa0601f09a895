// Exchanges data through `Options::gather`, the program's stand-in for a launcher.
#pragma once

#include <fmt/format.h>

#include <oriel/node.hpp>
#include <string>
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

/// Lines are cut at 1,023 bytes, which only an error's text can exceed.
inline std::vector<std::string> gather_lines(const Gather& gather, int size,
                                             std::string_view line) {
  std::array<char, 1024> mine{};
  line.copy(mine.data(), mine.size() - 1);
  std::vector<std::string> lines;
  for (auto& other : gather_records(gather, size, mine)) {
    other.back() = '\0';
    lines.emplace_back(other.data());
  }
  return lines;
}

}  // namespace oriel::dataplane
