#include "drivers/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace oriel::drivers {

std::pair<std::string_view, std::string_view> split(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

Settings::Settings(std::string what, std::string_view text,
                   std::initializer_list<std::string_view> keys)
    : what_(std::move(what)) {
  while (!text.empty()) {
    const auto [item, rest] = split(text, ',');
    const auto [key, value] = split(item, '=');
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
      throw Error(Errc::bad_option, fmt::format("unknown key '{}' in {}; the keys are {}", key,
                                                what_, fmt::join(keys, ", ")));
    }
    values_.insert_or_assign(std::string(key), value);
    text = rest;
  }
}

bool Settings::is_on(std::string_view key, bool otherwise) const {
  const std::string_view value = text(key, otherwise ? "on" : "off");
  if (value != "on" && value != "off") {
    throw Error(Errc::bad_option,
                fmt::format("'{}' in {} is '{}'; give on or off", key, what_, value));
  }
  return value == "on";
}

}  // namespace oriel::drivers
