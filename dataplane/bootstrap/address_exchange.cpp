#include "dataplane/bootstrap/address_exchange.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "dataplane/bootstrap/exit_record.hpp"
#include "dataplane/bootstrap/gather.hpp"
#include "dataplane/bootstrap/launched_job.hpp"
#include "drivers/settings.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {
namespace {

[[noreturn]] void refuse(const std::string& directory) {
  throw Error(Errc::bad_option,
              fmt::format("cannot write in the job directory '{}': {}; check ORIEL_JOB_DIR",
                          directory, std::generic_category().message(errno)));
}

constexpr char excuse_mark = '!';

// What comes before an address. It has the form of an excuse, so a rank of any other version, which
// does not know these very words, fails with them.
std::string version_prefix() {
  return fmt::format("{}{} it runs another release of Oriel (wire format {}); run one on all. At ",
                     excuse_mark, static_cast<int>(Errc::protocol_violation),
                     transport::wire_version);
}

[[noreturn]] void pass_on(Rank rank, std::string_view excuse) {
  if (!excuse.starts_with(excuse_mark)) {
    throw Error(Errc::protocol_violation,
                fmt::format("rank {} runs another release of Oriel; run one on all ranks", rank));
  }
  const auto [cause, words] = drivers::split(excuse.substr(1), ' ');
  throw Error(static_cast<Errc>(drivers::parse_number("a rank's error", cause, 1, 255)),
              fmt::format("rank {} could not join the job: {}", rank, words));
}

}  // namespace

AddressExchange::AddressExchange(const Config& config)
    : directory_(config.job_directory),
      rank_(config.rank),
      size_(config.role == transport::Role::rank ? config.size : 1),
      launcher_(config.launcher),
      join_timeout_(config.join_timeout),
      gather_(config.gather),
      rejoin_state_(config.rejoin_state) {
  if (launcher_ != nullptr) meeting_ = launcher_->next_meeting(Clock::now() + join_timeout_);
  if (size_ == 1 || launcher_ != nullptr || gather_) return;
  if (::access(directory_.c_str(), W_OK | X_OK) != 0) refuse(directory_);
  if (rejoin_state_ != nullptr) meeting_ = rejoin_state_->generation;
  while (rejoin_state_ == nullptr && ::access(file_of(rank_).c_str(), F_OK) == 0) ++meeting_;
}

std::string AddressExchange::meeting_place() const {
  const std::string place = fmt::format("{}/{}", directory_, meeting_);
  const bool is_abstract = (gather_ || launcher_ != nullptr) && place.starts_with('@');
  return is_abstract ? place : std::filesystem::absolute(place).string();
}

std::string AddressExchange::file_of(Rank rank) const {
  return fmt::format("{}.{}", meeting_place(), rank);
}

// A file counts once its line is complete.
std::string AddressExchange::await_file(Rank rank, Time deadline) const {
  std::string line;
  while (!std::getline(std::ifstream(file_of(rank)), line).good()) {
    if (rejoin_state_ != nullptr && rejoin_state_->is_cancelled()) {
      throw Error(Errc::peer_lost, fmt::format("rank {} did not come back to the job", rank));
    }
    if (Clock::now() >= deadline) {
      throw Error(Errc::peer_unreachable,
                  fmt::format("rank {} did not join the job in time; check that it runs and has "
                              "the same ORIEL_JOB_DIR, or raise ORIEL_JOIN_TIMEOUT_MS",
                              rank));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return line;
}

std::vector<std::string> AddressExchange::exchange(const std::string& address,
                                                   Time deadline) const {
  if (size_ == 1) return {address};
  const std::string prefix = version_prefix();
  const std::string own_line = prefix + address;
  std::vector<std::string> addresses(size_);
  if (gather_) {
    has_gathered_ = true;
    addresses = gather_lines(gather_, size_, own_line);
  } else if (launcher_ != nullptr) {
    launcher_->tell(meeting_, own_line, deadline);
    addresses = launcher_->hear(meeting_, deadline);
  } else if (!(std::ofstream(file_of(rank_)) << own_line << std::endl)) {
    refuse(directory_);
  }
  for (Rank rank = 0; rank < size_; ++rank) {
    if (launcher_ == nullptr && !gather_) addresses[rank] = await_file(rank, deadline);
    has_heard_excuse_ = !addresses[rank].starts_with(prefix);
    if (has_heard_excuse_) pass_on(rank, addresses[rank]);
    addresses[rank].erase(0, prefix.size());
  }
  return addresses;
}

void AddressExchange::excuse(const Error& error) const {
  if (size_ == 1 || has_gathered_) return;
  const bool is_blameless =
      has_heard_excuse_ || is_peers_fault(static_cast<Errc>(error.code().value()));
  record_failure_to_join(is_blameless ? ExitReason::lost_peer : ExitReason::left);
  const std::string line = fmt::format("{}{} {}", excuse_mark, error.code().value(), error.what());
  if (gather_) return void(gather_lines(gather_, size_, line));
  if (launcher_ != nullptr) return launcher_->tell(meeting_, line, Clock::now() + join_timeout_);
  if (::access(file_of(rank_).c_str(), F_OK) != 0) std::ofstream(file_of(rank_)) << line << '\n';
}

}  // namespace oriel::dataplane
