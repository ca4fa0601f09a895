// Counts the words of text files on any number of ranks, and prints the commonest:
//
//   oriel run -n 4 --wire memif -- word_count --top 5 /usr/share/common-licenses/*
//
// Each rank counts its share of every file, then adds its counts to a table that spans all ranks.

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <optional>
#include <oriel/oriel.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <vector>

#include "text.hpp"
#include "word_table.hpp"

namespace {

constexpr std::string_view usage =
    "usage: word_count [--top N] FILE...\n"
    "Prints the N commonest words of UTF-8 text files (default 10; 0 for all).\n"
    "A word is a run of letters and digits, and is counted in lower case.\n";

struct Arguments {
  std::size_t top = 10;
  std::vector<std::string_view> files;
};

std::optional<Arguments> parse(std::span<char*> words) {
  Arguments arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!std::string_view(*word).starts_with("--")) {
      arguments.files.emplace_back(*word);
      continue;
    }
    if (std::string_view(*word) != "--top" || ++word == words.end()) return std::nullopt;
    const std::string_view number = *word;
    const auto [end, error] = std::from_chars(number.begin(), number.end(), arguments.top);
    if (error != std::errc() || end != number.end()) return std::nullopt;
  }
  if (arguments.files.empty()) return std::nullopt;
  return arguments;
}

/// Counts this rank's share of the files. If any rank cannot read one, all return nothing.
std::optional<WordTable::Counts> count_share(oriel::Group& world,
                                             std::span<const std::string_view> files) {
  WordTable::Counts counts;
  std::vector<int> errors(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    try {
      const std::string text = read_share(files[i], world.rank(), world.size());
      if (!for_each_word(text, [&](const std::string& word) { ++counts[word]; })) {
        errors[i] = EILSEQ;
      }
    } catch (const std::system_error& error) {
      errors[i] = error.code().value();
    }
  }

  world.allreduce(errors, oriel::Reduction::max);
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (errors[i] == 0) continue;
    const bool readable = errors[i] == EILSEQ;
    if (world.rank() == 0) {
      std::cerr << "word_count: " << files[i] << ": "
                << (readable ? "warning: bytes that are not UTF-8 were read as spaces"
                             : std::generic_category().message(errors[i]))
                << '\n';
    }
    if (!readable) return std::nullopt;
  }
  return counts;
}

void print(std::vector<WordTable::Entry> entries, std::size_t top) {
  std::uint64_t total = 0;
  for (const auto& entry : entries) total += entry.count;
  std::cout << total << " words, " << entries.size() << " distinct\n";

  std::ranges::sort(entries, [](const auto& left, const auto& right) {
    return std::tie(right.count, left.word) < std::tie(left.count, right.word);
  });
  if (top != 0 && top < entries.size()) entries.resize(top);
  for (const auto& [word, count] : entries)
    std::cout << std::setw(7) << count << ' ' << word << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) {
    throw std::runtime_error("the C.UTF-8 locale is not installed");
  }
  oriel::Node node;
  oriel::Group& world = node.world();

  const auto arguments = parse({argv + 1, argv + argc});
  if (!arguments) {
    if (world.rank() == 0) std::cerr << usage;
    return EXIT_FAILURE;
  }
  const auto counts = count_share(world, arguments->files);
  if (!counts) return EXIT_FAILURE;

  WordTable table(world, *counts);
  if (world.rank() == 0) print(table.entries(), arguments->top);
} catch (const std::exception& error) {
  std::cerr << "word_count: " << error.what() << '\n';
  return EXIT_FAILURE;
}
