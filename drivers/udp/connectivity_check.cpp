#include "drivers/udp/connectivity_check.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sodium.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/endian/arithmetic.hpp>

#include "base/descriptor.hpp"
#include "base/scope_exit.hpp"
#include "base/thread.hpp"
#include "drivers/inet/host_addresses.hpp"

namespace oriel::drivers::udp {

/// A reply is its request with another `kind` and proof, so it amplifies nothing.
struct ConnectivityCheck::Message {
  using Le32 = boost::endian::little_uint32_t;
  enum class Kind : char { request = '?', reply = '!' };

  [[nodiscard]] Bytes signed_part() const noexcept {
    return std::as_bytes(std::span(this, 1)).first(sizeof *this - sizeof proof);
  }

  std::array<char, 7> label{'o', 'r', 'i', 'e', 'l', ' ', 'c'};
  Kind kind = Kind::request;
  Le32 rank;  ///< Whom the request is for. No other rank replies.
  Le32 peer;  ///< These two are the asker's own indices.
  Le32 candidate;
  std::array<std::uint8_t, 16> nonce{};  ///< The asker's.
  std::array<std::uint8_t, 16> proof{};
};

ConnectivityCheck::ConnectivityCheck(int socket, Rank rank, const Authenticator& key)
    : socket_(socket), rank_(rank), key_(key) {
  static_assert(sizeof(Message) == 52);
  randombytes_buf(nonce_.data(), nonce_.size());
}

// Each round tries twice as many candidates as the last, so the best has a head start, and a host
// whose first address works sends to no other.
std::vector<std::size_t> ConnectivityCheck::run(std::span<const Peer> peers, Time deadline) {
  using namespace std::chrono_literals;
  const std::vector<inet::HostAddress> own = inet::host_addresses();
  const base::ScopeExit forget{[this] { attempts_.clear(); }};
  for (const Peer& peer : peers) {
    Attempts& attempts = attempts_.emplace_back(Attempts{&peer, {}, {}});
    for (const inet::SocketAddress& address : peer.candidates) {
      const auto is_same = [&](const inet::HostAddress& one) { return one.ip.has_ip_of(address); };
      const bool is_own = address.is_loopback() || std::ranges::any_of(own, is_same);
      if (!is_own) attempts.to_try.push_back(static_cast<std::uint32_t>(attempts.obstacles.size()));
      attempts.obstacles.emplace_back(is_own ? "leads to this host" : "");
    }
    if (attempts.to_try.empty()) throw failure_of(attempts);
  }

  unanswered_ = attempts_.size();
  std::size_t width = 1;
  for (Duration pause = 20ms; unanswered_ != 0 && Clock::now() < deadline;
       pause = std::min<Duration>(2 * pause, 320ms),
                width = std::min<std::size_t>(2 * width, 256)) {
    for (std::uint32_t peer = 0; peer < attempts_.size(); ++peer) {
      send_requests(peer, width);
      receive({});
    }
    const Time end = std::min(deadline, Clock::now() + pause);
    while (unanswered_ != 0 && Clock::now() < end) receive(end - Clock::now());
  }

  std::vector<std::size_t> found;
  for (const Attempts& attempts : attempts_) {
    if (!attempts.found) throw failure_of(attempts);
    found.push_back(*attempts.found);
  }
  return found;
}

void ConnectivityCheck::answer_during(const std::function<void()>& work) {
  const base::Descriptor stop(::eventfd(0, EFD_CLOEXEC));
  if (!stop) throw Error(Errc::out_of_memory, "no descriptor is left; raise ulimit -n");
  std::thread responder = base::start_thread([&] {
    while (receive(std::chrono::seconds(1), stop.get())) {
    }
  });
  const base::ScopeExit join{[&] {
    ::eventfd_write(stop.get(), 1);
    responder.join();
  }};
  work();
}

// A candidate that the kernel refuses at once does not count towards `most`. It is tried again in
// the next round, since its interface may still be coming up.
void ConnectivityCheck::send_requests(std::uint32_t peer, std::size_t most) {
  Attempts& attempts = attempts_[peer];
  for (const std::uint32_t candidate : attempts.to_try) {
    if (attempts.found || most == 0) return;
    const int error = send({.rank = static_cast<std::uint32_t>(attempts.peer->rank),
                            .peer = peer,
                            .candidate = candidate,
                            .nonce = nonce_},
                           attempts.peer->candidates[candidate]);
    attempts.obstacles[candidate] = error != 0 ? std::generic_category().message(error) : "";
    if (error == 0) --most;
  }
}

// An ICMP error about any earlier datagram makes one send fail, so only a second failure counts.
int ConnectivityCheck::send(Message message, const inet::SocketAddress& to) const noexcept {
  key_.sign(message.signed_part(), message.proof);
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (::sendto(socket_, &message, sizeof message, MSG_DONTWAIT, to.get(), to.size()) >= 0)
      return 0;
  }
  return errno;
}

// With GRO, one receive may bring several messages. Anything else is dropped, and that includes the
// first hello of a rank that has finished joining, which it repeats.
bool ConnectivityCheck::receive(Duration longest, int stop) noexcept {
  std::array<pollfd, 2> watched{{{socket_, POLLIN, 0}, {stop, POLLIN, 0}}};
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(longest, {}));
  ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if (watched[1].revents != 0) return false;
  std::array<Message, 64> messages;
  if ((watched[0].revents & POLLERR) != 0) {
    ::recv(socket_, messages.data(), sizeof messages, MSG_ERRQUEUE | MSG_DONTWAIT);
  }
  sockaddr_in6 from{};
  socklen_t from_size = sizeof from;
  auto* const sender = reinterpret_cast<sockaddr*>(&from);
  const ssize_t size =
      ::recvfrom(socket_, messages.data(), sizeof messages, MSG_DONTWAIT, sender, &from_size);
  const std::size_t count = size > 0 ? size / sizeof(Message) : 0;
  for (const Message& message : std::span(messages).first(count)) {
    if (key_.verify(message.signed_part(), message.proof)) {
      on_message(message, inet::SocketAddress(sender));
    }
  }
  return true;
}

void ConnectivityCheck::on_message(const Message& message,
                                   const inet::SocketAddress& from) noexcept {
  if (message.kind == Message::Kind::request) {
    Message reply = message;
    reply.kind = Message::Kind::reply;
    if (message.rank == static_cast<std::uint32_t>(rank_)) (void)send(reply, from);
  } else if (message.nonce == nonce_ && message.peer < attempts_.size()) {
    Attempts& attempts = attempts_[message.peer];
    if (attempts.found || message.candidate >= attempts.obstacles.size()) return;
    attempts.found = message.candidate;
    --unanswered_;
  }
}

Error ConnectivityCheck::failure_of(const Attempts& attempts) {
  std::vector<std::string> tried;
  for (const inet::SocketAddress& address : attempts.peer->candidates) {
    const std::string& obstacle = attempts.obstacles[tried.size()];
    tried.push_back(
        fmt::format("{} ({})", address.to_string(), obstacle.empty() ? "no answer" : obstacle));
  }
  return {Errc::peer_unreachable,
          fmt::format("no address of rank {} works from this host; tried {}. Check that the hosts "
                      "have a route to each other, and that no firewall drops UDP between them",
                      attempts.peer->rank, fmt::join(tried, ", "))};
}

}  // namespace oriel::drivers::udp
