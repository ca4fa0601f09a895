// An open port, the resources that all its queue pairs share, and the calls that create and connect
// them.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <span>

#include "drivers/verbs/port.hpp"

namespace oriel::drivers::verbs {

using Le32 = boost::endian::little_uint32_t;

/// What a rank tells all the others when it joins.
struct Address {
  std::array<std::uint8_t, 16> gid;
  std::array<std::uint8_t, 16> nonce;  ///< New for each node.
  Le32 handshake_pair;
  boost::endian::little_uint16_t lid;
  std::uint8_t mtu;  ///< An `ibv_mtu`.
  std::uint8_t reads_served;
};
static_assert(sizeof(Address) == 40);

/// One end of a reliable connection.
struct QpEndpoint {
  Le32 pair;
  Le32 first_packet;
};

/// The kind of a work request, in the low bits of its `wr_id`. For the first two, the other bits
/// are a fragment's address.
enum class Purpose : std::uint8_t { receive, handshake, frames, memory };

inline Purpose purpose_of(const ibv_wc& completion) noexcept {
  return static_cast<Purpose>(completion.wr_id & 3);
}

class Adapter {
 public:
  enum class Role {
    frames,     ///< Both ways.
    requester,  ///< For this rank's accesses to the peer's memory.
    responder,  ///< For the peer's. It has no queues.
  };

  /// Throws as `open` does.
  Adapter(const Options& options, pools::FragmentPool& pool, const OpenParams& owner);

  [[nodiscard]] const Port& port() const noexcept { return port_; }
  [[nodiscard]] const Address& address() const noexcept { return address_; }
  [[nodiscard]] const rdma::DeviceCaps& caps() const noexcept { return caps_; }
  [[nodiscard]] bool is_handshake(const ibv_wc& completion) const noexcept {
    return completion.qp_num == handshakes_->qp_num;
  }

  // Each of these gives null or false if the device refuses.

  [[nodiscard]] rdma::Pin pin(Bytes memory, rdma::Rights rights);
  [[nodiscard]] Handle<ibv_qp> make_pair(Role role, void* owner) noexcept;
  /// On RoCE this and the next may wait for the kernel to resolve the peer's MAC address.
  [[nodiscard]] bool connect(ibv_qp& pair, QpEndpoint own, const Address& peer,
                             QpEndpoint theirs) const noexcept;
  [[nodiscard]] Handle<ibv_ah> make_route(const Address& peer) const noexcept;

  [[nodiscard]] bool places_in_order(ibv_qp& pair) const noexcept;
  /// Sends one datagram, which may be lost.
  void send_handshake(ibv_ah& route, const Address& peer, Bytes handshake) noexcept;
  /// Fills the front of `completions`, and returns it. Nothing if the queue has failed.
  std::optional<std::span<ibv_wc>> poll(std::span<ibv_wc> completions) noexcept;
  /// Makes the next completion raise an event, which `descriptor` shows until the next call.
  [[nodiscard]] bool request_event() noexcept;
  [[nodiscard]] int descriptor() const noexcept { return channel_->fd; }
  /// Whether the pool has been too low to refill the shared receive queue.
  [[nodiscard]] bool lacks_receives() const noexcept { return missing_receives_ >= receive_burst; }
  /// Takes back the fragment of a receive or a handshake.
  pools::FragmentPtr reclaim(const ibv_wc& completion) noexcept;

 private:
  static constexpr std::size_t receive_burst = 16;

  void make_handshake_pair();
  [[nodiscard]] ibv_ah_attr path_to(const Address& peer) const noexcept;
  void post_receives() noexcept;

  Options options_;
  std::uint8_t timeout_exponent_;
  pools::FragmentPool& pool_;
  Port port_;
  std::shared_ptr<ibv_pd> domain_;  // pins hold it too, and it holds the context
  rdma::Pin frames_;
  Handle<ibv_comp_channel> channel_;
  Handle<ibv_cq> completions_;
  Handle<ibv_srq> receives_;
  Handle<ibv_qp> handshakes_;
  Address address_{};
  rdma::DeviceCaps caps_;
  std::size_t missing_receives_ = 0;
  std::size_t handshakes_out_ = 0;
  std::uint64_t next_window_address_ = 0;
};

}  // namespace oriel::drivers::verbs
