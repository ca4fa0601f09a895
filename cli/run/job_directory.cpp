#include "cli/run/job_directory.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "cli/failure.hpp"
#include "dataplane/bootstrap/exit_record.hpp"

namespace oriel::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t key_bytes = 32;
constexpr std::size_t name_bytes = 6;

// Ranks bind Unix sockets in the job's directory, and a socket's whole path must fit in 107 bytes.
constexpr std::size_t longest_parent = 54;

fs::path short_temporary_directory() {
  const char* const chosen = std::getenv("TMPDIR");
  if (chosen == nullptr || *chosen == '\0') return "/tmp";
  const fs::path parent = fs::absolute(chosen);
  return parent.native().size() <= longest_parent ? parent : "/tmp";
}

template <std::size_t count>
std::array<std::uint8_t, count> random_bytes() {
  std::array<std::uint8_t, count> bytes{};
  checked(getentropy(bytes.data(), count), "cannot draw random bytes");
  return bytes;
}

std::string random_name() {
  return fmt::format("oriel-{:02x}", fmt::join(random_bytes<name_bytes>(), ""));
}

void write_key(const fs::path& path) {
  const auto key = random_bytes<key_bytes>();
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(key.data()), key.size()).flush()) {
    throw Failure(exit_status::launcher_failed,
                  fmt::format("cannot write '{}': {}", path.native(), std::strerror(errno)));
  }
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace

JobDirectory::JobDirectory() : path_(short_temporary_directory() / random_name()) {}

JobDirectory::~JobDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void JobDirectory::create() const {
  if (mkdir(path_.c_str(), S_IRWXU) != 0) {
    const char* const reason = std::strerror(errno);
    throw Failure(exit_status::launcher_failed,
                  fmt::format("cannot make a directory in '{}': {}; set TMPDIR to a writable one",
                              path_.parent_path().native(), reason));
  }
  write_key(key_file());
  checked(mkdir(exit_records().c_str(), S_IRWXU), "cannot make a folder in the job's directory");
}

fs::path JobDirectory::exit_records() const { return path_ / dataplane::exit_records_folder; }

}  // namespace oriel::cli
