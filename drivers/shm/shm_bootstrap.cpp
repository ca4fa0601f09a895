// Each rank connects only to the host's first, the *leader*, so the work grows with the ranks and
// not with their pairs:
//
//   rank -> leader   hello
//   leader -> rank   hello, with the leader's socket
//   ... until all ranks have come, and then for one rank at a time:
//   leader -> rank   the segment; all ranks' cookies and sockets, in batches
//   rank -> leader   an acknowledgement
//
// That connection then serves as the rank's socket, since the leader hands its end of it to all.
// A hello's proof covers both addresses, which are random, so it cannot be replayed elsewhere.
#include "drivers/shm/shm_bootstrap.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sodium.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <thread>

#include "drivers/fork.hpp"
#include "drivers/settings.hpp"

namespace oriel::drivers::shm {
namespace {

using base::Descriptor;

constexpr int format_version = 4;  // of the segment and of all that passes over the socket
constexpr Slot leader = 0;
/// The content of a message that says nothing, since an empty one would read as the socket's end.
constexpr std::array<std::byte, 1> no_content{};

struct ShmHello {
  std::uint64_t slot;
  Cookie cookie;
  std::array<std::uint8_t, 32> proof;
};

// An address is HOST/NAME.
std::string_view host_of(std::string_view address) { return split(address, '/').first; }

std::string socket_of(std::string_view address) {
  return fmt::format("@{}", split(address, '/').second);
}

std::string new_address() {
  return fmt::format("{}/oriel-shm-{:08x}{:08x}{:08x}", this_host(), randombytes_random(),
                     randombytes_random(), randombytes_random());
}

std::string this_machine() {
  std::string boot;
  if (std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) return boot;
  return fmt::format("{:x}", ::gethostid());
}

[[noreturn]] void refuse_descriptors() {
  throw Error(Errc::out_of_memory,
              "shm needs a descriptor for each rank on this host; raise their limit with "
              "'ulimit -n'");
}

// For a descriptor that has just arrived, or should have.
void keep_from_children(Descriptor& received) {
  received = close_on_fork([&received] { return received.release(); });
  if (!received) refuse_descriptors();
}

}  // namespace

std::string this_host() {
  struct stat network {};
  ::stat("/proc/thread-self/ns/net", &network);
  return fmt::format("{}:{}", this_machine(), network.st_ino);
}

class ShmBootstrap::Exchange {
 public:
  Exchange(const ShmBootstrap& bootstrap, std::span<const std::string> addresses, Cookie cookie,
           Time deadline)
      : bootstrap_(bootstrap), addresses_(addresses), cookie_(cookie), deadline_(deadline) {
    host_.sockets.resize(ranks_.size());
    host_.cookies.resize(ranks_.size());
  }

  Host run(Descriptor segment) && {
    host_.segment = std::move(segment);
    own_ == leader ? lead() : follow();
    return std::move(host_);
  }

 private:
  // The leader's side.

  void lead() {
    host_.inbox = close_on_fork([this] {
      std::array ends{-1, -1};
      ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
      host_.sockets[leader] = Descriptor(ends[1]);
      return ends[0];
    });
    if (!host_.inbox) refuse_descriptors();
    keep_from_children(host_.sockets[leader]);
    host_.cookies[leader] = cookie_;
    for (Slot slot = leader + 1; slot < ranks_.size(); ++slot) {
      while (!host_.sockets[slot]) {
        if (Clock::now() >= deadline_) give_up_on(slot);
        accept_next();
        for (Descriptor& pending : pending_) answer(pending);
        std::erase_if(pending_, [](const Descriptor& pending) { return !pending; });
      }
    }
    for (Slot slot = leader + 1; slot < ranks_.size(); ++slot) share_with(slot);
  }

