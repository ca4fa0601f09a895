#include "dataplane/bootstrap/launched_job.hpp"

#include <fmt/format.h>

#include <utility>

#include "drivers/settings.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::dataplane {

JobSecrets::Seed JobSecrets::random_seed() noexcept {
  using transport::Identity;
  return {Identity::random_nonce(), Identity::random_nonce(), Identity::random_nonce()};
}

std::string JobSecrets::spell(const Seed& seed) {
  return fmt::format("{:02x}{:02x} @oriel-{:02x}", fmt::join(seed[0], ""), fmt::join(seed[1], ""),
                     fmt::join(seed[2], ""));
}

JobSecrets JobSecrets::parse(std::string_view line) {
  const auto [key, socket_prefix] = drivers::split(line, ' ');
  return {std::string(key), std::string(socket_prefix)};
}

LaunchedJob::LaunchedJob(LauncherClient& client)
    : client_(client),
      rank_(client.rank()),
      size_(static_cast<int>(client.size())),
      directory_(client.directory()) {
  if (size_ <= rank_ || std::cmp_greater(size_, transport::token_index_mask)) {
    throw Error(Errc::bad_option, fmt::format("the launcher gives no job size, or one over {}",
                                              transport::token_index_mask));
  }
}

void LaunchedJob::begin_joining() {
  const std::lock_guard lock(mutex_);
  client_.begin_joining();
}

// Meeting 0 hands out the secrets.
const JobSecrets& LaunchedJob::join(Time deadline) {
  const std::lock_guard lock(mutex_);
  if (secrets_) return *secrets_;
  tell(0, rank_ == 0 ? JobSecrets::spell(JobSecrets::random_seed()) : "-", deadline);
  client_.await_barrier(deadline);
  secrets_ = JobSecrets::parse(line_of(0, 0));
  return *secrets_;
}

std::uint64_t LaunchedJob::next_meeting(Time deadline) {
  const std::lock_guard lock(mutex_);
  client_.await_barrier(deadline);
  return ++meetings_;
}

void LaunchedJob::tell(std::uint64_t meeting, const std::string& line, Time deadline) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(told_, meeting) != meeting) client_.publish(meeting, line, deadline);
}

std::vector<std::string> LaunchedJob::hear(std::uint64_t meeting, Time deadline) {
  const std::lock_guard lock(mutex_);
  client_.await_barrier(deadline);
  std::vector<std::string> lines(size_);
  for (Rank rank = 0; rank < size_; ++rank) lines[rank] = line_of(meeting, rank);
  return lines;
}

std::string LaunchedJob::line_of(std::uint64_t meeting, Rank rank) {
  if (std::optional<std::string> line = client_.line_of(meeting, rank)) return *line;
  throw Error(Errc::peer_unreachable,
              fmt::format("rank {} left no address with the launcher; have all ranks make their "
                          "nodes, and call MPI_Init if they do, in one order",
                          rank));
}

}  // namespace oriel::dataplane
