#include "cli/dataplane/dataplane_command.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "cli/dataplane/settings.hpp"
#include "cli/stop_signals.hpp"

namespace oriel::cli {
namespace {

std::string flag_for(std::string_view key) {
  std::string flag = fmt::format("--{}", key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// Each program takes a handful, and the usual soft limit is only 1,024.
void allow_all_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

DataplaneCommand::DataplaneCommand(CLI::App& app)
    : parser_(app.add_subcommand("dataplane", "Own a wire on pinned cores, for many programs")) {
  parser_->add_option("--config", file_, "A TOML file of these settings; flags override it")
      ->type_name("FILE");
  visit_settings(options_, [this]<class Field>(std::string_view key, Field& field, const char* help,
                                               auto... range) {
    if constexpr (std::same_as<Field, bool>) {
      parser_->add_flag(flag_for(key), field, help);
    } else {
      CLI::Option* option = parser_->add_option(flag_for(key), field, help)->capture_default_str();
      option->type_name("VALUE");
      (option->check(CLI::Range(range.least, range.most).description(""))
           ->type_name("N")
           ->description(fmt::format("{}, from {} to {}", help, range.least, range.most)),
       ...);
    }
  });
  parser_->footer(
      "Programs attach with ORIEL_PROGRESS=dataplane[:SOCKET]. SIGTERM drains and exits.");
}

int DataplaneCommand::run() {
  if (parser_->count("--config") != 0) {
    read_settings(file_, options_,
                  [this](std::string_view key) { return parser_->count(flag_for(key)) != 0; });
  }
  for (const auto& [key, value] :
       {std::pair{"wire", options_.wire}, {"cores", options_.cores}, {"socket", options_.socket}}) {
    if (!value.empty()) continue;
    throw Failure(exit_status::bad_usage,
                  fmt::format("the dataplane needs --{0}, or '{0}' in its --config file", key));
  }
  allow_all_descriptors();
  const base::Descriptor stop = watch_for_stop();
  try {
    detail::run_dataplane(options_, stop.get(), [](const std::string& line) {
      std::fprintf(stderr, "oriel dataplane: %s\n", line.c_str());
    });
  } catch (const Error& error) {
    if (error.code() != Errc::bad_option) throw;
    throw Failure(exit_status::bad_usage, error.what());
  }
  return EXIT_SUCCESS;
}

}  // namespace oriel::cli
