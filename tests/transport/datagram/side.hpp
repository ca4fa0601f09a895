// A server or a client on an encrypted wire, whose frames the test carries one at a time.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "tests/simulation/frame.hpp"
#include "transport/transport.hpp"

namespace oriel::simulation {

struct SideOptions {
  std::string_view key = "the key of both sides";
  bool encrypts = true;
  bool is_prompt = true;
};

/// A frame's `from` is its source address, and its `to` the address that it was sent to. A server
/// has room for one client.
class Side final : drivers::Driver, transport::Receiver {
 public:
  explicit Side(transport::Role role, const SideOptions& options = {})
      : encrypts_(options.encrypts),
        rank_(role == transport::Role::server ? transport::server_rank : transport::client_rank),
        peers_(transport_.add_endpoint({.identity = {std::as_bytes(std::span(options.key)), rank_,
                                                     1, transport::Identity::random_nonce()},
                                        .receiver = *this,
                                        .connect_timeout = std::chrono::seconds(60),
                                        .role = role,
                                        .liveness = {std::chrono::seconds(10), options.is_prompt}},
                                       {{this}, {this}})) {}

  transport::Connection& server() { return peers_.connect(transport::server_rank); }
  /// Null if a server's place is free.
  [[nodiscard]] transport::Connection* client() const {
    return peers_.find(transport::client_rank);
  }

  /// Gives it the frame, if any, and returns the last one that it then sends.
  Frame answer(const Frame& frame = {}) {
    arrival_ = frame;
    transport_.poll(now);
    return std::exchange(sent_, {});
  }
  /// A client's first hello.
  Frame dial() {
    server();
    return answer();
  }

  Time now{std::chrono::seconds(1)};
  bool is_peer_proven = false;  ///< As its driver has been told.

 private:
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return {.max_payload = 1400, .receive_frames = 64, .encrypts = encrypts_};
  }
  [[nodiscard]] drivers::PathInfo path_info(drivers::Route /*route*/) const noexcept override {
    return {.max_payload = 1400, .is_remote = true};
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    if (arrival_.bytes.empty()) return 0;
    frames[0] = pool_.take_copy(std::exchange(arrival_.bytes, {}));
    return 1;
  }
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
    for (pools::FragmentPtr& frame : frames) {
      sent_ = {rank_, addresses_.at(frame->route), {frame->bytes().begin(), frame->bytes().end()}};
      frame.reset();
    }
  }
  // The host always replies, so only the peer's own frames can show that it has gone.
  void probe_host(drivers::Route /*route*/) noexcept override { has_probe_reply_ = true; }
  bool take_probe_reply(drivers::Route /*route*/) noexcept override {
    return std::exchange(has_probe_reply_, false);
  }
  void on_peer_proven(const pools::Fragment& /*frame*/) noexcept override { is_peer_proven = true; }
  [[nodiscard]] drivers::Sender sender_of(
      const pools::Fragment& /*frame*/) const noexcept override {
    return {static_cast<std::byte>(arrival_.from)};
  }
  std::optional<drivers::Route> add_reverse_route(const pools::Fragment& /*frame*/) override {
    const auto free = std::ranges::find(addresses_, no_address);
    *free = arrival_.from;
    return free - addresses_.begin();
  }
  void remove_route(drivers::Route route) noexcept override { addresses_.at(route) = no_address; }
  bool on_run(transport::Connection& /*from*/, const transport::RunHeader& /*run*/,
              Bytes /*records*/, pools::Fragment* /*frame*/) override {
    return false;
  }
  void on_lost(Rank /*peer*/, Errc /*cause*/) override {}

  static constexpr Rank no_address = -1;

  // By route: the server's, its client's, and one for an answer to anyone else.
  std::array<Rank, 3> addresses_{transport::server_rank, no_address, no_address};
  bool encrypts_;
  bool has_probe_reply_ = false;
  Rank rank_;
  Counters counters_;
  pools::FragmentPool pool_{{.frames = 256, .for_ports = false}};
  Frame arrival_;
  Frame sent_;
  transport::Transport transport_{pool_, counters_};
  transport::Peers& peers_;
};

/// Carries frames between the two, starting with `frame` to `second`, until neither answers.
inline void converse(Side& first, Side& second, Frame frame) {
  while (!frame.bytes.empty()) frame = first.answer(second.answer(frame));
}

/// Does so for each tick of `duration`, or until the client's connection has ended.
inline void run_for(Duration duration, Side& client, Side& server) {
  for (const Time end = client.now + duration;
       client.now < end && client.server().error() == success;) {
    server.now = client.now += std::chrono::milliseconds(10);
    converse(client, server, client.answer());
    converse(server, client, server.answer());
  }
}

}  // namespace oriel::simulation
