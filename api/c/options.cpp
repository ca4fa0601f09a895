#include "api/c/options.hpp"

#include <fmt/core.h>

#include <limits>
#include <string>

#include "drivers/settings.hpp"

namespace oriel::c {
namespace {

using Milliseconds = std::chrono::milliseconds;

template <class Visit>
void visit_window_fields(auto& options, Visit visit) {
  visit("no_locks", options.no_locks);
  visit("accumulate_ordering", options.accumulate_ordering);
  visit("word_atomics", options.word_atomics);
  visit("coalescing_size", options.coalescing_size);
  visit("receive_buffers", options.receive_buffers);
}

template <class Visit>
void visit_fields(WindowOptions& options, Visit visit) {
  visit_window_fields(options, visit);
  visit("displacement_unit", options.displacement_unit);
}

template <class Visit>
void visit_fields(Options& options, Visit visit) {
  visit("wire", options.wire);
  visit("progress", options.progress);
  visit("faults", options.faults);
  visit("rank", options.rank);
  visit("size", options.size);
  visit("key_file", options.key_file);
  visit("job_directory", options.job_directory);
  visit("root", options.root);
  visit("join_timeout_ms", options.join_timeout);
  visit("peer_timeout_ms", options.peer_timeout);
  visit("unexpected_limit", options.unexpected_limit);
  visit("pool_frames", options.pool_frames);
  visit("max_clients", options.max_clients);
  visit("telemetry", options.telemetry);
  visit_window_fields(options.window, visit);
}

/// Calls `use` with the field that has this name.
template <class Fields, class Use>
void with_field(Fields& fields, std::string_view wanted, Use use) {
  std::string choices;
  bool is_found = false;
  visit_fields(fields, [&](std::string_view name, auto& field) {
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", name);
    if (name != wanted) return;
    is_found = true;
    use(field);
  });
  if (is_found) return;
  throw Error(Errc::bad_option,
              fmt::format("unknown option '{}'; choose from {}", wanted, choices));
}

template <class T>
T parse(std::string_view name, std::string_view text) {
  if constexpr (std::same_as<T, std::string>) {
    return T(text);
  } else if constexpr (std::same_as<T, Milliseconds>) {
    return T(parse<Milliseconds::rep>(name, text));
  } else if constexpr (std::same_as<T, bool>) {
    if (text == "on" || text == "off") return text == "on";
    throw Error(Errc::bad_option, fmt::format("'{}' is '{}'; give on or off", name, text));
  } else {
    return drivers::parse_number<T>(name, text, 0, std::numeric_limits<T>::max());
  }
}

template <class Fields>
Fields read(const char* const* list) {
  Fields fields;
  for (; list != nullptr && *list != nullptr; ++list) {
    const std::string_view entry = *list;
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      throw Error(Errc::bad_option,
                  fmt::format("the option '{}' has no value; write it as name=value", entry));
    }
    const std::string_view name = entry.substr(0, equals);
    with_field(fields, name, [&]<class T>(std::optional<T>& field) {
      field = parse<T>(name, entry.substr(equals + 1));
    });
  }
  return fields;
}

}  // namespace

Options node_options(const char* const* list) { return read<Options>(list); }

WindowOptions window_options(const char* const* list) { return read<WindowOptions>(list); }

std::size_t value_of(WindowOptions options, std::string_view name) {
  std::size_t value = 0;
  with_field(options, name, [&](const auto& field) { value = field.value_or(0); });
  return value;
}

}  // namespace oriel::c
