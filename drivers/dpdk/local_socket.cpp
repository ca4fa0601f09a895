#include "drivers/dpdk/local_socket.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace oriel::drivers::dpdk {
namespace {

using pools::Descriptor;

[[noreturn]] void fail(Errc cause, std::string_view action, std::string_view address) {
  throw Error(cause, fmt::format("memif cannot {} {}: {}. It joins one user's processes on one "
                                 "host; between hosts use af_xdp:IFACE or af_packet:IFACE",
                                 action, address, std::generic_category().message(errno)));
}

[[noreturn]] void fail_closed() {
  throw Error(Errc::peer_lost, "a rank left while its memif link was being set up");
}

template <class Call>
Descriptor open_socket(const std::string& address, std::string_view action, Call call) {
  sockaddr_un name{AF_UNIX, {}};
  if (address.size() >= sizeof name.sun_path) {
    throw Error(Errc::bad_option, fmt::format("the socket path {} is too long; choose a shorter "
                                              "ORIEL_JOB_DIR",
                                              address));
  }
  address.copy(name.sun_path, address.size());
  if (address.starts_with('@')) name.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&name), size) != 0) {
    fail(Errc::wire_unavailable, action, address);
  }
  return socket;
}

bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

struct Envelope {
  explicit Envelope(std::string& bytes) : content{bytes.data(), bytes.size()} {
    header.msg_iov = &content;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec content;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Descriptor listen_at(const std::string& address) {
  if (!address.starts_with('@')) ::unlink(address.c_str());  // left by a node that failed to join
  return open_socket(address, "listen at", [](int socket, const sockaddr* name, socklen_t size) {
    return ::bind(socket, name, size) == 0 ? ::listen(socket, SOMAXCONN) : -1;
  });
}

Descriptor connect_to(const std::string& address) {
  return open_socket(address, "connect to", ::connect);
}

Descriptor accept_from(const Descriptor& listener, Time deadline) {
  while (await_readable(listener, deadline)) {
    Descriptor socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) fail(Errc::wire_unavailable, "accept", "a link");
    if (is_same_user(socket)) return socket;
  }
  throw Error(Errc::peer_unreachable,
              "a rank did not set up its memif link in time; raise ORIEL_JOIN_TIMEOUT_MS");
}

bool await_readable(const Descriptor& socket, Time until) {
  do {
    const Duration left =
        std::clamp<Duration>(until - Clock::now(), {}, std::chrono::milliseconds(500));
    const timespec timeout{0, std::chrono::nanoseconds(left).count()};
    pollfd watched{socket.get(), POLLIN, 0};
    if (::ppoll(&watched, 1, &timeout, nullptr) > 0) return true;
  } while (Clock::now() < until);
  return false;
}

void send_parcel(const Descriptor& socket, const Parcel& parcel) {
  std::string bytes = parcel.bytes;
  Envelope envelope(bytes);
  if (parcel.enclosed) {
    const int enclosed = parcel.enclosed.get();
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof enclosed);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &enclosed, sizeof enclosed);
  } else {
    envelope.header.msg_controllen = 0;
  }
  if (TEMP_FAILURE_RETRY(::sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL)) < 0)
    fail_closed();
}

Parcel receive_parcel(const Descriptor& socket) {
  Parcel parcel{std::string(256, '\0')};
  Envelope envelope(parcel.bytes);
  const ssize_t size =
      TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC));
  if (size <= 0) fail_closed();
  parcel.bytes.resize(size);
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int enclosed = -1;
    std::memcpy(&enclosed, CMSG_DATA(rights), sizeof enclosed);
    parcel.enclosed = Descriptor(enclosed);
  }
  return parcel;
}

}  // namespace oriel::drivers::dpdk
