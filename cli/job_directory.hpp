// The private directory where a job's ranks find their key and each other.
#pragma once

#include <filesystem>

namespace oriel::cli {

class JobDirectory {
 public:
  /// Makes a fresh directory that only its owner can enter, with a random key in it.
  JobDirectory();
  JobDirectory(const JobDirectory&) = delete;
  JobDirectory& operator=(const JobDirectory&) = delete;
  /// Removes it, and whatever the ranks left there.
  ~JobDirectory();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::filesystem::path key_file() const { return path_ / "key"; }

 private:
  explicit JobDirectory(const std::filesystem::path& parent);

  std::filesystem::path path_;
};

}  // namespace oriel::cli
