#include "cli/job_directory.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "cli/failure.hpp"

namespace oriel::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t key_bytes = 32;

// Ranks bind Unix sockets in the job's directory, and a socket's whole path must fit in 107 bytes.
constexpr std::size_t longest_parent = 60;

fs::path short_temporary_directory() {
  const char* const chosen = std::getenv("TMPDIR");
  if (chosen == nullptr || *chosen == '\0') return "/tmp";
  const fs::path parent = fs::absolute(chosen);
  return parent.native().size() <= longest_parent ? parent : "/tmp";
}

fs::path make_private_directory(const fs::path& parent) {
  std::string name = parent / "oriel-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Failure(exit_status::launcher_failed,
                  fmt::format("cannot make a directory in '{}': {}; set TMPDIR to a writable one",
                              parent.native(), std::strerror(errno)));
  }
  return name;
}

void write_key(const fs::path& path) {
  std::array<char, key_bytes> key{};
  checked(getentropy(key.data(), key.size()), "cannot draw the job's key");
  std::ofstream file(path, std::ios::binary);
  if (!file.write(key.data(), key.size()).flush()) {
    throw Failure(exit_status::launcher_failed,
                  fmt::format("cannot write '{}': {}", path.native(), std::strerror(errno)));
  }
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace

// Delegating makes the destructor run if the key cannot be written.
JobDirectory::JobDirectory() : JobDirectory(short_temporary_directory()) { write_key(key_file()); }

JobDirectory::JobDirectory(const fs::path& parent) : path_(make_private_directory(parent)) {}

JobDirectory::~JobDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace oriel::cli
