// The private directory where a job's ranks find their key and each other.
#pragma once

#include <filesystem>

namespace oriel::cli {

class JobDirectory {
 public:
  /// Only chooses a random name. So two processes can both be ready to remove the directory
  /// before it exists, and killing one at any moment leaves nothing.
  JobDirectory();
  JobDirectory(const JobDirectory&) = delete;
  JobDirectory& operator=(const JobDirectory&) = delete;
  /// Removes the directory, and whatever the ranks left there.
  ~JobDirectory();

  /// Makes the directory, which only its owner can enter, with a random key in it.
  void create() const;

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::filesystem::path key_file() const { return path_ / "key"; }
  /// Where the ranks record why they left.
  [[nodiscard]] std::filesystem::path fates() const;

 private:
  std::filesystem::path path_;
};

}  // namespace oriel::cli
