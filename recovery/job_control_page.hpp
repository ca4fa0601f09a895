// The shared page through which a job's launcher and ranks coordinate restarts and the job's end.
#pragma once

#include <cstdint>
#include <string>

#include "base/doorbell.hpp"
#include "recovery/files.hpp"

namespace oriel::recovery {

/// All ranks join the job anew in each generation. The launcher begins one when it restarts a rank.
/// Any thread of any process may use the page.
///
/// If a full disk refuses a write, the page is shared no more. The job is then over for that
/// process: the state is final, and the disk is the reason to abort.
class JobControlPage {
 public:
  struct alignas(std::uint64_t) State {
    std::uint32_t generation = 1;
    std::uint32_t ranks_left : 31 = 0;  ///< Counted anew in each generation.
    std::uint32_t is_final : 1 = 0;     ///< Some rank may have exited, so no generation can follow.
  };

  static constexpr int max_ranks = 1024;

  /// For the launcher, which has made `directory`.
  static JobControlPage create(const FilePath& directory, int ranks, bool keeps_logs);
  static JobControlPage open(const FilePath& directory);

  [[nodiscard]] State state() const noexcept;
  [[nodiscard]] std::uint32_t restarts() const noexcept;
  [[nodiscard]] bool keeps_logs() const noexcept;
  [[nodiscard]] bool have_all_left() const noexcept;
  /// Throws `log_failed` if the page is shared no more.
  void check_shared() const { file_.check_written(path_); }
  /// Rung whenever the state changes.
  [[nodiscard]] base::Doorbell& doorbell() const noexcept;

  /// Begins the generation that the rank's new process will join. False if the state is final.
  bool announce_restart(int rank) noexcept;
  /// Begins the next generation, unless `generation` has been superseded already.
  void advance_generation(std::uint32_t generation) noexcept;
  /// Counts this rank as finished, if `generation` is still the current one. The last makes the
  /// state final.
  bool leave(std::uint32_t generation) noexcept;
  void make_final() noexcept;
  /// Says that a rank needs no more messages, because it has finished or ended.
  void mark_done(int rank) noexcept;
  [[nodiscard]] bool are_all_done() const noexcept;

  /// Asks the launcher to stop the job. Only the first reason is kept.
  void set_abort_reason(std::string_view reason) noexcept;
  [[nodiscard]] std::string abort_reason() const;

 private:
  struct Page;

  JobControlPage(FilePath path, MappedFile file) noexcept
      : path_(std::move(path)), file_(std::move(file)) {}
  [[nodiscard]] Page& page() const noexcept;
  template <class Change>
  bool update(Change change) noexcept;

  FilePath path_;
  MappedFile file_;
};

}  // namespace oriel::recovery
