#include "cli/stat/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace oriel::cli {
namespace {

constexpr std::string_view counter_suffix = "_total";

class Table {
 public:
  void add(const StatRow& row) {
    for (const auto& [name, text] : row.labels) {
      if (!text.empty()) set(labels_, name, text);
    }
    for (const auto& [name, figure] : row.figures) {
      const std::size_t suffix = name.ends_with(counter_suffix) ? counter_suffix.size() : 0;
      set(figures_, name.substr(0, name.size() - suffix),
          figure != 0 ? std::to_string(figure) : "");
    }
    ++rows_;
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> lines(rows_ + 1);
    for (const Column& column : labels_) print(column, "  {:<{}}", "-", lines);
    for (const Column& column : figures_) print(column, "  {:>{}}", "0", lines);
    return fmt::format("{}\n", fmt::join(lines, "\n"));
  }

 private:
  struct Column {
    std::string name;
    std::map<std::size_t, std::string> cells{};  // by row
  };

  void set(std::vector<Column>& columns, const std::string& name, const std::string& text) const {
    auto column = std::ranges::find(columns, name, &Column::name);
    if (column == columns.end()) column = columns.insert(column, {name});
    if (!text.empty()) column->cells[rows_] = text;
  }

  void print(const Column& column, const char* format, const char* blank,
             std::vector<std::string>& lines) const {
    if (column.cells.empty()) return;
    std::size_t width = column.name.size();
    for (const auto& [row, text] : column.cells) width = std::max(width, text.size());
    lines[0] += fmt::format(fmt::runtime(format), column.name, width);
    for (std::size_t row = 0; row < rows_; ++row) {
      const auto cell = column.cells.find(row);
      lines[row + 1] += fmt::format(fmt::runtime(format),
                                    cell != column.cells.end() ? cell->second : blank, width);
    }
  }

  std::vector<Column> labels_;
  std::vector<Column> figures_;
  std::size_t rows_ = 0;
};

std::string prometheus_labels(const StatRow& row) {
  std::vector<std::string> pairs;
  for (const auto& [name, text] : row.labels) {
    if (!text.empty()) pairs.push_back(fmt::format("{}={:?}", name, text));
  }
  return fmt::to_string(fmt::join(pairs, ","));
}

}  // namespace

std::string as_tables(const StatRows& rows) {
  std::map<std::string, Table> tables;
  for (const StatRow& row : rows) tables[row.kind].add(row);
  std::string text;
  for (const auto& [kind, table] : tables) {
    text += fmt::format("{}{}s\n{}", text.empty() ? "" : "\n", kind, table.text());
  }
  return text;
}

std::string as_json(const StatRows& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const StatRow& row : rows) {
    auto& entry = list.emplace_back();
    entry["kind"] = row.kind;
    for (const auto& [name, text] : row.labels) entry["labels"][name] = text;
    for (const auto& [name, figure] : row.figures) entry["figures"][name] = figure;
  }
  return list.dump() + "\n";
}

// Prometheus requires that all samples of a metric be adjacent.
std::string as_prometheus(const StatRows& rows) {
  std::map<std::string, std::string> metrics;
  for (const StatRow& row : rows) {
    const std::string labels = prometheus_labels(row);
    for (const auto& [name, figure] : row.figures) {
      const std::string metric = fmt::format("oriel_{}_{}", row.kind, name);
      metrics[metric] += fmt::format("{}{{{}}} {}\n", metric, labels, figure);
    }
  }
  std::string text;
  for (const auto& [metric, samples] : metrics) {
    text += fmt::format("# TYPE {} {}\n{}", metric,
                        metric.ends_with(counter_suffix) ? "counter" : "gauge", samples);
  }
  return text;
}

}  // namespace oriel::cli
