#include "cli/dataplane/settings.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <fstream>
#include <sstream>
#include <vector>

#include "cli/failure.hpp"

namespace oriel::cli {
namespace {

constexpr std::int64_t settings_version = 1;

toml::table parse_file(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(most_bytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    throw usage_error("cannot read '{}': {}", path, std::generic_category().message(errno));
  }
  text.resize(file.gcount());
  if (text.size() > most_bytes) {
    throw usage_error("'{}' is over 1 MiB, which is more than settings take", path);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    std::istringstream lines(text);
    std::string line;
    for (std::size_t at = 0; at < number; ++at) std::getline(lines, line);
    throw usage_error("{}:{}: {:?} is not TOML in UTF-8: {}", path, number,
                      line.substr(0, std::min<std::size_t>(line.find('\r'), 60)),
                      error.description());
  }
}

// Each sets `field` and returns an empty string, or returns what kind of value was expected.

std::string take_value(const toml::node& value, std::string& field) {
  const auto text = value.value_exact<std::string>();
  if (!text || text->find('\0') != std::string::npos) return "text in quotes";
  field = *text;
  return {};
}

std::string take_value(const toml::node& value, bool& field) {
  field = value.value_or(false);
  return value.is_boolean() ? "" : "true or false";
}

std::string take_value(const toml::node& value, std::size_t& field, Range range) {
  field = static_cast<std::size_t>(value.value_exact<std::int64_t>().value_or(-1));
  if (field >= range.least && field <= range.most) return {};
  return fmt::format("a number from {} to {}", range.least, range.most);
}

std::string take_cores(const toml::node& value, std::string& field) {
  const toml::array* list = value.as_array();
  if (value.is_integer()) {
    field = std::to_string(value.value_or(std::int64_t{}));
  } else if (list != nullptr && list->is_homogeneous<std::int64_t>()) {
    std::vector<std::int64_t> cores;
    for (const toml::node& core : *list) cores.push_back(core.value_or(std::int64_t{}));
    field = fmt::to_string(fmt::join(cores, ","));
  } else if (!take_value(value, field).empty()) {
    return R"(a list such as "2-3,6" or [2, 3, 6])";
  }
  return {};
}

}  // namespace

void read_settings(const std::string& path, detail::DaemonOptions& options,
                   const std::function<bool(std::string_view)>& overridden) {
  toml::table table = parse_file(path);
  const auto error_at = [&](const toml::node& value, const std::string& why) {
    return usage_error("{}:{}: {}", path, value.source().begin.line, why);
  };
  const toml::node* version = table.get("version");
  if (version != nullptr && version->value_exact<std::int64_t>() != settings_version) {
    throw error_at(
        *version,
        fmt::format("'version' must be {}, without quotes: the only one that this release reads",
                    settings_version));
  }
  table.erase("version");

  std::vector<std::string_view> keys{"version"};
  visit_settings(options, [&](std::string_view key, auto& field, const char*, auto... range) {
    keys.push_back(key);
    const toml::node* value = table.get(key);
    if (value == nullptr) return;
    auto read = field;
    std::string wanted = take_value(*value, read, range...);
    if constexpr (std::same_as<decltype(read), std::string>) {
      if (key == "cores") wanted = take_cores(*value, read);
    }
    if (!wanted.empty()) throw error_at(*value, fmt::format("'{}' must be {}", key, wanted));
    if (!overridden(key)) field = read;
    table.erase(key);
  });
  if (table.empty()) return;
  const auto unknown = table.cbegin();
  throw error_at(unknown->second, fmt::format("unknown key {:?}; choose from {}",
                                              unknown->first.str(), fmt::join(keys, ", ")));
}

}  // namespace oriel::cli
