// Keeps lazy `lock_all` epochs, which take their locks on first use, from starving a writer.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <oriel/types.hpp>
#include <vector>

#include "base/basics.hpp"
#include "base/list.hpp"

namespace oriel::rma {

class ReaderBackoff;

/// A lazy epoch that has requested a lock.
struct LazyHolder {
  const void* thread = nullptr;
  ReaderBackoff* backoff = nullptr;  ///< Its window's.
  Time since;                        ///< From when its thread has always had such an epoch.
  base::ListHook hook;
};

/// A lazy epoch's later locks overtake waiting writers, or two epochs could each wait behind a
/// writer that waits for the other. Left at that, overlapping epochs could keep a writer out for
/// ever. So a rank that has overtaken at a part *backs off*: its next epoch on the window takes no
/// lock until a *probe*, an empty shared request, has been through that part's queue.
///
/// The writer may be waiting for a holder that needs this epoch to go on, say to reach a barrier.
/// So a back-off has a time limit, which grows with the writer's *age*: how long this rank has
/// known of it. And the age passes through phases, each twice as long as the last. In every second
/// one nobody backs off, so that a writer which cannot get in anyway slows the readers only by a
/// factor.
///
/// An epoch that is nested in one on another window backs off with the outer epoch's locks held,
/// for which another writer may be waiting. So its limit grows only with the outer epoch's own
/// length. The next outer epoch then *pauses*, with nothing held, until the full limit has passed.
///
/// No deadlock: an epoch that has a lock waits for no queued writer, and a back-off takes nothing
/// and always ends. It delays an epoch, but adds no wait that could close a cycle.
///
/// No starvation: the ranks' ages for one writer come to differ by constants, while phases and
/// limits grow without bound. So there comes a period, several limits long, in which every epoch
/// that overtakes is followed by a back-off much longer than an epoch. Independent ranks then leave
/// gaps in which none holds the part. Ranks that wait for each other inside their epochs end one
/// together, and back off together. Either way the queue moves on. Usually that happens in the
/// first back-off, as soon as the epochs that were open have ended.
///
/// This is one rank's state for one window.
class ReaderBackoff {
 public:
  static constexpr Duration first_limit = std::chrono::milliseconds(20);

  /// Call it before a request that may overtake, so that `note_overtaking` need not allocate.
  void prepare(std::size_t ranks) { parts_.reserve(ranks); }
  void note_overtaking(Rank target) noexcept;
  /// A request has got that part's lock without overtaking.
  void note_served(Rank target) noexcept {
    std::erase_if(parts_, [target](const Overtaken& part) { return part.target == target; });
  }

  /// If not, an epoch may go ahead without the next two calls.
  [[nodiscard]] bool is_due() const noexcept {
    return resume_at_ != Time() || std::ranges::any_of(parts_, &Overtaken::is_recent);
  }
  /// Where an epoch must probe before it takes its first lock, if anywhere. Starts and ends the
  /// back-offs that are due. `outer` is null unless the epoch is nested.
  std::optional<Rank> part_to_probe(Time now, const LazyHolder* outer) noexcept;
  /// For an epoch that is not nested: whether it must still pause.
  bool is_pausing(Time now) noexcept;

 private:
  struct Overtaken {
    Rank target = 0;
    bool is_recent = true;  // overtaken since the last back-off ended
    Duration age{};
    std::optional<Time> aged_at{};
    std::optional<Time> started_at{};  // of its back-off
    Duration limit{};
  };

  void pause_until(Time end) noexcept { resume_at_ = std::max(resume_at_, end); }

  std::vector<Overtaken> parts_;
  Time resume_at_;
};

}  // namespace oriel::rma
