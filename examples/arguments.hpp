// Numbers from the command line.
#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string_view>
#include <system_error>

/// The number that `text` spells, if it is a whole one from `least` to `most`.
inline std::optional<std::size_t> number_in(std::string_view text, std::size_t least,
                                            std::size_t most) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least || number > most) return {};
  return number;
}
