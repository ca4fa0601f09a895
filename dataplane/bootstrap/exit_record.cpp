#include "dataplane/bootstrap/exit_record.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/basics.hpp"

namespace oriel::dataplane {
namespace {

std::atomic<int> live_nodes;
std::atomic<bool> has_recorded_leaving;
/// When a peer error was last recorded, or zero.
std::atomic<Time> lost_peer_at;
/// Spares a program that polls a lost peer the system calls of a new record each time.
constexpr std::chrono::milliseconds renewal_interval(10);

/// Empty outside a job. It does not allocate, since a full heap may be why the rank is failing.
std::array<char, PATH_MAX> record_path() noexcept {
  const char* directory = std::getenv("ORIEL_JOB_DIR");  // NOLINT(concurrency-mt-unsafe)
  const char* rank = std::getenv("ORIEL_RANK");          // NOLINT(concurrency-mt-unsafe)
  std::array<char, PATH_MAX> path{};
  if (directory != nullptr && rank != nullptr) {
    std::snprintf(path.data(), path.size(), "%s/%s/%s", directory, exit_records_folder, rank);
  }
  return path;
}

void write_record(ExitReason reason) noexcept {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%c%lld", static_cast<char>(reason),
                static_cast<long long>(Clock::now().time_since_epoch().count()));
  const auto path = record_path();
  ::unlink(path.data());  // An earlier record, perhaps of a child that has the rank's variables.
  // Without a record, the launcher goes by the order of the exits.
  [[maybe_unused]] const int ignored = ::symlink(text.data(), path.data());
}

void erase_record() noexcept {
  ::unlink(record_path().data());
  has_recorded_leaving = false;
  lost_peer_at = Time();
}

void record_left() noexcept {
  if (!has_recorded_leaving.exchange(true) && lost_peer_at.load() == Time())
    write_record(ExitReason::left);
}

}  // namespace

void record_joining() noexcept {
  if (live_nodes++ == 0) erase_record();
}

void record_failure_to_join(ExitReason reason) noexcept {
  if (live_nodes == 0) erase_record();
  if (reason == ExitReason::lost_peer) record_lost_peer();
  if (live_nodes == 0) record_left();
}

void record_leaving() noexcept {
  if (--live_nodes == 0) record_left();
}

// The latest error counts, since the program may have survived an earlier one, such as a server's
// loss.
void record_lost_peer() noexcept {
  const Time now = Clock::now();
  Time last = lost_peer_at;
  if (has_recorded_leaving || now < last + renewal_interval) return;
  if (lost_peer_at.compare_exchange_strong(last, now)) write_record(ExitReason::lost_peer);
}

}  // namespace oriel::dataplane
