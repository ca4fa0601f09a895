#include "dataplane/bootstrap/config.hpp"

#include "base/heap.hpp"
#include "dataplane/bootstrap/cores.hpp"
#include "dataplane/bootstrap/key_file.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "dataplane/daemon/options.hpp"
#include "drivers/settings.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::dataplane {
namespace {

void choose_progress_mode(Config& config, const std::string& progress) {
  const std::string what = fmt::format("the progress '{}'", progress);
  if (const auto [mode, cores] = drivers::split(progress, ':'); mode == "pinned") {
    // Commas part the cores too, so the options begin with the item that has the first '='.
    const std::size_t equals = cores.find('=');
    const std::size_t comma = equals != cores.npos ? cores.rfind(',', equals) : cores.npos;
    config.cores = parse_cores(what, cores.substr(0, comma));
    const std::string_view options = comma != cores.npos ? cores.substr(comma + 1) : "";
    config.spins = drivers::Settings(what, options, {"spin"}).is_on("spin", false);
    config.standby = false;
    return;
  }
  const auto [place, options] = drivers::split(progress, ',');
  if (const auto [mode, socket] = drivers::split(place, ':'); mode == "dataplane") {
    config.dataplane = socket.empty() ? detail::default_dataplane_socket : socket;
  } else if (place != "caller") {
    throw bad_option(
        "unknown progress '{}'; choose caller, caller,standby=off, pinned:CORES or "
        "dataplane[:SOCKET]",
        progress);
  }
  const drivers::Settings settings(what, options, {"standby", "spin"});
  config.standby = settings.is_on("standby", true);
  config.spins = settings.is_on("spin", false);
}

WindowOptions window_defaults(const WindowOptions& options) {
  const char* const variable = "ORIEL_WINDOW";
  const drivers::Settings settings(
      variable, option_text({}, variable),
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
  return {.no_locks = flag(options.no_locks, "no_locks", false),
          .accumulate_ordering = flag(options.accumulate_ordering, "accumulate_ordering", true),
          .word_atomics = flag(options.word_atomics, "word_atomics", false),
          .coalescing_size = size(options.coalescing_size, "coalescing_size",
                                  transport::default_coalescing_size, 0, rma::max_coalescing_size),
          .receive_buffers =
              size(options.receive_buffers, "receive_buffers", 2, 1, rma::max_receive_buffers)};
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
  throw bad_option("{} is '{}'; give on, off, or a directory's path with a '/' in it", what, text);
}

Config Config::from(const Options& options, transport::Role role, std::string_view address) {
  using Milliseconds = std::chrono::milliseconds;
  Config config;
  config.role = role;
  if (role == transport::Role::rank) config.choose_launcher(options);
  if (options.while_waiting) {
    config.while_waiting = [hook = options.while_waiting] {
      const base::ReserveScope scope(base::UseReserve::never);  // the wait may be in a destructor
      hook();
    };
  }
  config.wire = option_text(options.wire, "ORIEL_WIRE", "auto");
  choose_progress_mode(config, option_text(options.progress, "ORIEL_PROGRESS", "caller"));
  config.fault_list = option_text(options.faults, "ORIEL_FAULTS");
  config.faults = drivers::Faults::parse(config.fault_list);
  const bool may_start_threads = config.standby || !config.cores.empty();
  config.telemetry = parse_telemetry(
      "ORIEL_TELEMETRY",
      option_text(options.telemetry, "ORIEL_TELEMETRY", may_start_threads ? "on" : "off"));
  const auto timeout =
      options.join_timeout ? std::optional(options.join_timeout->count()) : std::nullopt;
  config.join_timeout = Milliseconds(option_number<Milliseconds::rep>(
      timeout, "ORIEL_JOIN_TIMEOUT_MS", transport::default_join_timeout.count(), 1, 1'000'000'000));
  const std::string peer_timeout =
      options.peer_timeout
          ? std::to_string(options.peer_timeout->count())
          : option_text({}, "ORIEL_PEER_TIMEOUT_MS", role == transport::Role::rank ? "" : "10000");
  config.liveness.is_prompt = may_start_threads;
  if (peer_timeout.empty()) {
    config.liveness.host_timeout = transport::default_host_timeout;
  } else {
    config.liveness.timeout = parse_peer_timeout(peer_timeout);
  }
  config.unexpected_limit = option_number<std::size_t>(
      options.unexpected_limit, "ORIEL_UNEXPECTED_LIMIT", 32 << 20, 0, std::size_t{1} << 40);
  const auto pool_frames =
      option_number<std::size_t>(options.pool_frames, "ORIEL_POOL_FRAMES", 0, 256, 1 << 20);
  if (pool_frames != 0) config.pool_frames = pool_frames;
  config.window = window_defaults(options.window);

  const std::string key_file = option_text(options.key_file, "ORIEL_KEY_FILE");
  if (!key_file.empty()) config.key = read_key(key_file);
  role == transport::Role::rank ? config.choose_job(options)
                                : config.choose_service(options, address);
  return config;
}

}  // namespace oriel::dataplane
