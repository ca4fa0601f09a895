// The page by which a job's ranks and its launcher agree on when to meet again, and on the end.
#pragma once

#include <cstdint>
#include <string>

#include "base/doorbell.hpp"
#include "recovery/files.hpp"

namespace oriel::recovery {

/// Any thread of any process may use it.
class JobControlPage {
 public:
  struct alignas(std::uint64_t) State {
    std::uint32_t meeting = 1;
    std::uint32_t leavers : 31 = 0;  ///< Ranks that have finished, and said so in this meeting.
    std::uint32_t is_final : 1 = 0;  ///< Some rank may have gone, so there is no other meeting.
  };

  static constexpr int most_ranks = 1024;

  /// For the launcher, which has made `directory`.
  static JobControlPage create(const FilePath& directory, int ranks, bool keeps_logs);
  static JobControlPage open(const FilePath& directory);

  [[nodiscard]] State state() const noexcept;
  [[nodiscard]] std::uint32_t restarts() const noexcept;
  [[nodiscard]] bool keeps_logs() const noexcept;
  [[nodiscard]] bool have_all_left() const noexcept;
  /// Rung whenever a meeting is called, or the state becomes final.
  [[nodiscard]] base::Doorbell& bell() const noexcept;

  /// Calls the meeting that a new process will come to. False if it is too late.
  bool announce_restart(int rank) noexcept;
  /// Calls the next meeting, unless `meeting` has been superseded already.
  void call_meeting_after(std::uint32_t meeting) noexcept;
  /// Counts this rank as finished, if that meeting is still on. The last makes the state final.
  bool leave(std::uint32_t meeting) noexcept;
  void make_final() noexcept;
  /// Says that a rank needs no more messages, because it has finished or ended.
  void mark_done(int rank) noexcept;
  [[nodiscard]] bool are_all_done() const noexcept;

  /// Why the job must stop. Only the first counts.
  void set_abort_reason(std::string_view words) noexcept;
  [[nodiscard]] std::string abort_reason() const;

 private:
  struct Page;

  explicit JobControlPage(pools::Mapping mapping) noexcept : mapping_(std::move(mapping)) {}
  [[nodiscard]] Page& page() const noexcept;
  template <class Change>
  bool update(Change change) noexcept;

  pools::Mapping mapping_;
};

}  // namespace oriel::recovery
