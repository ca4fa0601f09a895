#include "datatype/typemap.hpp"

#include <utility>

namespace oriel::datatype {
namespace {

constexpr std::uint64_t most_bytes = std::uint64_t{1} << 63;

/// Both return whether the result is at most `most_bytes`.
bool add_to(std::uint64_t& total, std::uint64_t more) {
  return !__builtin_add_overflow(total, more, &total) && total <= most_bytes;
}
bool multiply(std::uint64_t& total, std::uint64_t factor) {
  return !__builtin_mul_overflow(total, factor, &total) && total <= most_bytes;
}

struct Measures {
  std::uint64_t size = 0;
  std::uint64_t extent = 0;
};

/// If this succeeds, no sum or product of the typemap's parts can overflow.
std::optional<Measures> measure(std::span<const Run> runs, std::span<const Repeat> repeats) {
  Measures measures;
  for (const Run& run : runs) {
    std::uint64_t end = run.offset;
    if (!add_to(end, run.size) || !add_to(measures.size, run.size)) return std::nullopt;
    measures.extent = std::max(measures.extent, end);
  }
  for (const Repeat& repeat : repeats) {
    std::uint64_t last_copy = repeat.count - 1;
    if (!multiply(measures.size, repeat.count) || !multiply(last_copy, repeat.stride) ||
        !add_to(measures.extent, last_copy)) {
      return std::nullopt;
    }
  }
  return measures;
}

void join_adjacent(std::vector<Run>& runs) {
  std::size_t kept = 0;
  for (const Run& run : runs) {
    if (kept != 0 && runs[kept - 1].offset + runs[kept - 1].size == run.offset) {
      runs[kept - 1].size += run.size;
    } else {
      runs[kept++] = run;
    }
  }
  runs.resize(kept);
}

/// Merges a repeat into a single run, or into the next inner repeat, where it continues that
/// without a gap.
void fold_adjoining(std::span<Run> runs, std::vector<Repeat>& repeats) {
  std::size_t kept = 0;
  for (const Repeat& repeat : repeats) {
    if (repeat.count == 1) continue;
    if (kept == 0 && runs.size() == 1 && repeat.stride == runs[0].size) {
      runs[0].size *= repeat.count;
    } else if (kept != 0 && repeat.stride == repeats[kept - 1].count * repeats[kept - 1].stride) {
      repeats[kept - 1].count *= repeat.count;
    } else {
      repeats[kept++] = repeat;
    }
  }
  repeats.resize(kept);
}

/// Turns a description's entries into runs or repeats.
template <class Part>
std::vector<Part> decode(auto entries) {
  std::vector<Part> parts;
  parts.reserve(entries.size());
  for (const auto& entry : entries) parts.push_back({entry.first, entry.second});
  return parts;
}

}  // namespace

std::optional<Typemap> Typemap::make(std::vector<Run> runs, std::vector<Repeat> repeats) {
  std::erase_if(runs, [](const Run& run) { return run.size == 0; });
  if (runs.empty() || std::ranges::count(repeats, 0U, &Repeat::count) != 0) {
    runs.clear();
    repeats.clear();
  }
  const std::optional<Measures> measures = measure(runs, repeats);
  if (!measures) return std::nullopt;
  join_adjacent(runs);
  fold_adjoining(runs, repeats);
  if (runs.size() > most_runs || repeats.size() > most_repeats) return std::nullopt;

  Typemap typemap;
  typemap.size_ = measures->size;
  typemap.extent_ = measures->extent;
  typemap.entries_.reserve(1 + runs.size() + repeats.size());
  typemap.ends_.reserve(runs.size());
  typemap.entries_.push_back({runs.size(), repeats.size()});
  std::uint64_t covered = 0;
  for (const Run& run : runs) {
    typemap.entries_.push_back({run.offset, run.size});
    typemap.ends_.push_back(covered += run.size);
    typemap.boundaries_ |= run.offset | run.size;
  }
  for (const Repeat& repeat : repeats) {
    typemap.entries_.push_back({repeat.count, repeat.stride});
    typemap.boundaries_ |= repeat.stride;
  }
  return typemap;
}

std::optional<Typemap> Typemap::parse(Bytes description) {
  const Entry* const counts = take<Entry>(description);
  if (counts == nullptr) return std::nullopt;
  const std::uint64_t runs = counts->first;
  const std::uint64_t repeats = counts->second;
  if (runs > most_runs || repeats > most_repeats) return std::nullopt;
  if (description.size() != (runs + repeats) * sizeof(Entry)) return std::nullopt;
  const std::span<const Entry> entries(counts + 1, runs + repeats);
  return make(decode<Run>(entries.first(runs)), decode<Repeat>(entries.last(repeats)));
}

std::optional<Typemap> Typemap::repeated(Repeat outermost) const {
  const auto entries = std::span(entries_).subspan(1);
  std::vector<Repeat> repeats = decode<Repeat>(entries.subspan(ends_.size()));
  repeats.push_back(outermost);
  return make(decode<Run>(entries.first(ends_.size())), std::move(repeats));
}

}  // namespace oriel::datatype
