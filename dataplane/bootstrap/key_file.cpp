#include "dataplane/bootstrap/key_file.hpp"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "dataplane/bootstrap/option.hpp"
#include "drivers/survey/machine.hpp"

namespace oriel::dataplane {
namespace {

/// What lets a user who is neither a file's owner nor in its group read or write it.
enum class OutsideAccess : std::uint8_t {
  none,
  mode,            ///< The mode's bits for others, and search permission on every parent.
  mode_and_links,  ///< The same bits, and a hard link that may be in any directory.
  acl,             ///< An entry for that user in the file's access control list.
};

/// What a file or a directory allows a user who is in none of its groups.
class Permissions {
 public:
  Permissions(const std::filesystem::path& path, const struct stat& status)
      : owner_(status.st_uid), mode_(status.st_mode) {
    std::vector<char> acl(XATTR_SIZE_MAX);
    acl.resize(std::max<ssize_t>(
        ::getxattr(path.c_str(), "system.posix_acl_access", acl.data(), acl.size()), 0));
    // With an ACL, the mode's group bits are the mask, which limits every named entry.
    const unsigned mask = (mode_ & S_IRWXG) >> 3;
    posix_acl_xattr_entry entry{};
    for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= acl.size();
         at += sizeof entry) {
      std::memcpy(&entry, &acl[at], sizeof entry);
      if (le16toh(entry.e_tag) == ACL_USER && mask != 0) {
        named_users_[le32toh(entry.e_id)] = le16toh(entry.e_perm) & mask;
      }
    }
  }

  [[nodiscard]] const std::map<uid_t, unsigned>& named_users() const { return named_users_; }

  [[nodiscard]] bool allows_any(uid_t user, unsigned rights) const {
    if (user == owner_) return true;
    const auto named = named_users_.find(user);
    return ((named != named_users_.end() ? named->second : mode_ & S_IRWXO) & rights) != 0;
  }

 private:
  uid_t owner_;
  mode_t mode_;
  std::map<uid_t, unsigned> named_users_;
};

std::vector<Permissions> directories_above(std::filesystem::path path) {
  std::vector<Permissions> directories;
  while (path.has_relative_path()) {
    path = path.parent_path();
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0) directories.emplace_back(path, status);
  }
  return directories;
}

// `path` is canonical. Root and the user of this process are not outsiders.
OutsideAccess outside_access(const std::filesystem::path& path, const struct stat& status) {
  const Permissions file(path, status);
  const std::vector<Permissions> directories = directories_above(path);

  // Every user whom an ACL on the path names, and -1 to stand for all the rest.
  std::set<uid_t> outsiders{static_cast<uid_t>(-1)};
  const auto add_users_of = [&](const Permissions& permissions) {
    for (const auto& [user, rights] : permissions.named_users()) outsiders.insert(user);
  };
  add_users_of(file);
  std::ranges::for_each(directories, add_users_of);
  for (const uid_t insider : {uid_t{0}, ::geteuid(), status.st_uid}) outsiders.erase(insider);

  OutsideAccess access = OutsideAccess::none;
  for (const uid_t user : outsiders) {
    const bool can_search = std::ranges::all_of(directories, [user](const Permissions& directory) {
      return directory.allows_any(user, ACL_EXECUTE);
    });
    if (!file.allows_any(user, ACL_READ | ACL_WRITE) || (!can_search && status.st_nlink == 1))
      continue;
    if (file.named_users().contains(user)) return OutsideAccess::acl;
    if (access != OutsideAccess::mode) {
      access = can_search ? OutsideAccess::mode : OutsideAccess::mode_and_links;
    }
  }
  return access;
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
  throw bad_option(
      "other users can read or write the key file '{}'{}; only its owner and its group may. "
      "Replace the key if they may have seen it, and run: chmod {} {}",
      path,
      is_by_acl                       ? ", since its ACL names them"
      : access == OutsideAccess::mode ? ""
                                      : ", if they can reach another hard link to it",
      is_by_acl ? "go-rwx" : "o-rwx", drivers::survey::shell_quoted(name.native()));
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
    throw bad_option("cannot read the key file '{}': {}", path,
                     std::generic_category().message(errno));
  }
  if (key.size() < least || key.size() > most) {
    throw bad_option("the key file '{}' must hold {} to {} bytes; fill it from /dev/urandom", path,
                     least, most);
  }
  if (!S_ISCHR(status.st_mode)) check_key_is_private(path, status);  // /dev/tty is each user's own
  return key;
}

}  // namespace oriel::dataplane
