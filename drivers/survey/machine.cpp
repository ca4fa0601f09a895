#include "drivers/survey/machine.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/directory.hpp"

namespace oriel::drivers::survey {

const Capability Capability::dac_read_search{CAP_DAC_READ_SEARCH, "cap_dac_read_search"};
const Capability Capability::net_admin{CAP_NET_ADMIN, "cap_net_admin"};
const Capability Capability::net_raw{CAP_NET_RAW, "cap_net_raw"};
const Capability Capability::ipc_lock{CAP_IPC_LOCK, "cap_ipc_lock"};
const Capability Capability::sys_rawio{CAP_SYS_RAWIO, "cap_sys_rawio"};
const Capability Capability::sys_admin{CAP_SYS_ADMIN, "cap_sys_admin"};

std::filesystem::path Machine::locate(const std::string& path) const {
  return root_ / std::filesystem::path(path).relative_path();
}

bool Machine::has(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::exists(locate(path), ignored);
}

std::vector<std::string> Machine::lines(const std::string& path) const {
  std::ifstream file(locate(path));
  std::vector<std::string> all;
  for (std::string line; std::getline(file, line);) all.push_back(line);
  return all;
}

std::string Machine::text(const std::string& path) const {
  const std::vector<std::string> all = lines(path);
  return all.empty() ? "" : all.front();
}

long long Machine::number(const std::string& path, long long otherwise) const {
  const std::string digits = text(path);
  return digits.empty() ? otherwise : std::strtoll(digits.c_str(), nullptr, 0);
}

std::string Machine::link(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::read_symlink(locate(path), ignored).filename();
}

std::vector<std::string> Machine::names(const std::string& directory) const {
  std::vector<std::string> found;
  base::for_each_entry(locate(directory).c_str(),
                       [&](std::string_view name) { found.emplace_back(name); });
  std::ranges::sort(found);
  return found;
}

std::string Machine::field(const std::string& path, std::string_view label) const {
  std::string word;
  for (const std::string& line : lines(path)) {
    if (line.starts_with(label)) std::istringstream(line.substr(label.size())) >> word;
  }
  return word;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

std::string Machine::as_root(const std::string& command) const {
  return field("/proc/self/status", "Uid:") == "0" ? command : "sudo " + command;
}

std::string Machine::writing(std::string_view value, const std::string& path) const {
  return fmt::format("echo {} | {}", value, as_root("tee " + path));
}

bool Machine::holds(Capability capability) const {
  const std::string mask = field("/proc/self/status", "CapEff:");
  return ((std::strtoull(mask.c_str(), nullptr, 16) >> capability.bit) & 1) != 0;
}

std::optional<Obstacle> Machine::check_capabilities(
    std::initializer_list<Capability> needed) const {
  std::vector<std::string_view> all;
  std::vector<std::string_view> missing;
  for (const Capability capability : needed) {
    all.emplace_back(capability.name);
    if (!holds(capability)) missing.push_back(all.back());
  }
  if (missing.empty()) return std::nullopt;
  // setcap replaces a file's set, so it names them all.
  return Obstacle{fmt::format("the process lacks {}: be root, or grant that to your PROGRAM",
                              fmt::join(missing, ", ")),
                  {as_root(fmt::format("setcap {}+ep PROGRAM", fmt::join(all, ",")))}};
}

std::optional<Obstacle> Machine::check_memlock(std::size_t bytes) const {
  // The capability lifts the limit only in the first user namespace, which maps every user.
  const std::string users = text("/proc/self/uid_map");
  if (holds(Capability::ipc_lock) && (users.empty() || users.ends_with(" 4294967295"))) {
    return std::nullopt;
  }
  const std::string soft = field("/proc/self/limits", "Max locked memory");
  const std::size_t limit = std::strtoull(soft.c_str(), nullptr, 10);
  if (soft.empty() || soft == "unlimited" || limit >= bytes) return std::nullopt;
  return Obstacle{fmt::format("the memlock limit is {} KiB, and a rank pins at least {} MiB",
                              limit >> 10, (bytes + mebibyte - 1) / mebibyte),
                  {as_root("prlimit --memlock=unlimited --pid $$")}};
}

std::optional<Obstacle> Machine::check_access(const std::string& path) const {
  if (!has(path)) {
    return Obstacle{fmt::format("{} does not exist; in a container, pass it in", path)};
  }
  if (::faccessat(AT_FDCWD, locate(path).c_str(), R_OK | W_OK, AT_EACCESS) == 0) {
    return std::nullopt;
  }
  return Obstacle{fmt::format("this user may not open {}", path),
                  {as_root(fmt::format("chown {} {}", ::geteuid(), path))}};
}

}  // namespace oriel::drivers::survey
