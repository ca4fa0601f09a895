#include "cli/run/root_cause.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace oriel::cli {
namespace {

using dataplane::ExitReason;

/// How long to wait for a rank that is known to have left before its peers failed.
constexpr std::chrono::seconds wait_for_leaver(10);
/// How long to wait for a rank with no record. It may be unwinding towards its node's destructor,
/// or have died under a wrapper that has yet to exit. It may also be healthy, so this is short.
constexpr std::chrono::seconds wait_for_unknown(2);

}  // namespace

std::optional<RootCause::Record> RootCause::record_of(int rank) const {
  std::error_code absent;
  const std::string text =
      std::filesystem::read_symlink(exit_records_ / std::to_string(rank), absent);
  if (text.empty()) return std::nullopt;
  return Record{static_cast<ExitReason>(text.front()),
                Clock::time_point(Clock::duration(std::strtoll(&text[1], nullptr, 10)))};
}

void RootCause::add(const RankExit& failure) {
  const std::optional<Record> record = record_of(failure.rank);
  const bool is_secondary = record && record->reason == ExitReason::lost_peer;
  failures_.push_back({failure, is_secondary ? std::optional(record->time) : std::nullopt});
}

// An empty optional is less than any other, and the first of equals is taken.
const RootCause::Failed& RootCause::earliest() const {
  return *std::ranges::min_element(failures_, {}, &Failed::lost_peer);
}

Clock::time_point RootCause::wait_until(std::span<const int> running) const {
  if (failures_.empty()) return {};
  const std::optional<Clock::time_point> loss = earliest().lost_peer;
  if (!loss) return {};
  Clock::duration wait{};
  for (const int rank : running) {
    const std::optional<Record> record = record_of(rank);
    if (record && record->time <= *loss) {
      wait = wait_for_leaver;
    } else if (!record || record->reason == ExitReason::left) {
      wait = std::max<Clock::duration>(wait, wait_for_unknown);
    }
  }
  return failures_.front().exit.time + wait;
}

// A killed rank's peers can notice and exit before the kernel has finished with the rank itself. So
// where nothing else tells them apart, a kill outranks what a program does on an error: returning a
// status, or aborting on an uncaught exception.
RankExit RootCause::first_cause() const {
  const Failed& first = earliest();
  if (first.lost_peer) return first.exit;
  const auto killed = std::ranges::find_if(failures_, [&](const Failed& other) {
    return !other.lost_peer && other.exit.was_killed() &&
           other.exit.time <= first.exit.time + settling_time;
  });
  return (killed != failures_.end() ? *killed : first).exit;
}

}  // namespace oriel::cli
