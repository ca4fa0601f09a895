#include "cli/run/recovery_directory.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "cli/failure.hpp"

namespace oriel::cli {
namespace {

static_assert(max_ranks <= recovery::JobControlPage::max_ranks);

recovery::JobControlPage make_with_control_page(const std::filesystem::path& path, const Job& job) {
  const std::string what = fmt::format("cannot make the logs' directory '{}'", path.native());
  checked(::mkdir(path.c_str(), S_IRWXU), what.c_str());
  try {
    return recovery::JobControlPage::create(path, job.size, job.recovery->keeps_logs);
  } catch (...) {
    ::rmdir(path.c_str());
    throw;
  }
}

}  // namespace

std::filesystem::path RecoveryDirectory::path_for(const Recovery& recovery,
                                                  const JobDirectory& beside) {
  const std::filesystem::path parent =
      recovery.parent ? std::filesystem::absolute(*recovery.parent) : beside.path().parent_path();
  return parent / (beside.path().filename() += "-logs");
}

RecoveryDirectory::RecoveryDirectory(const Job& job, const JobDirectory& beside)
    : path_(path_for(*job.recovery, beside)),
      control_page_(make_with_control_page(path_, job)),
      is_kept_(job.recovery->keeps_logs) {}

RecoveryDirectory::~RecoveryDirectory() {
  std::error_code ignored;
  if (is_kept_) {
    std::fprintf(stderr, "oriel: the job's logs are kept in '%s'\n", path_.c_str());
  } else {
    std::filesystem::remove_all(path_, ignored);
  }
}

}  // namespace oriel::cli
