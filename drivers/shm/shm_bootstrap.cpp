// The higher rank of each pair calls the lower:
//
//   higher -> lower   greeting
//   lower -> higher   greeting, segment
//   higher -> lower   greeting, segment
//
// A greeting's proof covers both addresses, which are random, so it is good for one pair only once.
#include "drivers/shm/shm_bootstrap.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sodium.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <thread>

#include "drivers/settings.hpp"

namespace oriel::drivers::shm {
namespace {

using base::Descriptor;
using Proof = std::array<std::uint8_t, 32>;

constexpr int format_version = 2;  // of the segment and of all that passes over the socket

struct Greeting {
  std::uint64_t slot;
  Cookie cookie;
  Proof proof;
};

// An address is MACHINE:NAMESPACE/NAME.
std::string_view host_of(std::string_view address) { return split(address, '/').first; }
std::string socket_of(std::string_view address) {
  return fmt::format("@{}", split(address, '/').second);
}

std::string new_address() {
  struct stat network {};
  ::stat("/proc/thread-self/ns/net", &network);
  return fmt::format("{}:{}/oriel-shm-{:08x}{:08x}{:08x}", this_machine(), network.st_ino,
                     randombytes_random(), randombytes_random(), randombytes_random());
}

}  // namespace

std::string this_machine() {
  std::string boot;
  if (std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) return boot;
  return fmt::format("{:x}", ::gethostid());
}

class ShmBootstrap::Meeting {
 public:
  Meeting(const ShmBootstrap& bootstrap, std::span<const std::string> addresses,
          const Descriptor& segment, Cookie cookie, Time deadline)
      : bootstrap_(bootstrap),
        addresses_(addresses),
        segment_(segment),
        cookie_(cookie),
        deadline_(deadline) {}

  void hold(const Welcome& welcome) {
    for (Slot slot = 0; slot < own_; ++slot) welcome(slot, call(slot));
    for (Slot slot = own_ + 1; slot < ranks_.size(); ++slot) awaited_.push_back(slot);
    while (!awaited_.empty()) {
      await_callers();
      for (Descriptor& caller : callers_) answer(caller, welcome);
      std::erase_if(callers_, [](const Descriptor& caller) { return !caller; });
    }
  }

 private:
  [[nodiscard]] Neighbour call(Slot slot) const {
    Descriptor socket = connect_to(socket_of(addresses_[ranks_[slot]]));
    greet(socket, slot, Descriptor());
    Neighbour neighbour = receive_segment(std::move(socket), slot);
    greet(neighbour.socket, slot, segment_);
    return neighbour;
  }

  // A caller that says nothing holds up nobody, and the oldest such makes way for new ones.
  void await_callers() {
    if (Clock::now() >= deadline_) give_up_on(awaited_.front());
    std::vector<pollfd> watched{{bootstrap_.listener_.get(), POLLIN, 0}};
    for (const Descriptor& caller : callers_) watched.push_back({caller.get(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), 10);
    if (watched.front().revents == 0) return;
    Descriptor caller = accept_one(bootstrap_.listener_);
    if (!caller) return;
    if (callers_.size() == most_neighbours) callers_.erase(callers_.begin());
    callers_.push_back(std::move(caller));
  }

  // Takes the socket, unless it is silent so far.
  void answer(Descriptor& caller, const Welcome& welcome) {
    LocalMessage message;
    if (try_receive_local(caller, message) == Errc::would_block) return;
    Descriptor socket = std::move(caller);
    const std::optional<Greeting> greeting = authentic(message);
    if (!greeting || std::erase(awaited_, greeting->slot) == 0) return;
    const auto slot = static_cast<Slot>(greeting->slot);
    greet(socket, slot, segment_);
    welcome(slot, receive_segment(std::move(socket), slot));
  }

  // If the other end has closed, the next receive says so.
  void greet(const Descriptor& socket, Slot to, const Descriptor& enclosed) const {
    const Greeting greeting{own_, cookie_, proof(own_, to, cookie_)};
    while (try_send_local(socket, std::as_bytes(std::span(&greeting, 1)), enclosed) ==
           Errc::would_block) {
      if (Clock::now() >= deadline_) give_up_on(to);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  [[nodiscard]] Neighbour receive_segment(Descriptor socket, Slot from) const {
    if (!await_readable(socket, deadline_)) give_up_on(from);
    LocalMessage message;
    try_receive_local(socket, message);
    const std::optional<Greeting> greeting = authentic(message);
    if (!greeting || greeting->slot != from) {
      throw Error(Errc::peer_unreachable,
                  fmt::format("rank {} did not share its memory; check that it runs, as the same "
                              "user and with the same key (ORIEL_KEY_FILE) and release of Oriel",
                              ranks_[from]));
    }
    return {std::move(socket), std::move(message.enclosed), greeting->cookie};
  }

  [[nodiscard]] std::optional<Greeting> authentic(const LocalMessage& message) const {
    Greeting greeting{};
    if (message.bytes.size() != sizeof greeting) return std::nullopt;
    message.bytes.copy(reinterpret_cast<char*>(&greeting), sizeof greeting);
    if (greeting.slot >= ranks_.size()) return std::nullopt;
    const Proof expected = proof(static_cast<Slot>(greeting.slot), own_, greeting.cookie);
    if (crypto_verify_32(expected.data(), greeting.proof.data()) != 0) return std::nullopt;
    return greeting;
  }

  [[nodiscard]] Proof proof(Slot from, Slot to, Cookie cookie) const {
    const std::string text =
        fmt::format("shm {} from {} to {} cookie {} {}", format_version, addresses_[ranks_[from]],
                    addresses_[ranks_[to]], cookie.address, cookie.value);
    Proof digest;
    crypto_generichash(digest.data(), digest.size(),
                       reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                       bootstrap_.key_.data(), bootstrap_.key_.size());
    return digest;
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
  std::vector<Descriptor> callers_;
};

ShmBootstrap::ShmBootstrap(Bytes secret, Rank rank) : rank_(rank) {
  [[maybe_unused]] const int started = sodium_init();  // only picks the fastest implementation
  // Personalised, so that no digest of the datagram handshake can stand in for a proof here.
  constexpr std::array<unsigned char, crypto_generichash_blake2b_PERSONALBYTES> use{"oriel shm"};
  crypto_generichash_blake2b_salt_personal(key_.data(), key_.size(),
                                           reinterpret_cast<const unsigned char*>(secret.data()),
                                           secret.size(), nullptr, 0, nullptr, use.data());
  address_ = new_address();
  listener_ = listen_at(socket_of(address_));
}

std::vector<Rank> ShmBootstrap::neighbours(std::span<const std::string> addresses) const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < std::ssize(addresses); ++rank) {
    if (rank == rank_ || host_of(addresses[rank]) == host_of(address_)) ranks.push_back(rank);
  }
  return ranks;
}

void ShmBootstrap::exchange_segments(std::span<const std::string> addresses,
                                     const Descriptor& segment, Cookie cookie, Time deadline,
                                     const Welcome& welcome) const {
  Meeting(*this, addresses, segment, cookie, deadline).hold(welcome);
}

}  // namespace oriel::drivers::shm
