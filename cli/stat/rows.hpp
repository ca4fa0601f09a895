// The counters that `oriel stat` has read, and the forms in which it prints them.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace oriel::cli {

struct StatRow {
  std::string kind;
  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<std::pair<std::string, std::uint64_t>> figures;
};
using StatRows = std::vector<StatRow>;

/// One table for each kind of row, without the figures that are zero in all of them.
std::string as_tables(const StatRows& rows);
/// One line of JSON.
std::string as_json(const StatRows& rows);
std::string as_prometheus(const StatRows& rows);

}  // namespace oriel::cli
