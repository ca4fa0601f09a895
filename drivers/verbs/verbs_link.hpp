// A link's three queue pairs: connecting them, posting to them, and what their completions mean.
#pragma once

#include <optional>

#include "drivers/verbs/greeting.hpp"

namespace oriel::drivers::verbs {

struct Exchange;

/// Both ranks do the same, whichever starts: each greets until the other's greeting shows that its
/// own has been acted on.
///
/// Each direction of memory access has a connection of its own. When a target refuses an access,
/// that connection breaks, and only the origin can tell which of its works were carried out.
class VerbsLink final : public rdma::Link {
 public:
  /// Whose work has completed. `completion` is not of a receive or a greeting.
  static Rank peer_of(const ibv_wc& completion) noexcept;

  VerbsLink(rdma::Device& device, Exchange& exchange, Rank peer, const Address& address);

  /// Of the pair that receives frames, or 0 if the device refused one.
  [[nodiscard]] std::uint32_t frames_number() const noexcept { return frames_.end.pair; }

  /// `greeting` is authentic.
  void on_greeting(const Greeting& greeting) noexcept;
  void on_completion(const ibv_wc& completion) noexcept;
  /// While it waits for a greeting.
  void on_tick(Time now) noexcept;

  void post(rdma::Lane lane, std::span<const rdma::Work> chain) noexcept override;

  pools::ListHook greeting_hook;
  pools::ListHook spurned_hook;

 private:
  struct Pair {
    Handle<ibv_qp> handle;
    End end{};
    bool is_connected = false;
  };

  bool renew(Pair& pair, Adapter::Role role) noexcept;
  bool connect(Pair& pair, End theirs) noexcept;
  void greet() noexcept;
  void start_requester() noexcept;
  void shut_down() noexcept override;

  Exchange& exchange_;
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
struct Exchange {
  Adapter adapter;
  Notary notary;
  Rank rank;
  Duration connect_timeout;
  pools::List<VerbsLink, &VerbsLink::greeting_hook> greeting{};  ///< Those that await an answer.
  /// Those whose works the device would not take. They fail later, when their queues are at rest.
  pools::List<VerbsLink, &VerbsLink::spurned_hook> spurned{};
};

}  // namespace oriel::drivers::verbs
