#include "dataplane/bootstrap/pmi/sockets.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <sys/stat.h>

#include <cstring>

#include "base/directory.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/pmi/connection.hpp"
#include "drivers/local_socket.hpp"

namespace oriel::dataplane::pmi {
namespace {

using base::Descriptor;

Descriptor duplicate(int socket) { return Descriptor(::fcntl(socket, F_DUPFD_CLOEXEC, 0)); }

int descriptor_named(std::string_view digits) {
  int number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

bool has_peer(int socket, const void* address, socklen_t size) {
  sockaddr_storage peer{};
  socklen_t peer_size = sizeof peer;
  return ::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 &&
         peer_size == size && std::memcmp(&peer, address, size) == 0;
}

}  // namespace

ino_t inode_of(int socket) {
  struct stat status {};
  ::fstat(socket, &status);
  return status.st_ino;
}

Descriptor inherited_socket() {
  const int number = descriptor_named(option_text({}, "PMI_FD"));
  constexpr sa_family_t unnamed = AF_UNIX;
  if (!has_peer(number, &unnamed, sizeof unnamed)) return Descriptor();
  Descriptor socket = duplicate(number);
  return drivers::peer_process(socket) != ::getpid() ? std::move(socket) : Descriptor();
}

Descriptor claim_rank(const std::string& name) {
  const drivers::SocketName address(fmt::format("@oriel-pmi-{:x}", std::hash<std::string>()(name)));
  Descriptor claim(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (claim && ::bind(claim.get(), address.get(), address.size) == 0) return claim;
  throw cannot_join(errno == EADDRINUSE
                        ? "another process, such as this one's parent, has joined as this rank"
                        : std::generic_category().message(errno));
}

// Launchers listen on IPv4.
LauncherPort::LauncherPort(const std::string& address) : text_(address) {
  const auto [host, port] = drivers::split(address, ':');
  addrinfo wanted{};
  wanted.ai_flags = AI_NUMERICSERV;
  wanted.ai_family = AF_INET;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error =
          ::getaddrinfo(std::string(host).c_str(), std::string(port).c_str(), &wanted, &found)) {
    throw cannot_join(fmt::format("PMI_PORT is '{}': {}", address, ::gai_strerror(error)));
  }
  address_size_ = found->ai_addrlen;
  std::memcpy(&address_, found->ai_addr, address_size_);
  ::freeaddrinfo(found);
}

Descriptor LauncherPort::find_others_socket() const {
  Descriptor found;
  base::for_each_entry("/proc/self/fd", [&](std::string_view name) {
    const int socket = descriptor_named(name);
    if (!found && has_peer(socket, &address_, address_size_) &&
        inode_of(socket) != inode_of(own_.get())) {
      found = duplicate(socket);
    }
  });
  return found;
}

Descriptor LauncherPort::own_socket() {
  if (!own_) {
    Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket || TEMP_FAILURE_RETRY(::connect(
                       socket.get(), reinterpret_cast<sockaddr*>(&address_), address_size_)) != 0) {
      throw cannot_join(
          fmt::format("PMI_PORT is '{}': {}", text_, std::generic_category().message(errno)));
    }
    own_ = std::move(socket);
  }
  return duplicate(own_.get());
}

}  // namespace oriel::dataplane::pmi
