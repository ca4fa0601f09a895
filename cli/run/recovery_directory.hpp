// The directory with a recovering job's control page, logs and checkpoints. It outlives the ranks.
#pragma once

#include <filesystem>

#include "cli/run/job.hpp"
#include "cli/run/job_directory.hpp"
#include "recovery/job_control_page.hpp"

namespace oriel::cli {

class RecoveryDirectory {
 public:
  /// Only this user may enter it.
  RecoveryDirectory(const Job& job, const JobDirectory& beside);
  /// Removes it, or says where it is kept.
  ~RecoveryDirectory();

  static std::filesystem::path path_for(const Recovery& recovery, const JobDirectory& beside);

  recovery::JobControlPage& control_page() noexcept { return control_page_; }
  void keep() noexcept { is_kept_ = true; }

 private:
  std::filesystem::path path_;
  recovery::JobControlPage control_page_;
  bool is_kept_;
};

}  // namespace oriel::cli
