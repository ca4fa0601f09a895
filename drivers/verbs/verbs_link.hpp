// A link's three queue pairs: connecting them, posting to them, and what their completions mean.
#pragma once

#include <optional>

#include "drivers/authenticator.hpp"
#include "drivers/verbs/qp_handshake.hpp"

namespace oriel::drivers::verbs {

struct LinkContext;

/// Both ranks do the same, whichever starts: each greets until the other's handshake shows that its
/// own has been acted on.
///
/// Each direction of memory access has a connection of its own. When a target refuses an access,
/// that connection breaks, and only the origin can tell which of its works were carried out.
class VerbsLink final : public rdma::Link {
 public:
  /// Whose work has completed. `completion` is not of a receive or a handshake.
  static Rank peer_of(const ibv_wc& completion) noexcept;

  VerbsLink(rdma::Device& device, LinkContext& exchange, Rank peer, const Address& address);

  /// Of the pair that receives frames, or 0 if the device refused one.
  [[nodiscard]] std::uint32_t frames_number() const noexcept { return frames_.end.pair; }

  /// `handshake` is authentic.
  void on_handshake(const QpHandshake& handshake) noexcept;
  void on_completion(const ibv_wc& completion) noexcept;
  /// While it waits for a handshake.
  void on_tick(Time now) noexcept;

  void post(rdma::SendQueue lane, std::span<const rdma::WorkRequest> chain) noexcept override;

  base::ListHook handshake_hook;
  base::ListHook spurned_hook;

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

  LinkContext& exchange_;
  Address address_;
  Handle<ibv_ah> route_;
  Pair frames_;
  Pair requester_;
  Pair responder_;
  std::uint32_t generation_ = 0;
  std::uint32_t answered_ = 0;

  std::optional<Time> waiting_since_;
  Time greet_at_;
};

/// What all of a device's links share.
struct LinkContext {
  Adapter adapter;
  const Authenticator& authenticator;
  Rank rank;
  Duration connect_timeout;
  base::List<VerbsLink, &VerbsLink::handshake_hook> handshake{};  ///< Those that await an answer.
  /// Those whose works the device would not take. They fail later, when their queues are at rest.
  base::List<VerbsLink, &VerbsLink::spurned_hook> spurned{};
};

}  // namespace oriel::drivers::verbs
