// Records the outcomes that timing decides, and after a restart dictates them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <optional>

#include "recovery/event_logger.hpp"

namespace oriel::recovery {

/// A call first asks for its ruling. If it is free, it then records a hit or a miss.
class DeterminantLog {
 public:
  struct Ruling {
    enum class Kind { free, miss, hit };

    Kind kind = Kind::free;
    Status answer{};
  };
  /// What a checkpoint needs.
  struct Position {
    Number prologue_end = 0;  ///< The events up to and with `restore`, which every life replays.
    Number next = 0;
    std::uint64_t misses_taken = 0;  ///< From that event.
  };
  /// The fate of a receive that never had a message.
  static constexpr Rank withdrawn = -2;

  DeterminantLog(EventLogger& logger, const std::optional<Position>& bookmark);

  /// Throws `diverged`.
  Ruling ask(const CallSignature& question) {
    return replay_.empty() ? Ruling() : replay(question);
  }
  void record_hit(const CallSignature& question, const Status& answer) {
    append(Determinant(question, answer));
    is_secure_ = false;
  }
  void record_miss() noexcept {
    ++misses_;
    is_secure_ = false;
  }
  /// For a call that timing has no say in. It serves to find a divergence.
  void note(const CallSignature& question) {
    replay_.empty() ? append(Determinant(question)) : void(replay(question));
  }

  /// The source that a wildcard receive matched in an earlier life, or `withdrawn`.
  [[nodiscard]] std::optional<Rank> fate_of(std::uint64_t receive) {
    return fates_.empty() ? std::nullopt : take_fate(receive);
  }
  void record_match(std::uint64_t receive, Rank source) {
    record_hit({.call = Call::match, .subject = receive, .source = source}, {0, 0, 0});
  }

  void note_thread(const void* thread) {
    if (thread != thread_ && !is_threaded_) [[unlikely]]
      meet_thread(thread);
  }
  /// With one thread, all that was sent before the last event is in the logs.
  [[nodiscard]] bool forbids_new_sends() const noexcept {
    return !replay_.empty() && !is_threaded_;
  }

  /// Call before anything leaves the rank.
  void secure() {
    if (!is_secure_) secure_now();
  }

  /// The program has called `restore`.
  void end_prologue();
  /// Everything before it is safe.
  Position bookmark();
  void drop_before(const Position& bookmark) { logger_.drop(bookmark.prologue_end, bookmark.next); }

  /// Throws `diverged` if an earlier life went further.
  void check_ended() const;
  /// Throws `diverged`, with the place and what the program does now.
  [[noreturn]] void diverge(std::string_view deed) const;

 private:
  void append(const Determinant& event) {
    if (misses_ != 0) append_misses();
    logger_.append(event);
    ++end_;
  }
  void meet_thread(const void* thread);
  void append_misses();
  void secure_now();
  Ruling replay(const CallSignature& question);
  std::optional<Rank> take_fate(std::uint64_t receive);
  [[noreturn]] void diverge(const CallSignature& question) const;

  EventLogger& logger_;
  Position start_;
  Number end_ = 0;
  std::uint64_t misses_ = 0;  // not yet appended
  bool is_secure_ = true;
  bool is_threaded_ = false;
  const void* thread_ = nullptr;

  std::deque<NumberedDeterminant> replay_;
  std::uint64_t misses_taken_ = 0;  // from the first of those
  boost::unordered_flat_map<std::uint64_t, Rank> fates_;
};

}  // namespace oriel::recovery
