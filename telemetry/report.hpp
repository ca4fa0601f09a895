// A snapshot of a running engine's counters, for `oriel stat` and other telemetry readers.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace oriel::telemetry {

using Labels = std::vector<std::pair<const char*, std::string>>;

/// The counters of one port, peer, window or client. A monotonic counter's name ends in `_total`.
struct ReportRow {
  const char* kind;
  Labels labels;
  std::vector<std::pair<const char*, std::uint64_t>> figures;
};

/// Collects rows, and prefixes each one's labels with `owner`.
struct Report {
  void add(ReportRow row) const {
    row.labels.insert(row.labels.begin(), owner.begin(), owner.end());
    rows.push_back(std::move(row));
  }

  std::vector<ReportRow>& rows;
  Labels owner{};
};

}  // namespace oriel::telemetry
