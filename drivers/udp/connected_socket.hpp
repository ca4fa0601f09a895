// A second socket on the wire's port, connected to the peer that gets most of the traffic.
#pragma once

#include <optional>

#include "drivers/udp/flow.hpp"
#include "drivers/udp/socket.hpp"

namespace oriel::drivers::udp {

/// On an unconnected socket the kernel looks up a route for every datagram, both as it sends and as
/// it receives. A connected socket keeps its routes. But each socket costs every empty poll a
/// system call, so there is only one, which follows the busiest peer.
///
/// Its descriptor is open from the start, so that a sleeper never has to learn of a new one. It is
/// bound only when first needed, and must be read from then on.
class ConnectedSocket {
 public:
  /// A peer is the busiest once it has had this many more bursts than all others together.
  static constexpr int lead_needed = 64;

  /// `shared` is the wire's own socket. Throws as `Socket` does.
  ConnectedSocket(const Socket& shared, const SocketOptions& options)
      : shared_(shared), socket_(Socket::unbound(options)) {}

  [[nodiscard]] const Socket& socket() const noexcept { return socket_; }
  [[nodiscard]] bool is_bound() const noexcept { return is_bound_; }
  /// Whether that flow's frames are to be sent here.
  [[nodiscard]] bool carries(const Flow& flow) const noexcept {
    return can_send_ && flow == followed_;
  }

  /// Call it for each burst that is sent, on either socket.
  void count_burst(const Flow& flow) noexcept;
  /// Call it when both sockets look empty, so that few frames are overtaken. Returns whether it has
  /// moved: the new peer's earlier frames are then on the shared socket.
  [[nodiscard]] bool follow_busiest() noexcept {
    if (lead_ != lead_needed || followed_ == leader_) [[likely]]
      return false;
    connect(leader_);
    return true;
  }
  /// Its source address has gone. The shared socket, which chooses one for each datagram, takes
  /// over until a peer has the lead again.
  void on_unroutable() noexcept {
    followed_.reset();
    lead_ = 0;
  }

 private:
  void connect(const Flow& flow) noexcept;

  const Socket& shared_;
  Socket socket_;
  Flow leader_;
  int lead_ = 0;
  std::optional<Flow> followed_;  // also if connecting failed, which is then not tried again
  bool is_bound_ = false;
  bool can_send_ = false;  // to `followed_`, from the address that it expects
};

}  // namespace oriel::drivers::udp