  // A connection that stays silent blocks nobody. With too many such, the oldest is dropped.
  void accept_next() {
    std::vector<pollfd> watched{{bootstrap_.listener_.get(), POLLIN, 0}};
    for (const Descriptor& pending : pending_) watched.push_back({pending.get(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), 10);
    if (watched.front().revents == 0) return;
    Descriptor pending = accept_one(bootstrap_.listener_);
    if (!pending) return;
    if (pending_.size() == most_neighbours) pending_.erase(pending_.begin());
    pending_.push_back(std::move(pending));
  }

  // Takes the socket out of `pending`, unless nothing has arrived on it yet.
  void answer(Descriptor& pending) {
    LocalMessage message;
    if (try_receive_local(pending, message) == Errc::would_block) return;
    Descriptor socket = std::move(pending);
    const std::optional<ShmHello> hello = authenticate(message);
    if (!hello || host_.sockets[hello->slot]) return;
    const auto slot = static_cast<Slot>(hello->slot);
    send_hello(socket, slot, std::span(host_.sockets).first(1));
    host_.sockets[slot] = std::move(socket);
    host_.cookies[slot] = hello->cookie;
  }

  // The kernel limits the descriptors that all of a user's programs have in flight. Waiting for the
  // acknowledgement keeps this job's to those of one rank.
  void share_with(Slot slot) const {
    const Descriptor& socket = host_.sockets[slot];
    send(socket, slot, no_content, {&host_.segment, 1});
    for (std::size_t first = 0; first < ranks_.size(); first += most_enclosed) {
      const std::size_t count = std::min(most_enclosed, ranks_.size() - first);
      send(socket, slot, std::as_bytes(std::span(host_.cookies).subspan(first, count)),
           std::span(host_.sockets).subspan(first, count));
    }
    if (receive(socket, slot).bytes.empty()) throw refusal_by(slot);
  }

  // The other ranks' side.

  void follow() {
    connect_to_leader();
    send_hello(host_.inbox, leader, {});
    LocalMessage answer = receive(host_.inbox, leader);
    const std::optional<ShmHello> hello = authenticate(answer);
    if (!hello || hello->slot != leader) throw refusal_by(leader);
    keep_from_children(answer.enclosed);

    receive_share(answer.enclosed, no_content.size(), {&host_.segment, 1});
    for (std::size_t first = 0; first < ranks_.size(); first += most_enclosed) {
      const std::size_t count = std::min(most_enclosed, ranks_.size() - first);
      const std::string cookies = receive_share(answer.enclosed, count * sizeof(Cookie),
                                                std::span(host_.sockets).subspan(first, count));
      cookies.copy(reinterpret_cast<char*>(&host_.cookies[first]), cookies.size());
    }
    send(host_.inbox, leader, no_content, {});
  }

  void connect_to_leader() try {
    host_.inbox = connect_to(socket_of(addresses_[ranks_[leader]]));
  } catch (const Error& error) {
    if (error.code() != Errc::wire_unavailable) throw;
    throw Error(
        Errc::peer_unreachable,
        fmt::format("rank {} has ended or failed to start, and its own output says why ({})",
                    ranks_[leader], error.what()));
  }

  // Once other ranks hold the far end of the inbox, only the leader's own socket shows its death.
  std::string receive_share(const Descriptor& leaders_socket, std::size_t size,
                            std::span<Descriptor> enclosed) const {
    std::array<pollfd, 2> watched{
        {{host_.inbox.get(), POLLIN, 0}, {leaders_socket.get(), POLLRDHUP, 0}}};
    while (::poll(watched.data(), watched.size(), 100) <= 0 && Clock::now() < deadline_) {
    }
    std::string bytes;
    if (try_receive_local(host_.inbox, bytes, enclosed) != success || bytes.size() != size) {
      throw Error(
          Errc::peer_unreachable,
          fmt::format(
              "rank {} did not hear from all ranks on this host, or has ended, and its output "
              "says which; check that all run, as the same user and "
              "with the same key (ORIEL_KEY_FILE), or raise ORIEL_JOIN_TIMEOUT_MS",
              ranks_[leader]));
    }
    std::ranges::for_each(enclosed, keep_from_children);
    return bytes;
  }

  // Both sides.

  void send_hello(const Descriptor& socket, Slot to, std::span<const Descriptor> enclosed) const {
    ShmHello hello{own_, cookie_, {}};
    const std::string text = transcript(own_, to, cookie_);
    bootstrap_.authenticator_.sign(std::as_bytes(std::span(text)), hello.proof);
    send(socket, to, std::as_bytes(std::span(&hello, 1)), enclosed);
  }

  // If the other end has closed, the next receive says so.
  void send(const Descriptor& socket, Slot to, Bytes bytes,
            std::span<const Descriptor> enclosed) const {
    while (try_send_local(socket, bytes, enclosed) == Errc::would_block) {
      if (Clock::now() >= deadline_) give_up_on(to);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // The message is empty if the other end has closed.
  [[nodiscard]] LocalMessage receive(const Descriptor& socket, Slot from) const {
    if (!await_readable(socket, deadline_)) give_up_on(from);
    LocalMessage message;
    try_receive_local(socket, message);
    return message;
  }

  [[nodiscard]] std::optional<ShmHello> authenticate(const LocalMessage& message) const {
    ShmHello hello{};
    if (message.bytes.size() != sizeof hello) return std::nullopt;
    message.bytes.copy(reinterpret_cast<char*>(&hello), sizeof hello);
    if (hello.slot >= ranks_.size()) return std::nullopt;
    const std::string text = transcript(static_cast<Slot>(hello.slot), own_, hello.cookie);
    const bool is_authentic =
        bootstrap_.authenticator_.verify(std::as_bytes(std::span(text)), hello.proof);
    return is_authentic ? std::optional(hello) : std::nullopt;
  }

  // What a proof signs. Its wording is part of the wire format.
  [[nodiscard]] std::string transcript(Slot from, Slot to, Cookie cookie) const {
    return fmt::format("shm {} from {} to {} mark {} {}", format_version, addresses_[ranks_[from]],
                       addresses_[ranks_[to]], cookie.address, cookie.value);
  }

  [[nodiscard]] Error refusal_by(Slot slot) const {
    return {Errc::peer_unreachable,
            fmt::format("rank {} did not share its memory; check that it runs, as the same user "
                        "and with the same key (ORIEL_KEY_FILE) and release of Oriel",
                        ranks_[slot])};
  }

  [[noreturn]] void give_up_on(Slot slot) const {
    throw Error(Errc::peer_unreachable,
                fmt::format("rank {} did not share its memory in time; check that it runs, as the "
                            "same user and with the same key (ORIEL_KEY_FILE), or raise "
                            "ORIEL_JOIN_TIMEOUT_MS",
                            ranks_[slot]));
  }

  const ShmBootstrap& bootstrap_;
  std::span<const std::string> addresses_;
  Cookie cookie_;
  Time deadline_;
  std::vector<Rank> ranks_ = bootstrap_.neighbours(addresses_);
  Slot own_ = static_cast<Slot>(std::ranges::find(ranks_, bootstrap_.rank_) - ranks_.begin());
  Host host_;
  std::vector<Descriptor> pending_;
};

ShmBootstrap::ShmBootstrap(const Authenticator& authenticator, Rank rank)
    : authenticator_(authenticator),
      rank_(rank),
      address_(new_address()),
      listener_(listen_at(socket_of(address_))) {}

std::vector<Rank> ShmBootstrap::neighbours(std::span<const std::string> addresses) const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < std::ssize(addresses); ++rank) {
    if (rank == rank_ || host_of(addresses[rank]) == host_of(address_)) ranks.push_back(rank);
  }
  return ranks;
}

ShmBootstrap::Host ShmBootstrap::meet_neighbours(std::span<const std::string> addresses,
                                                 Descriptor segment, Cookie cookie,
                                                 Time deadline) const {
  return Exchange(*this, addresses, cookie, deadline).run(std::move(segment));
}

}  // namespace oriel::drivers::shm
