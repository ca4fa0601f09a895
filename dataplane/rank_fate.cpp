#include "dataplane/rank_fate.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "pools/basics.hpp"

namespace oriel::dataplane {
namespace {

std::atomic<int> live_nodes;
/// Spares a program that polls a lost peer a system call each time.
std::atomic<bool> has_fate;

/// Empty outside a job. It takes no heap, since running out of that is one way to fail.
std::array<char, PATH_MAX> fate_path() noexcept {
  const char* directory = std::getenv("ORIEL_JOB_DIR");  // NOLINT(concurrency-mt-unsafe)
  const char* rank = std::getenv("ORIEL_RANK");          // NOLINT(concurrency-mt-unsafe)
  std::array<char, PATH_MAX> path{};
  if (directory != nullptr && rank != nullptr) {
    std::snprintf(path.data(), path.size(), "%s/%s/%s", directory, fates_folder, rank);
  }
  return path;
}

void record_fate(Fate fate) noexcept {
  if (has_fate.exchange(true)) return;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%c%lld", static_cast<char>(fate),
                static_cast<long long>(Clock::now().time_since_epoch().count()));
  const auto path = fate_path();
  ::unlink(path.data());  // A child that ran alone has the rank's variables, and may have left one.
  // Without a record, the launcher goes by the order of the exits.
  [[maybe_unused]] const int ignored = ::symlink(text.data(), path.data());
}

void forget_fate() noexcept {
  ::unlink(fate_path().data());
  has_fate = false;
}

}  // namespace

void record_joining() noexcept {
  if (live_nodes++ == 0) forget_fate();
}

void record_failure_to_join(Fate fate) noexcept {
  if (live_nodes == 0) forget_fate();
  if (live_nodes == 0 || fate == Fate::lost_peer) record_fate(fate);
}

void record_leaving() noexcept {
  if (--live_nodes == 0) record_fate(Fate::left);
}

void record_lost_peer() noexcept { record_fate(Fate::lost_peer); }

}  // namespace oriel::dataplane
