#include "datatype/typemap.hpp"

#include <utility>

namespace oriel::datatype {
namespace {

constexpr std::uint64_t most_bytes = std::uint64_t{1} << 63;

/// Both say whether the result is within `most_bytes`.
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

/// Once this has passed, no sum or product of a typemap's parts overflows.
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

/// A repeat that only carries on a lone run, or the repeat within it, becomes part of that.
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
  return make(runs_in(entries.first(runs)), repeats_in(entries.last(repeats)));
}

std::optional<Typemap> Typemap::repeated(Repeat outermost) const {
  const auto entries = std::span(entries_).subspan(1);
  std::vector<Repeat> repeats = repeats_in(entries.subspan(ends_.size()));
  repeats.push_back(outermost);
  return make(runs_in(entries.first(ends_.size())), std::move(repeats));
}

std::vector<Run> Typemap::runs_in(std::span<const Entry> entries) {
  std::vector<Run> runs;
  runs.reserve(entries.size());
  for (const Entry& entry : entries) runs.push_back({entry.first, entry.second});
  return runs;
}

std::vector<Repeat> Typemap::repeats_in(std::span<const Entry> entries) {
  std::vector<Repeat> repeats;
  repeats.reserve(entries.size());
  for (const Entry& entry : entries) repeats.push_back({entry.first, entry.second});
  return repeats;
}

}  // namespace oriel::datatype
