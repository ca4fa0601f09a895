#include "dataplane/bootstrap/file_access.hpp"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <vector>

namespace oriel::dataplane {
namespace {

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

}  // namespace

OutsideAccess outside_access(const std::filesystem::path& path, const struct stat& status) {
  const Permissions file(path, status);
  const std::vector<Permissions> directories = directories_above(path);

  // Every user whom an ACL on the way names, and one who stands for all the rest.
  std::set<uid_t> outsiders{static_cast<uid_t>(-1)};
  const auto add_users_of = [&](const Permissions& permissions) {
    for (const auto& [user, rights] : permissions.named_users()) outsiders.insert(user);
  };
  add_users_of(file);
  std::ranges::for_each(directories, add_users_of);
  for (const uid_t insider : {uid_t{0}, ::geteuid(), status.st_uid}) outsiders.erase(insider);

  OutsideAccess access = OutsideAccess::none;
  for (const uid_t user : outsiders) {
    const bool has_way = std::ranges::all_of(directories, [user](const Permissions& directory) {
      return directory.allows_any(user, ACL_EXECUTE);
    });
    if (!file.allows_any(user, ACL_READ | ACL_WRITE) || (!has_way && status.st_nlink == 1))
      continue;
    if (file.named_users().contains(user)) return OutsideAccess::acl;
    if (access != OutsideAccess::mode) {
      access = has_way ? OutsideAccess::mode : OutsideAccess::mode_and_links;
    }
  }
  return access;
}

}  // namespace oriel::dataplane
