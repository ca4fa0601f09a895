#include "dataplane/roster.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "drivers/settings.hpp"

namespace oriel::dataplane {
namespace {

[[noreturn]] void refuse(const std::string& directory) {
  throw Error(Errc::bad_option,
              fmt::format("cannot write in the job directory '{}': {}; check ORIEL_JOB_DIR",
                          directory, std::generic_category().message(errno)));
}

constexpr char excuse_mark = '!';

[[noreturn]] void pass_on(Rank rank, std::string_view excuse) {
  const auto [cause, words] = drivers::split(excuse.substr(1), ' ');
  throw Error(static_cast<Errc>(drivers::parse_number("a rank's error", cause, 1, 255)),
              fmt::format("rank {} could not join the job: {}", rank, words));
}

}  // namespace

Roster::Roster(std::string directory, Rank rank, int size)
    : directory_(std::move(directory)), rank_(rank), size_(size) {
  if (size == 1) return;
  if (::access(directory_.c_str(), W_OK | X_OK) != 0) refuse(directory_);
  while (::access(file_of(rank).c_str(), F_OK) == 0) ++meeting_;
}

std::string Roster::meeting_place() const { return fmt::format("{}/{}", directory_, meeting_); }

std::string Roster::file_of(Rank rank) const { return fmt::format("{}.{}", meeting_place(), rank); }

// A file counts once its line is complete.
std::vector<std::string> Roster::exchange(const std::string& address, Time deadline) const {
  if (size_ == 1) return {address};
  if (!(std::ofstream(file_of(rank_)) << address << std::endl)) refuse(directory_);
  std::vector<std::string> addresses(size_);
  for (Rank rank = 0; rank < size_; ++rank) {
    while (!std::getline(std::ifstream(file_of(rank)), addresses[rank]).good()) {
      if (Clock::now() >= deadline) {
        throw Error(Errc::peer_unreachable,
                    fmt::format("rank {} did not join the job in time; check that it runs and has "
                                "the same ORIEL_JOB_DIR, or raise ORIEL_JOIN_TIMEOUT_MS",
                                rank));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (addresses[rank].starts_with(excuse_mark)) pass_on(rank, addresses[rank]);
  }
  return addresses;
}

void Roster::excuse(const Error& error) const {
  if (size_ == 1 || ::access(file_of(rank_).c_str(), F_OK) == 0) return;
  std::ofstream(file_of(rank_)) << fmt::format("{}{} {}\n", excuse_mark, error.code().value(),
                                               error.what());
}

}  // namespace oriel::dataplane
