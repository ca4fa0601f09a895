#include "cli/stat/telemetry_client.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "cli/failure.hpp"
#include "cli/processes.hpp"

namespace oriel::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Returns an empty descriptor if nobody listens there.
base::Descriptor connect_to(const std::string& path) {
  const timeval timeout{5, 0};
  sockaddr_un name{AF_UNIX, {}};
  if (path.copy(name.sun_path, sizeof name.sun_path - 1) != path.size()) {
    throw std::runtime_error("the path is too long for a socket");
  }
  base::Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  }
  const int result = ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name);
  if (result != 0 && errno == ECONNREFUSED) return base::Descriptor();
  checked(result, "cannot connect");
  return socket;
}

Json receive(const base::Descriptor& socket) {
  std::string text(std::size_t{64} << 10, '\0');
  const ssize_t size = ::recv(socket.get(), text.data(), text.size(), 0);
  if (size <= 0) throw std::runtime_error("it does not answer; it may be stopped, or have ended");
  text.resize(size);
  return Json::parse(text);
}

std::string process_at(const base::Descriptor& socket) {
  ucred listener{};
  socklen_t size = sizeof listener;
  checked(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size), "cannot ask");
  return std::to_string(listener.pid);
}

// The answer is untrusted: it may come from any user's process, and it ends up on a terminal or
// among metrics.
bool is_name(std::string_view text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
}
bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

StatRow row_from(const Json& fields, const std::string& process) {
  StatRow row{fields.at("kind"), {{"pid", process}}, {}};
  for (const auto& [name, value] : fields.items()) {
    if (!is_name(row.kind) || !is_name(name) ||
        (value.is_string() && !is_plain(value.get<std::string>()))) {
      throw std::runtime_error("its answer is not in plain text");
    }
    if (!value.is_string()) {
      row.figures.emplace_back(name, value);
    } else if (name != "kind") {
      row.labels.emplace_back(name, value);
    }
  }
  return row;
}

}  // namespace

// Oriel keeps a descriptor of the socket's file open, so /proc leads to the socket even if it is
// unlinked. A forked child has its parent's descriptor too, so the listener's pid is checked.
std::optional<std::string> telemetry_socket_of(const std::string& process) {
  for (const int number : numbers_in("/proc/" + process + "/fd")) {
    const std::string descriptor = fmt::format("/proc/{}/fd/{}", process, number);
    std::error_code gone;
    const std::string file = std::filesystem::read_symlink(descriptor, gone).filename();
    if (!file.starts_with("dpdk_telemetry.v2")) continue;
    const base::Descriptor connection = connect_to(descriptor);
    if (connection && process_at(connection) == process) return descriptor;
  }
  return std::nullopt;
}

void read_rows(const std::string& socket, StatRows& all) {
  constexpr std::size_t most_rows = 1'000'000;
  const base::Descriptor connection = connect_to(socket);
  if (!connection) throw std::runtime_error("nobody listens there");
  const std::string process = process_at(connection);
  receive(connection);  // DPDK's banner
  StatRows rows;
  for (std::size_t count = 1; rows.size() < count;) {
    const std::string command = fmt::format("/oriel/rows,{}", rows.size());
    checked(::send(connection.get(), command.data(), command.size(), MSG_NOSIGNAL), "cannot ask");
    const Json page = receive(connection).begin().value();
    if (!page.contains("count")) throw std::runtime_error("it does not use Oriel");
    count = page.at("count");
    if (count > most_rows) throw std::runtime_error("it has over a million rows");
    const std::size_t before = rows.size();
    for (const Json& fields : page) {
      if (fields.is_object()) rows.push_back(row_from(fields, process));
    }
    if (rows.size() == before && count != 0) throw std::runtime_error("its answer is cut short");
  }
  all.insert(all.end(), rows.begin(), rows.end());
}

}  // namespace oriel::cli
