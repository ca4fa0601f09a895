#include "dataplane/bootstrap/membership.hpp"

#include "dataplane/bootstrap/gather.hpp"
#include "dataplane/bootstrap/launchers.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "drivers/inet/udp_address.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {
namespace {

void choose_launched_job(Config& config, const Options& options) {
  LaunchedJob& job = *config.launcher;
  const JobSecrets& secrets = job.join(Clock::now() + config.join_timeout);
  config.rank = job.rank();
  config.size = job.size();
  if (config.key.empty()) config.key = secrets.key;
  config.job_directory = option_text(options.job_directory, "ORIEL_JOB_DIR",
                                     job.directory().value_or(secrets.socket_prefix).c_str());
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
    throw Error(Errc::bad_option, "Options::gather needs Options::rank and Options::size");
  }
  config.size =
      option_number<int>(options.size, "Options::size", 1, 1, transport::token_index_mask);
  config.rank = option_number(options.rank, "Options::rank", 0, 0, config.size - 1);
  config.gather = options.gather;
  const auto seeds = gather_records(config.gather, config.size, JobSecrets::random_seed());
  const JobSecrets secrets = JobSecrets::parse(JobSecrets::spell(seeds.front()));
  if (config.key.empty()) config.key = secrets.key;
  config.job_directory = secrets.socket_prefix;
}

}  // namespace

void choose_launcher(Config& config, const Options& options) {
  if (options.gather || options.size || !option_text({}, "ORIEL_SIZE").empty()) return;
  config.launcher = find_launched_job();
  if (config.launcher != nullptr) config.launcher->begin_joining();
}

void choose_job(Config& config, const Options& options) {
  if (options.gather) return choose_gathered_job(config, options);
  if (config.launcher != nullptr) return choose_launched_job(config, options);
  config.size = option_number<int>(options.size, "ORIEL_SIZE", 1, 1, transport::token_index_mask);
  config.rank = option_number(options.rank, "ORIEL_RANK", any_source, 0, config.size - 1);
  config.job_directory = option_text(options.job_directory, "ORIEL_JOB_DIR");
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
  config.address = address.empty() && serves ? option_text({}, "ORIEL_LISTEN") : address;
  if (config.address.empty() && serves) {
    throw Error(Errc::bad_option, "a server needs an address; give it one, or set ORIEL_LISTEN");
  }
  if (config.has_local_address()) {
    config.dataplane.clear();
  } else {
    drivers::inet::parse_server_address(config.address);
  }
  if (config.key.empty()) {
    throw Error(
        Errc::bad_option,
        "a server and its clients need a key; put 32 bytes from /dev/urandom in a file, and "
        "name it in ORIEL_KEY_FILE");
  }
  config.rank = serves ? transport::server_rank : transport::client_rank;
  config.size = 1 + (serves ? option_number(options.max_clients, "ORIEL_MAX_CLIENTS", 256, 1,
                                            most_served_ranks - 1)
                            : 1);
}

}  // namespace oriel::dataplane
