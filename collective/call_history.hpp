// Finds the ranks of a group that have made different collective calls.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "collective/revocation.hpp"

namespace oriel::collective {

/// Ranks that agree should pay nothing for the check, so it has two halves.
///
/// A collective's messages are tagged with a hash of every call that their sender has made in the
/// group. A rank whose calls differ has another tag, so it never takes those messages: it waits.
///
/// A rank that has waited for a while then reports its calls to the rank that it waits for, which
/// compares them with its own, now or when it gets that far, and revokes the group if they differ.
/// Ranks that agree cannot wait for each other in a cycle, so every such wait ends in a revocation.
///
/// Only recent calls are kept. Once a collective has heard from every rank, their tags were equal,
/// and all calls up to it are *confirmed*. A scan or a call with a root confirms nothing, and ranks
/// that differ in one may never wait. So a rank that ends with unconfirmed calls reports them to
/// the next rank.
class CallHistory {
 public:
  CallHistory(match::Matcher& matcher, GroupMembership self, Revocation& revocation) noexcept
      : notices_(matcher), revocation_(revocation), membership_(self) {}

  /// This rank starts a collective.
  void add(const Call& call);
  /// The tag of that collective's messages.
  [[nodiscard]] Tag tag() const noexcept { return first_call_tag | hash_ >> 2; }
  /// Whether that collective must synchronize all ranks, so that the history can be emptied.
  [[nodiscard]] bool is_full() const noexcept { return made_ - confirmed_ >= most_unconfirmed; }
  /// That collective has finished, and has synchronized all ranks.
  void confirm() noexcept;
  /// Sends the unconfirmed calls to `rank`, which this rank waits for.
  void report_to(Rank rank);

  /// This rank makes no more calls. With `is_checked`, its last ones are compared.
  void end(Call::Kind kind, bool is_checked);
  /// Compares the reports that have come, with no call from the program.
  void process_notices();
  /// Whether it has ended, and has nothing more to compare.
  [[nodiscard]] bool is_over() const noexcept { return has_ended_ && !notices_.is_listening(); }
  /// No more reports will come from `rank`. Returns whether it was waiting for one.
  bool on_last_report(Rank rank) noexcept;
  /// Whether it found a mismatch with a rank that had already ended, so that no call could fail.
  [[nodiscard]] bool found_late() const noexcept { return found_late_; }

 private:
  static constexpr std::uint64_t most_unconfirmed = 256;

  struct Report {
    transport::Le64 position;  // among the group's collectives, from 0
    Call call;
    std::uint8_t is_from_ended;
  };
  static_assert(sizeof(Report) == 33);

  struct Entry {
    RankCall first;  // the first call at this position that was made or reported
    bool is_from_ended;
  };

  [[nodiscard]] Rank previous() const noexcept {
    return (membership_.rank + membership_.size - 1) % membership_.size;
  }
  void listen();
  void compare(std::uint64_t position, const Entry& entry);

  NoticeChannel<Report, history_tag> notices_;
  Revocation& revocation_;
  GroupMembership membership_;

  std::uint64_t hash_ = 0;
  std::uint64_t made_ = 0;
  std::uint64_t confirmed_ = 0;
  /// The unconfirmed calls: this rank's, and then those of ranks that are ahead of it.
  std::vector<Entry> entries_;
  /// For each rank, the first unconfirmed call that it has not been told of.
  boost::unordered_flat_map<Rank, std::uint64_t> unreported_;

  bool has_ended_ = false;
  bool is_previous_over_ = false;
  bool found_late_ = false;
};

}  // namespace oriel::collective
