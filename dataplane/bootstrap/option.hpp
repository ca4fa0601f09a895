// Reads one option: from its field in `Options`, or failing that from its environment variable.
#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "drivers/settings.hpp"

namespace oriel::dataplane {

template <class... Arguments>
Error bad_option(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Errc::bad_option, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

inline bool is_set(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0';
}

/// The option if it is set, or else the variable if it is not empty, or else `otherwise`.
inline std::string option_text(const std::optional<std::string>& option, const char* variable,
                               const char* otherwise = "") {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return option.value_or(value != nullptr && *value != '\0' ? value : otherwise);
}

/// The same for a number. Throws `bad_option`, naming the variable, unless it is in range.
template <class Number>
Number option_number(const std::optional<Number>& option, const char* variable, Number otherwise,
                     Number least, Number most) {
  const std::string text = option ? std::to_string(*option) : option_text({}, variable);
  return text.empty() ? otherwise : drivers::parse_number(variable, text, least, most);
}

}  // namespace oriel::dataplane
