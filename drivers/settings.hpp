// Parses the `key=value,key=value` lists of ORIEL_WIRE, ORIEL_FAULTS and ORIEL_PROGRESS.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <initializer_list>
#include <map>
#include <oriel/error.hpp>
#include <string>
#include <string_view>

namespace oriel::drivers {

/// Parses a number. Throws `bad_option`, naming `what`, unless it is in range.
template <class Number>
Number parse_number(std::string_view what, std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() ||
      !(number >= least && number <= most)) {
    throw Error(Errc::bad_option,
                fmt::format("{} is '{}'; give a number from {} to {}", what, text, least, most));
  }
  return number;
}

class Settings {
 public:
  /// `what` names the list in errors. Throws `bad_option` for a key that is not among `keys`.
  Settings(std::string what, std::string_view text, std::initializer_list<std::string_view> keys);

  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }

  [[nodiscard]] std::string_view text(std::string_view key, std::string_view otherwise) const {
    const auto found = values_.find(key);
    return found == values_.end() ? otherwise : found->second;
  }

  template <class Number>
  [[nodiscard]] Number number(std::string_view key, Number otherwise, Number least,
                              Number most) const {
    const auto found = values_.find(key);
    if (found == values_.end()) return otherwise;
    return parse_number(fmt::format("'{}' in {}", key, what_), found->second, least, most);
  }

  /// A value of `on` or `off`.
  [[nodiscard]] bool is_on(std::string_view key, bool otherwise) const;

 private:
  std::string what_;
  std::map<std::string, std::string, std::less<>> values_;
};

/// The text before the first `separator`, and after it.
std::pair<std::string_view, std::string_view> split(std::string_view text, char separator);

}  // namespace oriel::drivers
