// The private directory where a job's ranks find their key and each other.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>

namespace oriel::cli {

class JobDirectory : boost::noncopyable {
 public:
  /// Only chooses a random name. The launcher and the supervisor thus both know the name before the
  /// directory exists, and whichever outlives the other removes it.
  JobDirectory();
  /// Removes the directory, and whatever the ranks left there.
  ~JobDirectory();

  /// Makes the directory, which only its owner can enter, with a random key in it.
  void create() const;

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::filesystem::path key_file() const { return path_ / "key"; }
  /// Where the ranks record why they left. See `dataplane/bootstrap/exit_record.hpp`.
  [[nodiscard]] std::filesystem::path exit_records() const;

 private:
  std::filesystem::path path_;
};

}  // namespace oriel::cli
