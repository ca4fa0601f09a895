// Works out whether users outside a file's owner and groups can read or write it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>

namespace oriel::dataplane {

/// What lets such a user in.
enum class OutsideAccess : std::uint8_t {
  none,
  mode,            ///< The bits for others, with a way through every directory above.
  mode_and_links,  ///< The same bits, and a hard link that may be in any directory.
  acl,             ///< An entry for that user in the file's access control list.
};

/// `path` is the file's canonical path, and `status` is its own. Root and this process's user are
/// no outsiders.
OutsideAccess outside_access(const std::filesystem::path& path, const struct stat& status);

}  // namespace oriel::dataplane
