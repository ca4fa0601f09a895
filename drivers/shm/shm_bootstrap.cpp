// The higher rank of each pair connects to the lower:
//
//   higher -> lower   hello
//   lower -> higher   hello, segment
//   higher -> lower   hello, segment
//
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

#include "drivers/settings.hpp"

namespace oriel::drivers::shm {
namespace {

using base::Descriptor;

constexpr int format_version = 3;  // of the segment and of all that passes over the socket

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

}  // namespace

std::string this_host() {
  struct stat network {};
  ::stat("/proc/thread-self/ns/net", &network);
  return fmt::format("{}:{}", this_machine(), network.st_ino);
}

class ShmBootstrap::Exchange {
 public:
  Exchange(const ShmBootstrap& bootstrap, std::span<const std::string> addresses,
           const Descriptor& segment, Cookie cookie, Time deadline)
      : bootstrap_(bootstrap),
        addresses_(addresses),
        segment_(segment),
        cookie_(cookie),
        deadline_(deadline) {}

  void run(const OnNeighbour& on_neighbour) {
    for (Slot slot = 0; slot < own_; ++slot) on_neighbour(slot, connect(slot));
    for (Slot slot = own_ + 1; slot < ranks_.size(); ++slot) awaited_.push_back(slot);
    while (!awaited_.empty()) {
      accept_next();
      for (Descriptor& pending : pending_) answer(pending, on_neighbour);
      std::erase_if(pending_, [](const Descriptor& pending) { return !pending; });
    }
  }

 private:
  [[nodiscard]] Neighbour connect(Slot slot) const {
    Descriptor socket = connect_to(socket_of(addresses_[ranks_[slot]]));
    send_hello(socket, slot, Descriptor());
    Neighbour neighbour = receive_segment(std::move(socket), slot);
    send_hello(neighbour.socket, slot, segment_);
    return neighbour;
  }

  // A connection that stays silent blocks nobody. With too many such, the oldest is dropped.
  void accept_next() {
    if (Clock::now() >= deadline_) give_up_on(awaited_.front());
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
  void answer(Descriptor& pending, const OnNeighbour& on_neighbour) {
    LocalMessage message;
    if (try_receive_local(pending, message) == Errc::would_block) return;
    Descriptor socket = std::move(pending);
    const std::optional<ShmHello> hello = authenticate(message);
    if (!hello || std::erase(awaited_, hello->slot) == 0) return;
    const auto slot = static_cast<Slot>(hello->slot);
    send_hello(socket, slot, segment_);
    on_neighbour(slot, receive_segment(std::move(socket), slot));
  }

  // If the other end has closed, the next receive says so.
  void send_hello(const Descriptor& socket, Slot to, const Descriptor& enclosed) const {
    ShmHello hello{own_, cookie_, {}};
    const std::string text = transcript(own_, to, cookie_);
    bootstrap_.authenticator_.sign(std::as_bytes(std::span(text)), hello.proof);
    while (try_send_local(socket, std::as_bytes(std::span(&hello, 1)), enclosed) ==
           Errc::would_block) {
      if (Clock::now() >= deadline_) give_up_on(to);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  [[nodiscard]] Neighbour receive_segment(Descriptor socket, Slot from) const {
    if (!await_readable(socket, deadline_)) give_up_on(from);
    LocalMessage message;
    try_receive_local(socket, message);
    const std::optional<ShmHello> hello = authenticate(message);
    if (!hello || hello->slot != from) {
      throw Error(Errc::peer_unreachable,
                  fmt::format("rank {} did not share its memory; check that it runs, as the same "
                              "user and with the same key (ORIEL_KEY_FILE) and release of Oriel",
                              ranks_[from]));
    }
    return {std::move(socket), std::move(message.enclosed), hello->cookie};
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

  [[noreturn]] void give_up_on(Slot slot) const {
    throw Error(Errc::peer_unreachable,
                fmt::format("rank {} did not share its memory in time; check that it runs, as the "
                            "same user and with the same key (ORIEL_KEY_FILE), or raise "
                            "ORIEL_JOIN_TIMEOUT_MS",
                            ranks_[slot]));
  }

  const ShmBootstrap& bootstrap_;
  std::span<const std::string> addresses_;
  const Descriptor& segment_;
  Cookie cookie_;
  Time deadline_;
  std::vector<Rank> ranks_ = bootstrap_.neighbours(addresses_);
  Slot own_ = static_cast<Slot>(std::ranges::find(ranks_, bootstrap_.rank_) - ranks_.begin());
  std::vector<Slot> awaited_;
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

void ShmBootstrap::exchange_segments(std::span<const std::string> addresses,
                                     const Descriptor& segment, Cookie cookie, Time deadline,
                                     const OnNeighbour& on_neighbour) const {
  Exchange(*this, addresses, segment, cookie, deadline).run(on_neighbour);
}

}  // namespace oriel::drivers::shm
