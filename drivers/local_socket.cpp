#include "drivers/local_socket.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "drivers/fork.hpp"

namespace oriel::drivers {
namespace {

using base::Descriptor;

[[noreturn]] void fail(Errc cause, std::string_view action, std::string_view address) {
  throw Error(cause, fmt::format("cannot {} {}: {}. shm and memif join one user's processes on one "
                                 "host; between hosts or users choose auto or udp",
                                 action, address, std::generic_category().message(errno)));
}

[[noreturn]] void fail_closed() {
  throw Error(Errc::peer_lost, "a rank left while its link was being set up");
}

template <class Call>
Descriptor open_socket(const std::string& address, std::string_view action, Call call) {
  const SocketName name(address);
  Descriptor socket = make_local_socket();
  if (!socket || call(socket.get(), name.get(), name.size) != 0) {
    fail(Errc::wire_unavailable, action, address);
  }
  return socket;
}

ucred credentials_of(const Descriptor& socket) noexcept {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool is_same_user(const Descriptor& socket) { return credentials_of(socket).uid == ::geteuid(); }

struct MessageHeader {
  MessageHeader(const void* bytes, std::size_t size, std::size_t descriptors)
      : content{const_cast<void*>(bytes), size} {
    header.msg_iov = &content;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    // With no padding, so that the kernel closes any further descriptor.
    header.msg_controllen = descriptors == 0 ? 0 : CMSG_LEN(descriptors * sizeof(int));
  }

  iovec content;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_enclosed * sizeof(int))> control{};
  msghdr header{};
};

std::span<const Descriptor> if_any(const Descriptor& enclosed) noexcept {
  return {&enclosed, enclosed ? 1U : 0U};
}

// Every failure but a closed socket is a temporary shortage.
Errc send(const Descriptor& socket, Bytes bytes, std::span<const Descriptor> enclosed,
          int flags) noexcept {
  MessageHeader message_header(bytes.data(), bytes.size(), enclosed.size());
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message_header.header)) {
    rights->cmsg_len = message_header.header.msg_controllen;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    for (std::size_t index = 0; index < enclosed.size(); ++index) {
      const int number = enclosed[index].get();
      std::memcpy(CMSG_DATA(rights) + index * sizeof number, &number, sizeof number);
    }
  }
  if (TEMP_FAILURE_RETRY(::sendmsg(socket.get(), &message_header.header, flags | MSG_NOSIGNAL)) >=
      0) {
    return success;
  }
  const bool is_temporary = errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS;
  return is_temporary ? Errc::would_block : Errc::peer_lost;
}

// If the peer closed with messages unread, one ECONNRESET comes before the messages that it had
// sent.
Errc receive(const Descriptor& socket, std::string& content, std::span<Descriptor> enclosed,
             int flags) {
  std::array<char, largest_local_message> bytes;
  MessageHeader message_header(bytes.data(), bytes.size(), enclosed.size());
  ssize_t size = 0;
  do {
    size = ::recvmsg(socket.get(), &message_header.header, flags | MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) return size < 0 && errno == EAGAIN ? Errc::would_block : Errc::peer_lost;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message_header.header);
  const bool has_rights = rights != nullptr && rights->cmsg_type == SCM_RIGHTS;
  for (std::size_t index = 0; index < enclosed.size(); ++index) {
    int number = -1;
    if (has_rights && CMSG_LEN((index + 1) * sizeof number) <= rights->cmsg_len) {
      std::memcpy(&number, CMSG_DATA(rights) + index * sizeof number, sizeof number);
    }
    enclosed[index] = Descriptor(number);
  }
  content.assign(bytes.data(), size);
  return success;
}

}  // namespace

SocketName::SocketName(const std::string& address)
    : size(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address.size())) {
  if (address.size() >= sizeof name.sun_path) {
    throw Error(
        Errc::bad_option,
        fmt::format("the socket path {} is too long; keep it under {} bytes, with a shorter "
                    "ORIEL_JOB_DIR if it is in that",
                    address, sizeof name.sun_path));
  }
  address.copy(name.sun_path, address.size());
  if (address.starts_with('@')) name.sun_path[0] = '\0';
}

Descriptor make_local_socket(int flags) noexcept {
  return close_on_fork(
      [flags] { return ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0); });
}

Descriptor accept_waiting(const Descriptor& listener) noexcept {
  return close_on_fork([&] { return ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC); });
}

Descriptor listen_at(const std::string& address) {
  if (!address.starts_with('@')) ::unlink(address.c_str());  // left by a node that failed to join
  return open_socket(address, "listen at", [](int socket, const sockaddr* name, socklen_t size) {
    return ::bind(socket, name, size) == 0 ? ::listen(socket, SOMAXCONN) : -1;
  });
}

Descriptor connect_to(const std::string& address) {
  Descriptor socket = open_socket(address, "connect to", ::connect);
  if (!is_same_user(socket)) {
    throw Error(
        Errc::permission_denied,
        fmt::format("another user listens at {}; run all of a host's ranks as one user", address));
  }
  return socket;
}

Descriptor accept_one(const Descriptor& listener) {
  Descriptor socket = accept_waiting(listener);
  if (!socket) fail(Errc::wire_unavailable, "accept", "a link");
  return is_same_user(socket) ? std::move(socket) : Descriptor();
}

Descriptor accept_from(const Descriptor& listener, Time deadline) {
  while (await_readable(listener, deadline)) {
    if (Descriptor socket = accept_one(listener)) return socket;
  }
  throw Error(Errc::peer_unreachable,
              "a rank did not set up its link in time; raise ORIEL_JOIN_TIMEOUT_MS");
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

void send_local(const Descriptor& socket, const LocalMessage& message) {
  if (send(socket, std::as_bytes(std::span(message.bytes)), if_any(message.enclosed), 0) !=
      success) {
    fail_closed();
  }
}

LocalMessage receive_local(const Descriptor& socket) {
  LocalMessage message;
  if (receive(socket, message.bytes, {&message.enclosed, 1}, 0) != success) fail_closed();
  return message;
}

Errc try_send_local(const Descriptor& socket, Bytes bytes, const Descriptor& enclosed) noexcept {
  return try_send_local(socket, bytes, if_any(enclosed));
}

Errc try_send_local(const Descriptor& socket, Bytes bytes,
                    std::span<const Descriptor> enclosed) noexcept {
  return send(socket, bytes, enclosed, MSG_DONTWAIT);
}

Errc try_receive_local(const Descriptor& socket, LocalMessage& message) {
  return try_receive_local(socket, message.bytes, {&message.enclosed, 1});
}

Errc try_receive_local(const Descriptor& socket, std::string& bytes,
                       std::span<Descriptor> enclosed) {
  return receive(socket, bytes, enclosed, MSG_DONTWAIT);
}

// A child of a bare `clone` runs no handlers for `fork`, and so keeps a dead process's socket open.
bool has_hung_up(const Descriptor& socket) noexcept {
  pollfd watched{socket.get(), POLLRDHUP, 0};
  if (::poll(&watched, 1, 0) > 0) return true;
  const pid_t process = peer_process(socket);
  return process > 0 && ::kill(process, 0) != 0 && errno == ESRCH;
}

pid_t peer_process(const Descriptor& socket) noexcept { return credentials_of(socket).pid; }

uid_t peer_user(const Descriptor& socket) noexcept { return credentials_of(socket).uid; }

}  // namespace oriel::drivers
