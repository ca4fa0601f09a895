// Records the outcomes that timing decides, and after a restart replays them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <optional>

#include "recovery/event_logger.hpp"

namespace oriel::recovery {

/// A call first asks `replay` for its recorded outcome. If there is none, it runs and then records
/// a hit, or a miss if it found nothing. Consecutive misses share one determinant, so polling does
/// not fill the log.
///
/// The logging is pessimistic: every determinant is stable before a later message leaves the rank,
/// so no other rank depends on an outcome that a replay could not repeat.
class DeterminantLog {
 public:
  struct Recorded {
    enum class Kind { none, miss, hit };

    Kind kind = Kind::none;
    Status result{};
  };
  /// Where a replay from a checkpoint resumes.
  struct Position {
    Number prologue_end = 0;  ///< Just past `restore`. Every incarnation replays up to here.
    Number next = 0;
    std::uint64_t misses_taken = 0;  ///< How many of the misses in `next` precede the checkpoint.
  };
  /// The recorded source of a receive that was cancelled.
  static constexpr Rank cancelled = -2;

  DeterminantLog(EventLogger& logger, const std::optional<Position>& position);

  /// Throws `diverged`.
  Recorded replay(const CallSignature& signature) {
    return unreplayed_.empty() ? Recorded() : replay_next(signature);
  }
  /// The next determinant to be replayed, if it is of that call.
  [[nodiscard]] std::optional<CallSignature> next_if(Call call) const noexcept {
    if (unreplayed_.empty()) return std::nullopt;
    const CallSignature next = unreplayed_.front().determinant.signature();
    return next.call == call ? std::optional(next) : std::nullopt;
  }
  void record_hit(const CallSignature& signature, const Status& result) {
    append(Determinant(signature, result));
    is_stable_ = false;
  }
  void record_miss() noexcept {
    ++misses_;
    is_stable_ = false;
  }
  /// For a deterministic call. The record serves only to detect a divergence.
  void record_call(const CallSignature& signature) {
    unreplayed_.empty() ? append(Determinant(signature)) : void(replay_next(signature));
  }

  /// The source that a wildcard receive matched in an earlier incarnation, or `cancelled`.
  [[nodiscard]] std::optional<Rank> recorded_source(std::uint64_t receive) {
    return sources_.empty() ? std::nullopt : take_source(receive);
  }
  void record_match(std::uint64_t receive, Rank source) {
    record_hit({.call = Call::match, .subject = receive, .source = source}, {0, 0, 0});
  }

  /// Whether the wait for this send took over the collectives' steps in an earlier incarnation. It
  /// says so only once, since a send may be waited for again when it is done.
  [[nodiscard]] bool replay_takeover(std::uint64_t send) {
    return !takeovers_.empty() && takeovers_.erase(send) != 0;
  }
  void record_takeover(std::uint64_t send) { record_hit({Call::takeover, send}, {0, 0, 0}); }

  void note_thread(const void* thread) {
    if (thread != thread_ && !is_threaded_) [[unlikely]]
      on_new_thread(thread);
  }
  /// A single thread has logged all that it sent before its last determinant. So until the replay
  /// reaches that one, a send that is not in the log is a divergence.
  [[nodiscard]] bool forbids_new_sends() const noexcept {
    return !unreplayed_.empty() && !is_threaded_;
  }

  /// Call before anything leaves the rank.
  void make_stable() {
    if (!is_stable_) flush();
  }

  /// The program has called `restore`.
  void end_prologue();
  /// Makes every determinant stable, and returns the current position.
  Position position();
  void drop_before(const Position& position) { logger_.drop(position.prologue_end, position.next); }

  [[nodiscard]] bool is_replaying() const noexcept { return !unreplayed_.empty(); }
  /// Throws `diverged` if an earlier incarnation went further.
  void check_replay_complete() const;
  /// Throws `diverged`, naming the position and what the program is doing instead.
  [[noreturn]] void diverge(std::string_view action) const;

 private:
  void append(const Determinant& determinant) {
    if (misses_ != 0) append_misses();
    logger_.append(determinant);
    ++end_;
  }
  void on_new_thread(const void* thread);
  void append_misses();
  void flush();
  Recorded replay_next(const CallSignature& signature);
  std::optional<Rank> take_source(std::uint64_t receive);
  [[noreturn]] void diverge(const CallSignature& signature) const;

  EventLogger& logger_;
  Position start_;
  Number end_ = 0;
  std::uint64_t misses_ = 0;  // not yet appended
  bool is_stable_ = true;
  bool is_threaded_ = false;
  const void* thread_ = nullptr;

  std::deque<NumberedDeterminant> unreplayed_;
  std::uint64_t misses_taken_ = 0;  // of the first in `unreplayed_`
  boost::unordered_flat_map<std::uint64_t, Rank> sources_;
  boost::unordered_flat_set<std::uint64_t> takeovers_;
};

}  // namespace oriel::recovery
