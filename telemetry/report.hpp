// Figures about a running engine, for whoever looks from outside.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace oriel::telemetry {

using Labels = std::vector<std::pair<const char*, std::string>>;

/// One port, peer, window or client. A figure that only grows has a name that ends in `_total`.
struct ReportRow {
  const char* kind;
  Labels labels;
  std::vector<std::pair<const char*, std::uint64_t>> figures;
};

/// Collects rows, and puts the labels of their owner before their own.
struct Report {
  void add(ReportRow row) const {
    row.labels.insert(row.labels.begin(), owner.begin(), owner.end());
    rows.push_back(std::move(row));
  }

  std::vector<ReportRow>& rows;
  Labels owner{};
};

}  // namespace oriel::telemetry
