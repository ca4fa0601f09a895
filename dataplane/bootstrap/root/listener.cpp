#include "dataplane/bootstrap/root/listener.hpp"

#include <sys/socket.h>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/root/exchange.hpp"
#include "drivers/fork.hpp"

namespace oriel::dataplane::root {
namespace {

using drivers::inet::SocketAddress;

// What a host's name means to the host itself is often not what it means to others: Debian gives it
// 127.0.1.1, a service's name may stand for a forwarded port, and some are known only elsewhere. So
// for a name, rank 0 looks nothing up and listens on every address.
std::vector<SocketAddress> addresses_to_bind(const std::string& address) {
  const drivers::inet::HostAndPort place = parse_address(address);
  const std::optional<SocketAddress> ip = SocketAddress::parse_ip(place.host);
  if (ip ? !ip->is_wildcard() : place.host == "localhost") {
    return drivers::inet::resolve("ORIEL_ROOT", place);
  }
  return {SocketAddress(in_addr{}, place.port), SocketAddress(in6addr_any, place.port)};
}

/// Empty, with `errno` set, on failure.
base::Descriptor listen_on(const SocketAddress& address) noexcept {
  return drivers::close_on_fork([&] {
    constexpr int on = 1;
    const int socket = ::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket < 0) return -1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (!address.is_v4()) ::setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (::bind(socket, address.get(), address.size()) == 0 && ::listen(socket, SOMAXCONN) == 0) {
      return socket;
    }
    ::close(socket);
    return -1;
  });
}

Error cannot_listen(const std::string& address, int error) {
  const char* remedy = error == EADDRINUSE ? "choose another port, and start only one rank 0"
                       : error == EACCES   ? "choose a port from 1024 up"
                                           : "start rank 0 on that host, or give it 0.0.0.0:PORT";
  return {Errc::wire_unavailable,
          fmt::format("rank 0 cannot listen at ORIEL_ROOT={}: {}; {}", address,
                      std::generic_category().message(error), remedy)};
}

}  // namespace

Listener::Listener(const std::string& address, const drivers::Authenticator& key) : key_(key) {
  for (const SocketAddress& local : addresses_to_bind(address)) {
    if (base::Descriptor socket = listen_on(local)) {
      sockets_.push_back(std::move(socket));
    } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {  // such as ::1 without IPv6
      throw cannot_listen(address, errno);
    }
  }
  if (sockets_.empty()) throw cannot_listen(address, EADDRNOTAVAIL);
}

std::vector<pollfd> Listener::descriptors() const {
  std::vector<pollfd> watched;
  watched.reserve(sockets_.size() + pending_.size());
  for (const base::Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN, 0});
  for (const SignedStream& stream : pending_) watched.push_back({stream.socket().get(), POLLIN, 0});
  return watched;
}

std::vector<Listener::Caller> Listener::poll() {
  constexpr std::size_t longest_introduction = 64;
  std::vector<Caller> callers;
  for (SignedStream& stream : std::exchange(pending_, {})) {
    std::string text;
    const SignedStream::Outcome outcome = stream.receive(text, longest_introduction);
    if (outcome == SignedStream::Outcome::incomplete) {
      pending_.push_back(std::move(stream));
    } else if (outcome == SignedStream::Outcome::arrived) {
      callers.push_back({std::move(stream), std::move(text)});
    } else if (outcome == SignedStream::Outcome::wrong_key) {
      has_met_another_key_ = true;
      stream.send("", {});  // the caller will find that this proof does not hold for its key
    }
  }
  for (const base::Descriptor& socket : sockets_) accept(socket);
  return callers;
}

void Listener::accept(const base::Descriptor& socket) {
  constexpr std::size_t most_pending = 128;
  pollfd watched{socket.get(), POLLIN, 0};
  if (::poll(&watched, 1, 0) <= 0) return;
  base::Descriptor accepted = drivers::close_on_fork(
      [&] { return ::accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  const bool is_full = !accepted && (errno == EMFILE || errno == ENFILE);
  if (is_full && pending_.empty()) {
    throw Error(Errc::out_of_memory,
                "rank 0 needs a descriptor for each rank while the job forms; raise its ulimit -n");
  }
  if (is_full || pending_.size() == most_pending) pending_.pop_front();
  if (accepted) pending_.emplace_back(std::move(accepted), key_);
}

}  // namespace oriel::dataplane::root
