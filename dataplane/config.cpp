#include "dataplane/config.hpp"

#include <cstdlib>
#include <fstream>

#include "dataplane/cores.hpp"
#include "dataplane/daemon/options.hpp"
#include "dataplane/gather.hpp"
#include "dataplane/pmix/job.hpp"
#include "drivers/dpdk/udp_address.hpp"
#include "drivers/settings.hpp"
#include "rma/access.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {
namespace {

std::string text(const std::optional<std::string>& option, const char* variable,
                 const char* otherwise = "") {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return option.value_or(value != nullptr && *value != '\0' ? value : otherwise);
}

template <class Number>
Number number(const std::optional<Number>& option, const char* variable, Number otherwise,
              Number least, Number most) {
  const std::string spelling = option ? std::to_string(*option) : text({}, variable);
  return spelling.empty() ? otherwise : drivers::parse_number(variable, spelling, least, most);
}

void choose_seat(Config& config, const std::string& progress) {
  const std::string what = fmt::format("the progress '{}'", progress);
  if (const auto [seat, cores] = drivers::split(progress, ':'); seat == "pinned") {
    config.cores = parse_cores(what, cores);
    config.standby = false;
    return;
  }
  const auto [place, options] = drivers::split(progress, ',');
  if (const auto [seat, socket] = drivers::split(place, ':'); seat == "dataplane") {
    config.dataplane = socket.empty() ? detail::default_dataplane_socket : socket;
  } else if (place != "caller") {
    throw Error(Errc::bad_option,
                fmt::format("unknown progress '{}'; choose caller, caller,standby=off, "
                            "pinned:CORES or dataplane[:SOCKET]",
                            progress));
  }
  config.standby = drivers::Settings(what, options, {"standby"}).is_on("standby", true);
}

WindowOptions window_defaults(const WindowOptions& options) {
  const char* const variable = "ORIEL_WINDOW";
  const drivers::Settings settings(
      variable, text({}, variable),
      {"no_locks", "accumulate_ordering", "word_atomics", "coalescing_size", "receive_buffers"});
  const auto flag = [&](std::optional<bool> option, std::string_view key, bool otherwise) {
    return option ? *option : settings.is_on(key, otherwise);
  };
  const auto size = [&](std::optional<std::size_t> option, std::string_view key,
                        std::size_t otherwise, std::size_t least, std::size_t most) {
    if (!option) return settings.number(key, otherwise, least, most);
    return drivers::parse_number(fmt::format("Options::window.{}", key), std::to_string(*option),
                                 least, most);
  };
  return {
      .no_locks = flag(options.no_locks, "no_locks", false),
      .accumulate_ordering = flag(options.accumulate_ordering, "accumulate_ordering", true),
      .word_atomics = flag(options.word_atomics, "word_atomics", false),
      .coalescing_size = size(options.coalescing_size, "coalescing_size",
                              transport::usual_coalescing_size, 0, rma::most_coalesced),
      .receive_buffers = size(options.receive_buffers, "receive_buffers", 2, 1, rma::most_buffers)};
}

std::string read_key(const std::string& path) {
  constexpr std::size_t least = 16;
  constexpr std::size_t most = 4096;
  std::ifstream file(path, std::ios::binary);
  std::string key(most + 1, '\0');
  file.read(key.data(), static_cast<std::streamsize>(key.size()));
  if (!file.is_open() || file.bad()) {
    throw Error(Errc::bad_option, fmt::format("cannot read the key file '{}': {}", path,
                                              std::generic_category().message(errno)));
  }
  key.resize(file.gcount());
  if (key.size() < least || key.size() > most) {
    throw Error(Errc::bad_option, fmt::format("the key file '{}' must hold {} to {} bytes; fill it "
                                              "from /dev/urandom",
                                              path, least, most));
  }
  return key;
}

void choose_launched_job(Config& config, const Options& options) {
  const pmix::Job& job = pmix::join(Clock::now() + config.join_timeout);
  config.has_pmix = true;
  config.rank = job.rank;
  config.size = job.size;
  if (config.key.empty()) config.key = job.key;
  config.job_directory = text(options.job_directory, "ORIEL_JOB_DIR", job.directory.c_str());
}

void choose_recovery(Config& config) {
  config.recovery_directory = text({}, "ORIEL_RECOVERY_DIR");
  config.logger = text({}, "ORIEL_LOGGER");
  config.logger_options = {.wire = text({}, "ORIEL_LOGGER_WIRE", config.wire.c_str()),
                           .progress = "caller",
                           .faults = "",
                           .key_file = text({}, "ORIEL_LOGGER_KEY_FILE"),
                           .telemetry = "off"};
}

// Rank 0 makes up a key, and a name for the job's sockets.
void choose_gathered_job(Config& config, const Options& options) {
  using transport::Identity;
  if (!options.rank || !options.size) {
    throw Error(Errc::bad_option, "Options::gather needs Options::rank and Options::size");
  }
  config.size = number<int>(options.size, "Options::size", 1, 1, transport::token_index_mask);
  config.rank = number(options.rank, "Options::rank", 0, 0, config.size - 1);
  config.gather = options.gather;
  const auto [one, other, name] =
      gather_records(
          config.gather, config.size,
          std::array{Identity::random_nonce(), Identity::random_nonce(), Identity::random_nonce()})
          .front();
  if (config.key.empty())
    config.key = fmt::format("{:02x}{:02x}", fmt::join(one, ""), fmt::join(other, ""));
  config.job_directory = fmt::format("@oriel-{:02x}", fmt::join(name, ""));
}

void choose_job(Config& config, const Options& options) {
  if (options.gather) return choose_gathered_job(config, options);
  if (!options.size && text({}, "ORIEL_SIZE").empty() && !text({}, "PMIX_NAMESPACE").empty()) {
    return choose_launched_job(config, options);
  }
  config.size = number<int>(options.size, "ORIEL_SIZE", 1, 1, transport::token_index_mask);
  config.rank = number(options.rank, "ORIEL_RANK", any_source, 0, config.size - 1);
  config.job_directory = text(options.job_directory, "ORIEL_JOB_DIR");
  if (!options.size) choose_recovery(config);
  if (config.size == 1) {
    config.rank = 0;
  } else if (config.rank == any_source || config.key.empty() || config.job_directory.empty()) {
    throw Error(Errc::bad_option,
                "a job of several ranks needs a rank (ORIEL_RANK), a key file (ORIEL_KEY_FILE) and "
                "a job directory (ORIEL_JOB_DIR); 'oriel run' sets them");
  }
}

void choose_service(Config& config, const Options& options, std::string_view address) {
  choose_recovery(config);
  const bool serves = config.role == transport::Role::server;
  config.address = address.empty() && serves ? text({}, "ORIEL_LISTEN") : address;
  if (config.address.empty() && serves) {
    throw Error(Errc::bad_option, "a server needs an address; give it one, or set ORIEL_LISTEN");
  }
  if (config.has_local_address()) {
    config.dataplane.clear();
  } else {
    drivers::dpdk::server_at(config.address);
  }
  if (config.key.empty()) {
    throw Error(
        Errc::bad_option,
        "a server and its clients need a key; put 32 bytes from /dev/urandom in a file, and "
        "name it in ORIEL_KEY_FILE");
  }
  config.rank = serves ? transport::server_rank : transport::client_rank;
  config.size =
      1 + (serves ? number(options.max_clients, "ORIEL_MAX_CLIENTS", 256, 1, most_served_ranks - 1)
                  : 1);
}

}  // namespace

