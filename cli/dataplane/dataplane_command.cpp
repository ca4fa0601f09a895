// `oriel dataplane`: runs the dataplane process.
#include <sys/resource.h>

#include <algorithm>

#include "cli/dataplane/settings.hpp"
#include "cli/server.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {
namespace {

std::string flag_for(std::string_view key) {
  std::string flag = fmt::format("--{}", key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// Each client takes several descriptors, and the usual soft limit is only 1,024.
void allow_all_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

int start_dataplane(const CLI::App& parser, detail::DaemonOptions& options) {
  if (parser.count("--config") != 0) {
    read_settings(parser["--config"]->as<std::string>(), options,
                  [&](std::string_view key) { return parser.count(flag_for(key)) != 0; });
  }
  for (const auto& [key, value] :
       {std::pair{"wire", options.wire}, {"cores", options.cores}, {"socket", options.socket}}) {
    if (!value.empty()) continue;
    throw usage_error("the dataplane needs --{0}, or '{0}' in its --config file", key);
  }
  allow_all_descriptors();
  const base::Descriptor stop = watch_for_stop();
  try {
    detail::run_dataplane(options, stop.get(), [](const std::string& line) {
      std::fprintf(stderr, "oriel dataplane: %s\n", line.c_str());
    });
  } catch (const Error& error) {
    if (error.code() != Errc::bad_option) throw;
    throw usage_error("{}", error.what());
  }
  return EXIT_SUCCESS;
}

}  // namespace

Subcommand add_dataplane(CLI::App& app) {
  const auto options = std::make_shared<detail::DaemonOptions>();
  CLI::App* parser =
      app.add_subcommand("dataplane", "Own a wire on pinned cores, for many programs");
  parser->add_option("--config", "A TOML file of these settings; flags override it")
      ->type_name("FILE");
  visit_settings(*options, [parser]<class Field>(std::string_view key, Field& field,
                                                 const char* help, auto... range) {
    if constexpr (std::same_as<Field, bool>) {
      parser->add_flag(flag_for(key), field, help);
    } else {
      CLI::Option* option = parser->add_option(flag_for(key), field, help)->capture_default_str();
      option->type_name("VALUE");
      (option->check(CLI::Range(range.least, range.most).description(""))
           ->type_name("N")
           ->description(fmt::format("{}, from {} to {}", help, range.least, range.most)),
       ...);
    }
  });
  parser->footer(
      "Programs attach with ORIEL_PROGRESS=dataplane[:SOCKET]. SIGTERM drains and exits.");
  return {parser, [=] { return start_dataplane(*parser, *options); }};
}

}  // namespace oriel::cli
