#include "dataplane/bootstrap/key_file.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdio>
#include <memory>
#include <oriel/error.hpp>

#include "dataplane/bootstrap/file_access.hpp"

namespace oriel::dataplane {
namespace {

std::string quoted_for_shell(const std::string& word) {
  return fmt::format("'{}'", boost::replace_all_copy(word, "'", R"('\'')"));
}

void check_key_is_private(const std::string& path, const struct stat& status) {
  // Nobody can open by name what has no path that resolves: a pipe or a deleted file behind
  // /dev/fd, or a file in a directory that is closed even to this process.
  std::error_code has_no_name;
  const std::filesystem::path real = std::filesystem::canonical(path, has_no_name);
  if (has_no_name && status.st_nlink <= 1) return;
  const std::filesystem::path name = has_no_name ? std::filesystem::absolute(path) : real;

  const OutsideAccess access = outside_access(name, status);
  if (access == OutsideAccess::none) return;
  const bool is_by_acl = access == OutsideAccess::acl;
  throw Error(
      Errc::bad_option,
      fmt::format("other users can read or write the key file '{}'{}; only its owner and its group "
                  "may. Replace the key if they may have seen it, and run: chmod {} {}",
                  path,
                  is_by_acl                       ? ", since its ACL names them"
                  : access == OutsideAccess::mode ? ""
                                                  : ", if they can reach another hard link to it",
                  is_by_acl ? "go-rwx" : "o-rwx", quoted_for_shell(name)));
}

}  // namespace

std::string read_key(const std::string& path) {
  constexpr std::size_t least = 16;
  constexpr std::size_t most = 4096;
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  std::string key(most + 1, '\0');
  if (file) key.resize(std::fread(key.data(), 1, key.size(), file.get()));
  struct stat status {};
  if (!file || std::ferror(file.get()) != 0 || ::fstat(::fileno(file.get()), &status) != 0) {
    throw Error(Errc::bad_option, fmt::format("cannot read the key file '{}': {}", path,
                                              std::generic_category().message(errno)));
  }
  if (key.size() < least || key.size() > most) {
    throw Error(Errc::bad_option, fmt::format("the key file '{}' must hold {} to {} bytes; fill it "
                                              "from /dev/urandom",
                                              path, least, most));
  }
  if (!S_ISCHR(status.st_mode)) check_key_is_private(path, status);  // /dev/tty is each user's own
  return key;
}

}  // namespace oriel::dataplane