Duration parse_peer_timeout(std::string_view text) {
  if (text == "0") return {};
  return std::chrono::milliseconds(
      drivers::parse_number("ORIEL_PEER_TIMEOUT_MS, if not 0,", text, 250, 1'000'000'000));
}

std::optional<std::string> parse_telemetry(std::string_view what, const std::string& text) {
  if (text == "off") return std::nullopt;
  if (text == "on") return "";
  if (text.find('/') != std::string::npos) return text;
  throw Error(
      Errc::bad_option,
      fmt::format("{} is '{}'; give on, off, or a directory's path with a '/' in it", what, text));
}

Config Config::from(const Options& options, transport::Role role, std::string_view address) {
  using Milliseconds = std::chrono::milliseconds;
  Config config;
  config.role = role;
  config.while_waiting = options.while_waiting;
  config.wire = text(options.wire, "ORIEL_WIRE", "auto");
  choose_seat(config, text(options.progress, "ORIEL_PROGRESS", "caller"));
  config.fault_list = text(options.faults, "ORIEL_FAULTS");
  config.faults = drivers::Faults::parse(config.fault_list);
  const bool may_start_threads = config.standby || !config.cores.empty();
  config.telemetry = parse_telemetry("ORIEL_TELEMETRY", text(options.telemetry, "ORIEL_TELEMETRY",
                                                             may_start_threads ? "on" : "off"));
  const auto timeout =
      options.join_timeout ? std::optional(options.join_timeout->count()) : std::nullopt;
  config.join_timeout = Milliseconds(
      number<Milliseconds::rep>(timeout, "ORIEL_JOIN_TIMEOUT_MS", 60'000, 1, 1'000'000'000));
  config.patience = {parse_peer_timeout(options.peer_timeout
                                            ? std::to_string(options.peer_timeout->count())
                                            : text({}, "ORIEL_PEER_TIMEOUT_MS",
                                                   role == transport::Role::rank ? "0" : "10000")),
                     may_start_threads};
  config.unexpected_limit = number<std::size_t>(options.unexpected_limit, "ORIEL_UNEXPECTED_LIMIT",
                                                32 << 20, 0, std::size_t{1} << 40);
  config.pool_frames =
      number<std::size_t>(options.pool_frames, "ORIEL_POOL_FRAMES", 2048, 256, 1 << 20);
  config.window = window_defaults(options.window);

  const std::string key_file = text(options.key_file, "ORIEL_KEY_FILE");
  if (!key_file.empty()) config.key = read_key(key_file);
  role == transport::Role::rank ? choose_job(config, options)
                                : choose_service(config, options, address);
  return config;
}

}  // namespace oriel::dataplane
