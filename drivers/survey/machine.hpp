// Reads what this machine offers the process, from sysfs and /proc. It changes nothing.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oriel::drivers::survey {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Something that keeps a wire from working.
struct Obstacle {
  std::string problem;
  std::vector<std::string> commands{};  ///< Shell commands that fix it, in order, if any do.
};

class Obstacles : public std::vector<Obstacle> {
 public:
  void add(std::optional<Obstacle> obstacle) {
    if (obstacle) push_back(std::move(*obstacle));
  }
};

/// A Linux capability, with its bit in the kernel's masks and its name for `setcap`.
struct Capability {
  static const Capability dac_read_search, net_admin, net_raw, ipc_lock, sys_rawio, sys_admin;

  int bit;
  const char* name;
};

/// `word`, quoted so that a shell takes it literally.
std::string shell_quoted(std::string_view word);

/// Paths are absolute, and are looked up under `root`. What is missing reads as empty.
class Machine {
 public:
  explicit Machine(std::filesystem::path root = "/") : root_(std::move(root)) {}

  [[nodiscard]] bool has(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> lines(const std::string& path) const;
  /// A file's first line.
  [[nodiscard]] std::string text(const std::string& path) const;
  /// The number that a file starts with, which may be hexadecimal after `0x`.
  [[nodiscard]] long long number(const std::string& path, long long otherwise = 0) const;
  /// The last name in a symbolic link's target.
  [[nodiscard]] std::string link(const std::string& path) const;
  /// The names in a directory, sorted.
  [[nodiscard]] std::vector<std::string> names(const std::string& directory) const;

  /// `command`, with `sudo` before it where that is needed.
  [[nodiscard]] std::string as_root(const std::string& command) const;
  /// The command that writes `value` to a file of root's.
  [[nodiscard]] std::string writing(std::string_view value, const std::string& path) const;

  // Each of these gives nothing if all is well.

  [[nodiscard]] std::optional<Obstacle> check_capabilities(
      std::initializer_list<Capability> needed) const;
  /// Whether the process may pin this much.
  [[nodiscard]] std::optional<Obstacle> check_memlock(std::size_t bytes) const;
  /// Whether the process may read and write a device file.
  [[nodiscard]] std::optional<Obstacle> check_access(const std::string& path) const;

 private:
  [[nodiscard]] std::filesystem::path locate(const std::string& path) const;
  /// The first word after `label`, on the line that starts with it.
  [[nodiscard]] std::string field(const std::string& path, std::string_view label) const;
  [[nodiscard]] bool holds(Capability capability) const;

  std::filesystem::path root_;
};

}  // namespace oriel::drivers::survey
