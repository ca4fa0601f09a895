// Lists a directory. The standard library's iterators end the process if the heap is full.
#pragma once

#include <dirent.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace oriel::base {

/// Calls `visit(name)` for each entry but `.` and `..`, in no particular order. It allocates
/// nothing with `new`, and returns why it could not read them all.
template <class Visit>
std::error_code for_each_entry(const char* path, Visit visit) {
  struct Close {
    void operator()(DIR* open) const noexcept { ::closedir(open); }
  };
  const std::unique_ptr<DIR, Close> directory(::opendir(path));
  while (directory) {
    errno = 0;
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(name);
  }
  return {errno, std::generic_category()};
}

/// Removes a directory that holds only files, as far as it can.
inline void remove_directory(const std::string& path) {
  for_each_entry(path.c_str(), [&](std::string_view name) {
    ::unlink(std::string(path).append("/").append(name).c_str());
  });
  ::rmdir(path.c_str());
}

}  // namespace oriel::base
