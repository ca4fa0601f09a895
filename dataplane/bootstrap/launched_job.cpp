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

std::string JobSecrets::format(const Seed& seed) {
  return fmt::format("{:02x}{:02x} @oriel-{:02x}", fmt::join(seed[0], ""), fmt::join(seed[1], ""),
                     fmt::join(seed[2], ""));
}

JobSecrets JobSecrets::parse(std::string_view line) {
  const auto [key, socket_prefix] = drivers::split(line, ' ');
  return {std::string(key), std::string(socket_prefix)};
}

// Generation 0 hands out the secrets.
const JobSecrets& LaunchedJob::join(Time deadline) {
  const std::lock_guard lock(mutex_);
  if (secrets_) return *secrets_;
  publish(0, rank == 0 ? JobSecrets::format(JobSecrets::random_seed()) : "-", deadline);
  await_barrier(deadline);
  secrets_ = JobSecrets::parse(line_of(0, 0));
  return *secrets_;
}

std::uint64_t LaunchedJob::next_generation(Time deadline) {
  const std::lock_guard lock(mutex_);
  await_barrier(deadline);
  return ++generations_;
}

void LaunchedJob::publish(std::uint64_t generation, const std::string& line, Time deadline) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_published_, generation) != generation)
    put_and_fence(generation, line, deadline);
}

std::vector<std::string> LaunchedJob::collect(std::uint64_t generation, Time deadline) {
  const std::lock_guard lock(mutex_);
  await_barrier(deadline);
  std::vector<std::string> lines(size);
  for (Rank source = 0; source < size; ++source) lines[source] = line_of(generation, source);
  return lines;
}

std::string LaunchedJob::line_of(std::uint64_t generation, Rank source) {
  if (std::optional<std::string> line = get(generation, source)) return *line;
  throw Error(Errc::peer_unreachable,
              fmt::format("rank {} left no address with the launcher; have all ranks make their "
                          "nodes, and call MPI_Init if they do, in one order",
                          source));
}

}  // namespace oriel::dataplane
