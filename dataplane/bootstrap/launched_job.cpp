#include "dataplane/bootstrap/launched_job.hpp"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>

namespace oriel::dataplane {
namespace {

std::string line_from(const JobSecrets::Record& record) {
  return boost::algorithm::hex(std::string(reinterpret_cast<const char*>(&record), sizeof record));
}

// Any other line gives a record of no format.
JobSecrets::Record record_from(const std::string& line) {
  JobSecrets::Record record{.format = {}};
  if (line.size() == 2 * sizeof record &&
      line.find_first_not_of("0123456789ABCDEF") == std::string::npos) {
    boost::algorithm::unhex(line, reinterpret_cast<char*>(&record));
  }
  return record;
}

}  // namespace

JobSecrets JobSecrets::agree(transport::GroupKeyAgreement& agreement, const Round& round) {
  using Value = transport::GroupKeyAgreement::Value;
  const auto publish = [&](std::uint64_t number, const Value& mine) {
    return [record_of = round(number, {.value = mine})](Rank rank) {
      const Record record = record_of(rank);
      if (record.format == Record().format) return record.value;
      throw Error(Errc::protocol_violation,
                  fmt::format("rank {} runs another release of Oriel; run one on all ranks", rank));
    };
  };
  const auto public_key_of = publish(0, agreement.public_key());
  const Value first_public_key = public_key_of(0);
  const Value key = agreement.key(publish(1, agreement.share(public_key_of)));
  return {fmt::format("{:02x}", fmt::join(key, "")),
          socket_prefix_from(std::span(first_public_key).first<16>())};
}

std::string socket_prefix_from(std::span<const std::uint8_t, 16> random) {
  return fmt::format("@oriel-{:02x}", fmt::join(random, ""));
}

// The first generations are the rounds of the agreement.
const JobSecrets& LaunchedJob::join(Time deadline) {
  const std::lock_guard lock(mutex_);
  if (secrets_) return *secrets_;
  if (!agreement_) agreement_.emplace(rank, size);
  secrets_ = JobSecrets::agree(*agreement_, [&](std::uint64_t generation, const auto& mine) {
    publish(generation, line_from(mine), deadline);
    await_barrier(deadline);
    return [this, generation](Rank source) { return record_from(line_of(generation, source)); };
  });
  agreement_.reset();
  return *secrets_;
}

std::uint64_t LaunchedJob::next_generation(Time deadline) {
  const std::lock_guard lock(mutex_);
  await_barrier(deadline);
  return next_generation_++;
}

void LaunchedJob::publish(std::uint64_t generation, const std::string& line, Time deadline) {
  const std::lock_guard lock(mutex_);
  if (generation < first_unpublished_) return;
  first_unpublished_ = generation + 1;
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
