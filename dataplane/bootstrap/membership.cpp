// Works out which job or service a node belongs to, and its rank there.
#include "dataplane/bootstrap/config.hpp"

#include "dataplane/bootstrap/gather.hpp"
#include "dataplane/bootstrap/launched_job.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/root/exchange.hpp"
#include "drivers/inet/resolver.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {
namespace {

void choose_launched_job(Config& config, const Options& options) {
  LaunchedJob& job = *config.launcher;
  const JobSecrets& secrets = job.join(Clock::now() + config.join_timeout);
  config.rank = job.rank;
  config.size = job.size;
  if (config.key.empty()) config.key = secrets.key;
  config.job_directory = option_text(options.job_directory, "ORIEL_JOB_DIR",
                                     job.directory.value_or(secrets.socket_prefix).c_str());
}

void choose_recovery(Config& config) {
  config.recovery_directory = option_text({}, "ORIEL_RECOVERY_DIR");
  config.logger = option_text({}, "ORIEL_LOGGER");
  config.logger_options = {.wire = option_text({}, "ORIEL_LOGGER_WIRE", config.wire.c_str()),
                           .progress = "caller",
                           .faults = "",
                           .key_file = option_text({}, "ORIEL_LOGGER_KEY_FILE"),
                           .telemetry = "off"};
}

void choose_gathered_job(Config& config, const Options& options) {
  if (!options.rank || !options.size) {
    throw bad_option("Options::gather needs Options::rank and Options::size");
  }
  config.size =
      option_number<int>(options.size, "Options::size", 1, 1, transport::token_index_mask);
  config.rank = option_number(options.rank, "Options::rank", 0, 0, config.size - 1);
  config.gather = options.gather;
  transport::GroupKeyAgreement agreement(config.rank, config.size);
  const JobSecrets secrets = JobSecrets::agree(agreement, [&](std::uint64_t, const auto& mine) {
    return
        [all = gather_records(config.gather, config.size, mine)](Rank rank) { return all[rank]; };
  });
  if (config.key.empty()) config.key = secrets.key;
  config.job_directory = secrets.socket_prefix;
}

// Debian gives a host's own name 127.0.1.1, while other hosts know that name by a real address.
bool is_placeholder(const drivers::inet::SocketAddress& address) {
  return address.ip_to_string() == "127.0.1.1";
}

std::vector<drivers::inet::SocketAddress> resolve_server(const std::string& address, bool serves) {
  constexpr std::size_t most = 16;  // a client's first frames go to all of them
  const auto place = drivers::inet::HostAndPort::parse(address);
  if (!place) {
    throw bad_option(
        "the server's address is '{}'; give HOST:PORT, IP:PORT, [IPV6]:PORT, a socket's path with "
        "a '/' in it, or @NAME",
        address);
  }
  auto addresses = drivers::inet::resolve("the server's address", *place);
  const bool is_name = !drivers::inet::SocketAddress::parse_ip(place->host);
  if (serves && is_name && std::ranges::any_of(addresses, is_placeholder)) {
    return {drivers::inet::SocketAddress(in_addr{}, place->port)};
  }
  addresses.resize(std::min(addresses.size(), most));
  return addresses;
}

}  // namespace

void Config::choose_launcher(const Options& options) {
  if (options.gather || options.size || is_set("ORIEL_SIZE")) return;
  launcher = LaunchedJob::find();
  if (launcher == nullptr) return;
  constexpr auto most = transport::token_index_mask;
  if (launcher->size <= launcher->rank || std::cmp_greater(launcher->size, most)) {
    throw bad_option("the launcher gives no job size, or one over {}", most);
  }
  launcher->begin_joining();
}

void Config::choose_job(const Options& options) {
  if (options.gather) return choose_gathered_job(*this, options);
  if (launcher != nullptr) return choose_launched_job(*this, options);
  size = option_number<int>(options.size, "ORIEL_SIZE", 1, 1, transport::token_index_mask);
  rank = option_number(options.rank, "ORIEL_RANK", any_source, 0, size - 1);
  job_directory = option_text(options.job_directory, "ORIEL_JOB_DIR");
  if (options.root || !options.job_directory) root = option_text(options.root, "ORIEL_ROOT");
  // To CMake and to environment modules, PACKAGE_ROOT is where a package is installed.
  if (!options.root && root.starts_with('/')) root.clear();
  if (!root.empty()) {
    root::parse_address(root);
    if (!options.size && !is_set("ORIEL_SIZE")) {
      throw bad_option(
          "ORIEL_ROOT needs the number of ranks in ORIEL_SIZE, and this one's in ORIEL_RANK");
    }
  }
  if (!options.size) choose_recovery(*this);
  if (size == 1) {
    rank = 0;
    root.clear();
  } else if (rank == any_source || key.empty() || (job_directory.empty() && root.empty())) {
    throw bad_option(
        "a job of several ranks needs a rank (ORIEL_RANK), a key file (ORIEL_KEY_FILE), and rank "
        "0's address (ORIEL_ROOT) or a job directory (ORIEL_JOB_DIR); 'oriel run' sets them");
  }
}

void Config::choose_service(const Options& options, std::string_view given_address) {
  choose_recovery(*this);
  const bool serves = role == transport::Role::server;
  address = given_address.empty() && serves ? option_text({}, "ORIEL_LISTEN") : given_address;
  if (address.empty() && serves) {
    throw bad_option("a server needs an address; give it one, or set ORIEL_LISTEN");
  }
  if (key.empty()) {
    throw bad_option(
        "a server and its clients need a key; put 32 bytes from /dev/urandom in a file, and name "
        "it in ORIEL_KEY_FILE");
  }
  if (has_local_address()) {
    dataplane.clear();
  } else {
    server_addresses = resolve_server(address, serves);
  }
  rank = serves ? transport::server_rank : transport::client_rank;
  constexpr int most_clients = most_served_ranks - 1;
  size = serves ? 1 + option_number(options.max_clients, "ORIEL_MAX_CLIENTS", 256, 1, most_clients)
                : 2;
}

}  // namespace oriel::dataplane
