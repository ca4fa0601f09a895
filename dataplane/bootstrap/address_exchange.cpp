#include "dataplane/bootstrap/address_exchange.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/file_size_limit.hpp"
#include "dataplane/bootstrap/exit_record.hpp"
#include "dataplane/bootstrap/gather.hpp"
#include "dataplane/bootstrap/launched_job.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {
namespace {

[[noreturn]] void throw_unwritable(const std::string& directory) {
  throw bad_option("cannot write in the job directory '{}': {}; check ORIEL_JOB_DIR", directory,
                   std::generic_category().message(errno));
}

constexpr char failure_mark = '!';
/// So few ranks read each other's files sooner than they would get a table.
constexpr int most_ranks_without_table = 8;

// The prefix of each published address. It is formatted as a failure line, so a rank of any other
// version, which expects another prefix, reports this text as the error.
std::string version_prefix() {
  return fmt::format("{}{} it runs another release of Oriel (wire format {}); run one on all. At ",
                     failure_mark, static_cast<int>(Errc::protocol_violation),
                     transport::wire_version);
}

[[noreturn]] void throw_peer_failure(Rank rank, std::string_view line) {
  if (!line.starts_with(failure_mark)) {
    throw Error(Errc::protocol_violation,
                fmt::format("rank {} runs another release of Oriel; run one on all ranks", rank));
  }
  const auto [cause, message] = drivers::split(line.substr(1), ' ');
  throw Error(static_cast<Errc>(drivers::parse_number("a rank's error", cause, 1, 255)),
              fmt::format("rank {} could not join the job: {}", rank, message));
}

}  // namespace

AddressExchange::AddressExchange(const Config& config)
    : config_(config),
      size_(config.role == transport::Role::rank ? config.size : 1),
      directory_(config.job_directory) {
  const Time deadline = Clock::now() + config_.join_timeout;
  if (config_.launcher != nullptr)
    generation_ = launcher_round_ = config_.launcher->next_generation(deadline);
  if (!config_.root.empty()) {
    const root::Membership membership{config_.root, config_.rank, size_, config_.secret()};
    root_ = (config_.rank == 0 ? root::listen : root::connect)(membership, deadline);
    const std::string name =
        config_.rank == 0 ? socket_prefix_from(transport::Identity::random_nonce()) : "";
    directory_ = root_->allgather(name, Clock::now() + config_.join_timeout).front();
  }
  if (size_ == 1 || !uses_files()) return;
  if (::access(config_.job_directory.c_str(), W_OK | X_OK) != 0)
    throw_unwritable(config_.job_directory);
  if (config_.rejoin_state != nullptr) generation_ = config_.rejoin_state->generation;
  while (config_.rejoin_state == nullptr && ::access(file_of(config_.rank).c_str(), F_OK) == 0)
    ++generation_;
}

std::string AddressExchange::path_prefix() const {
  const std::string place = fmt::format("{}/{}", directory_, generation_);
  return !uses_files() && place.starts_with('@') ? place
                                                 : std::filesystem::absolute(place).string();
}

std::string AddressExchange::file_named(std::string_view owner) const {
  return round_ == 1 ? fmt::format("{}.{}", path_prefix(), owner)
                     : fmt::format("{}.{}.{}", path_prefix(), owner, round_);
}

bool AddressExchange::is_cancelled() const {
  return config_.rejoin_state != nullptr && config_.rejoin_state->is_cancelled();
}

// The pauses grow with the wait, or the ranks that have started would take the processors from
// those that have yet to. Returns false at the deadline, or if the exchange is cancelled.
template <class Condition>
bool AddressExchange::await(Time deadline, Condition condition) const {
  using namespace std::chrono_literals;
  for (const Time start = Clock::now(); !condition();) {
    const Time now = Clock::now();
    if (now >= deadline || is_cancelled()) return false;
    std::this_thread::sleep_for(std::clamp<Duration>((now - start) / 4, 1ms, 100ms));
  }
  return true;
}

// A file counts once its line is complete.
std::string AddressExchange::await_file(Rank rank, Time deadline) const {
  const std::string path = file_of(rank);
  std::string line;
  if (await(deadline, [&] { return std::getline(std::ifstream(path), line).good(); })) return line;
  if (is_cancelled()) {
    throw Error(Errc::peer_lost, fmt::format("rank {} did not come back to the job", rank));
  }
  throw Error(Errc::peer_unreachable,
              fmt::format("rank {} did not join the job in time; check that it runs and has "
                          "the same ORIEL_JOB_DIR, or raise ORIEL_JOIN_TIMEOUT_MS",
                          rank));
}

