// Finds, among the addresses of ranks on other hosts, the ones that work from this host.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <oriel/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "drivers/authenticator.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

/// A host has addresses that others cannot reach, and some, such as a container bridge's, that lead
/// to another host than the one meant. No routing table tells which. So, as in ICE, a rank sends a
/// request to each *candidate* address of its peer, and keeps the first from which that peer
/// replies. Requests and replies are signed with the job's key.
///
/// It uses the wire's own socket, so that it meets the same firewalls as the frames will. Its calls
/// block, and are for the time before the engine first polls that socket.
class ConnectivityCheck {
 public:
  struct Peer {
    Rank rank;
    std::vector<inet::SocketAddress> candidates;  ///< The best first.
  };

  /// `socket` and `key` must outlive it.
  ConnectivityCheck(int socket, Rank rank, const Authenticator& key);

  /// For each peer, the index of a candidate that works. It answers the others' requests meanwhile.
  /// Throws `peer_unreachable`, and says what it tried.
  std::vector<std::size_t> run(std::span<const Peer> peers, Time deadline);
  /// Answers requests on another thread while `work` runs.
  void answer_during(const std::function<void()>& work);

 private:
  struct Message;

  struct Attempts {
    const Peer* peer;
    std::vector<std::string>
        obstacles;  // by candidate: why it is not tried, or could not be sent to
    std::vector<std::uint32_t> to_try;
    std::optional<std::size_t> found{};
  };

  void send_requests(std::uint32_t peer, std::size_t most);
  /// Gives `errno`, or 0.
  [[nodiscard]] int send(Message message, const inet::SocketAddress& to) const noexcept;
  /// Waits for up to `longest`, and handles one datagram. Gives false if `stop` is readable.
  bool receive(Duration longest, int stop = -1) noexcept;
  void on_message(const Message& message, const inet::SocketAddress& from) noexcept;
  [[nodiscard]] static Error failure_of(const Attempts& attempts);

  int socket_;
  Rank rank_;
  const Authenticator& key_;
  std::array<std::uint8_t, 16> nonce_{};
  std::vector<Attempts> attempts_;
  std::size_t unanswered_ = 0;
};

}  // namespace oriel::drivers::udp
