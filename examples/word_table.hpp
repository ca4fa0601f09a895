// A hash table of word counts, spread over all ranks and made of one-sided operations.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <oriel/oriel.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

/// Each rank shows its own words in a window, one to a line. A slot of the table holds a count and
/// a key, which says whose line spells the slot's word. So one compare-and-swap claims a slot for a
/// word of any length, and no rank ever sees half an entry. Collisions go on to the next slot.
class WordTable {
 public:
  using Counts = std::unordered_map<std::string, std::uint64_t>;

  struct Entry {
    std::string word;
    std::uint64_t count;
  };

  /// Collective: adds up all ranks' counts. The table stays under half full, even if no two ranks
  /// have a word in common.
  WordTable(oriel::Group& world, const Counts& mine)
      : ranks_(world.size()),
        slots_per_rank_(2 * world.allreduce(mine.size(), oriel::Reduction::sum) / ranks_ + 1),
        keys_(Numbers::allocate(world, slots_per_rank_)),
        counts_(Numbers::allocate(world, slots_per_rank_)),
        my_lines_(one_to_a_line(mine)),
        lines_(oriel::Window<char>::create(world, my_lines_)) {
    std::vector<Insertion> insertions;
    std::size_t offset = 0;
    for (const auto& [word, count] : mine) {
      const auto line = std::string_view(my_lines_).substr(offset, word.size() + 1);
      insertions.push_back(
          {line, key_of({world.rank(), offset}), count, mine.hash_function()(word)});
      offset += line.size();
    }
    while (!insertions.empty()) insertions = try_slots(insertions);
    world.barrier();
  }

  /// Reads the whole table. The other ranks need not take part.
  std::vector<Entry> entries() {
    const auto keys = read_all(keys_);
    const auto counts = read_all(counts_);
    const auto lines = read_all(lines_);
    std::vector<Entry> entries;
    for (oriel::Rank rank = 0; rank < ranks_; ++rank) {
      for (std::size_t index = 0; index < slots_per_rank_; ++index) {
        if (keys[rank][index] == vacant) continue;
        const auto [owner, offset] = line_of(keys[rank][index]);
        const auto word = lines[owner].begin() + offset;
        entries.push_back({{word, std::find(word, lines[owner].end(), '\n')}, counts[rank][index]});
      }
    }
    return entries;
  }

 private:
  using Numbers = oriel::Window<std::uint64_t>;

  static constexpr std::uint64_t vacant = 0;  // as a new window is filled

  /// An element of a window.
  struct Place {
    oriel::Rank rank;
    std::size_t index;
  };

  /// A word in search of its slot.
  struct Insertion {
    std::string_view line;
    std::uint64_t key;
    std::uint64_t count;
    std::size_t slot;
    std::uint64_t found_key = vacant;
    std::string found_line{};
  };

  /// Tries one slot for every word, and returns those that found another word there. The operations
  /// of each stage travel together, so no word waits for a round trip of its own.
  std::vector<Insertion> try_slots(std::vector<Insertion>& words) {
    auto keys = keys_.lock_all();
    for (Insertion& word : words) {
      const auto [rank, index] = place_of(word.slot);
      keys[rank].compare_swap_async(index, vacant, word.key, word.found_key);
    }
    keys.unlock();

    auto lines = lines_.lock_all();
    for (Insertion& word : words) {
      if (word.found_key == vacant) continue;
      const auto [rank, offset] = line_of(word.found_key);
      word.found_line.resize(std::min(word.line.size(), lines_.size(rank) - offset));
      lines[rank].get_async(offset, word.found_line);
    }
    lines.unlock();

    std::vector<Insertion> collided;
    auto counts = counts_.lock_all();
    for (const Insertion& word : words) {
      if (word.found_key == vacant || word.found_line == word.line) {
        const auto [rank, index] = place_of(word.slot);
        counts[rank].accumulate(index, word.count, oriel::Reduction::sum);
      } else {
        collided.push_back({word.line, word.key, word.count, word.slot + 1});
      }
    }
    counts.unlock();
    return collided;
  }

  /// A copy of each rank's part of a window.
  template <class T>
  std::vector<std::vector<T>> read_all(oriel::Window<T>& window) const {
    std::vector<std::vector<T>> parts(ranks_);
    auto all = window.lock_all();
    for (oriel::Rank rank = 0; rank < ranks_; ++rank) {
      parts[rank].resize(window.size(rank));
      all[rank].get_async(0, parts[rank]);
    }
    all.unlock();
    return parts;
  }

  static std::string one_to_a_line(const Counts& counts) {
    std::string lines;
    for (const auto& [word, count] : counts) lines += word + '\n';
    return lines;
  }

  /// Numbers are dealt to the ranks in turn, like cards.
  Place deal(std::uint64_t number) const {
    return {static_cast<oriel::Rank>(number % ranks_), number / ranks_};
  }
  Place place_of(std::size_t slot) const { return deal(slot % (slots_per_rank_ * ranks_)); }
  Place line_of(std::uint64_t key) const { return deal(key - 1); }
  std::uint64_t key_of(Place line) const { return 1 + line.index * ranks_ + line.rank; }

  int ranks_;
  std::size_t slots_per_rank_;
  Numbers keys_;
  Numbers counts_;
  std::string my_lines_;
  oriel::Window<char> lines_;
};
