// The directory with a recovering job's board, logs and checkpoints, which outlast its ranks.
#pragma once

#include <filesystem>

#include "cli/job.hpp"
#include "cli/job_directory.hpp"
#include "recovery/board.hpp"

namespace oriel::cli {

class RecoveryDirectory {
 public:
  /// Only this user may enter it.
  RecoveryDirectory(const Job& job, const JobDirectory& beside);
  RecoveryDirectory(const RecoveryDirectory&) = delete;
  RecoveryDirectory& operator=(const RecoveryDirectory&) = delete;
  /// Removes it, or says where it is kept.
  ~RecoveryDirectory();

  static std::filesystem::path path_for(const Recovery& recovery, const JobDirectory& beside);

  recovery::Board& board() noexcept { return board_; }
  void keep() noexcept { is_kept_ = true; }

 private:
  std::filesystem::path path_;
  recovery::Board board_;
  bool is_kept_;
};

}  // namespace oriel::cli
