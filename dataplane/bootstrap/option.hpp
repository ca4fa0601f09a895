// Reads one option: from its field in `Options`, or failing that from its environment variable.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "drivers/settings.hpp"

namespace oriel::dataplane {

/// The option if it is set, or else the variable if it is not empty, or else `otherwise`.
inline std::string option_text(const std::optional<std::string>& option, const char* variable,
                               const char* otherwise = "") {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return option.value_or(value != nullptr && *value != '\0' ? value : otherwise);
}

/// Likewise. Throws `bad_option`, naming the variable, for a value outside `least` to `most`.
template <class Number>
Number option_number(const std::optional<Number>& option, const char* variable, Number otherwise,
                     Number least, Number most) {
  const std::string spelling = option ? std::to_string(*option) : option_text({}, variable);
  return spelling.empty() ? otherwise : drivers::parse_number(variable, spelling, least, most);
}

}  // namespace oriel::dataplane