// The lines end early with the first that lacks `prefix`, which is a failure. The table is only a
// short cut: without one, a rank reads the files itself, and so finds which rank is missing.
std::vector<std::string> AddressExchange::read_files(std::string_view prefix, Time deadline) const {
  std::vector<std::string> lines{await_file(0, deadline)};
  const auto goes_on = [&] {
    return std::ssize(lines) < size_ && lines.back().starts_with(prefix);
  };
  const bool has_table = size_ > most_ranks_without_table;
  if (has_table && config_.rank != 0 && goes_on()) {
    const std::string path = file_named("all");
    const auto exists = [](const std::string& file) { return ::access(file.c_str(), F_OK) == 0; };
    // Rank 0 may have died. So once the last rank is here, it gets only a few seconds more.
    await(deadline, [&] { return exists(path) || exists(file_of(size_ - 1)); });
    await(std::min(deadline, Clock::now() + std::chrono::seconds(5)), [&] { return exists(path); });
    std::ifstream table(path);
    for (std::string line; goes_on() && std::getline(table, line).good();) lines.push_back(line);
  }
  while (goes_on()) lines.push_back(await_file(static_cast<Rank>(lines.size()), deadline));
  if (has_table && config_.rank == 0) write_table(std::span(lines).subspan(1));
  return lines;
}

// It appears at once, by a rename. If the disk fills, the readers take the lines that are complete,
// or do without it.
void AddressExchange::write_table(std::span<const std::string> lines) const {
  const std::string draft = file_named("draft");
  {
    const base::FileSizeSignalGuard guard;
    std::ofstream table(draft);
    for (const std::string& line : lines) table << line << '\n';
  }
  ::rename(draft.c_str(), file_named("all").c_str());
}

std::vector<std::string> AddressExchange::exchange(const std::string& line, Time deadline) {
  if (size_ == 1) return {line};
  const std::string prefix = version_prefix();
  const std::string own_line = prefix + line;
  std::vector<std::string> lines;
  if (config_.gather || root_) {
    has_gathered_ = true;
    lines = root_ ? root_->allgather(own_line, deadline)
                  : gather_lines(config_.gather, size_, own_line);
  } else if (config_.launcher != nullptr) {
    config_.launcher->publish(launcher_round_, own_line, deadline);
    lines = config_.launcher->collect(launcher_round_, deadline);
  } else if (std::ofstream(file_of(config_.rank)) << own_line << std::endl) {
    lines = read_files(prefix, deadline);
  } else {
    throw_unwritable(config_.job_directory);
  }
  for (Rank rank = 0; rank < size_; ++rank) {
    has_peer_failed_ = !lines.at(rank).starts_with(prefix);
    if (has_peer_failed_) throw_peer_failure(rank, lines[rank]);
    lines[rank].erase(0, prefix.size());
  }
  return lines;
}

void AddressExchange::begin_round(Time deadline) {
  if (config_.launcher != nullptr) launcher_round_ = config_.launcher->next_generation(deadline);
  ++round_;
  has_gathered_ = false;
}

void AddressExchange::publish_failure(const Error& error) {
  if (size_ == 1 || has_gathered_) return;
  const bool is_secondary =
      has_peer_failed_ || is_peers_fault(static_cast<Errc>(error.code().value()));
  record_failure_to_join(is_secondary ? ExitReason::lost_peer : ExitReason::left);
  const std::string line = fmt::format("{}{} {}", failure_mark, error.code().value(), error.what());
  const Time deadline = Clock::now() + config_.join_timeout;
  if (config_.gather) return void(gather_lines(config_.gather, size_, line));
  if (config_.launcher != nullptr)
    return config_.launcher->publish(launcher_round_, line, deadline);
  if (root_) {
    try {
      root_->allgather(line, deadline);
    } catch (const Error&) {
      // The others have given up already, and this rank's own error says more.
    }
  } else if (::access(file_of(config_.rank).c_str(), F_OK) != 0) {
    std::ofstream(file_of(config_.rank)) << line << '\n';
  }
}

}  // namespace oriel::dataplane
