// A link's three queue pairs: connecting them, posting to them, and what their completions mean.
#pragma once

#include <optional>

#include "drivers/authenticator.hpp"
#include "drivers/verbs/qp_handshake.hpp"

namespace oriel::drivers::verbs {

struct LinkContext;

/// The handshake is symmetric: each rank retransmits its own until the other's shows that it has
/// been acted on.
///
/// Each direction of memory access has a connection of its own. A remote access error breaks that
/// connection, and only the origin can tell which of its requests were executed.
class VerbsLink final : public rdma::Link {
 public:
  /// The peer whose request has completed. `completion` must not be of a receive or a handshake.
  static Rank peer_of(const ibv_wc& completion) noexcept;

  VerbsLink(rdma::Device& device, LinkContext& context, Rank peer, const Address& address);

  /// The number of the queue pair that receives frames, or 0 if the device refused one.
  [[nodiscard]] std::uint32_t frames_number() const noexcept { return frames_.end.pair; }

  /// `handshake` is authentic.
  void on_handshake(const QpHandshake& handshake) noexcept;
  void on_completion(const ibv_wc& completion) noexcept;
  /// Called while the link is waiting for a handshake.
  void on_tick(Time now) noexcept;

  void post(rdma::SendQueue queue, std::span<const rdma::WorkRequest> chain) noexcept override;

  base::ListHook handshake_hook;
  base::ListHook post_failed_hook;

 private:
  struct Pair {
    Handle<ibv_qp> handle;
    QpEndpoint end{};
    bool is_connected = false;
  };

  bool renew(Pair& pair, Adapter::Role role) noexcept;
  bool connect(Pair& pair, QpEndpoint theirs) noexcept;
  void send_handshake() noexcept;
  void start_requester() noexcept;
  void shut_down() noexcept override;

  LinkContext& context_;
  Address address_;
  Handle<ibv_ah> route_;
  Pair frames_;
  Pair requester_;
  Pair responder_;
  std::uint32_t generation_ = 0;
  std::uint32_t answered_ = 0;

  std::optional<Time> waiting_since_;
  Time retransmit_at_;
};

/// What all of a device's links share.
struct LinkContext {
  Adapter adapter;
  const Authenticator& authenticator;
  Rank rank;
  Duration connect_timeout;
  base::List<VerbsLink, &VerbsLink::handshake_hook> handshake{};  ///< Those that await an answer.
  /// Links for which `ibv_post_send` failed. They are failed at the next poll, outside their
  /// queues' own calls.
  base::List<VerbsLink, &VerbsLink::post_failed_hook> post_failed{};
};

}  // namespace oriel::drivers::verbs
