// What all of an endpoint's connections share: its identity, its timeouts and its upper layers.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <oriel/types.hpp>

#include "pools/fragment.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::transport {

class Connection;

/// The callbacks through which connections reach the layers above.
class Receiver {
 public:
  virtual ~Receiver() = default;
  /// Gets each run once and in order, and returns false if it breaks the protocol. To keep
  /// `records`, share `frame`. If that is null they last only for the call, and may lie in memory
  /// that the peer can still write: read each field once, and use the value that was checked.
  virtual bool on_run(Connection& from, const RunHeader& run, Bytes records,
                      pools::Fragment* frame) = 0;
  virtual void on_opened(Connection& /*connection*/) {}
  /// Nothing more will arrive from this incarnation of the peer, and no frame refers to the
  /// program's memory any longer.
  virtual void on_lost(Rank peer, Errc cause) = 0;
  /// The RDMA link has failed to a peer whose frames take another wire.
  virtual void on_memory_link_lost(Rank /*peer*/) {}
  /// No peer can be reached ever again, so wildcard receives fail too.
  virtual void on_disconnected(Errc /*cause*/) {}
};

/// A server is rank 0, and has one more rank for each client that it can take. Each client sees a
/// job of two, in which it is rank 1.
enum class Role : std::uint8_t { rank, server, client };
inline constexpr Rank server_rank = 0;
inline constexpr Rank client_rank = 1;

inline constexpr std::chrono::milliseconds default_join_timeout = std::chrono::seconds(60);
/// Applies to a job that sets no `peer_timeout`.
inline constexpr Duration default_host_timeout = std::chrono::seconds(30);

/// When a silent peer on another host counts as lost.
struct LivenessConfig {
  /// Whichever of the two timeouts applies. Zero means never.
  [[nodiscard]] Duration idle_timeout() const noexcept {
    return timeout != Duration() ? timeout : host_timeout;
  }

  Duration timeout{};
  bool is_prompt = true;  ///< This engine answers keepalives even while its program computes.
  /// Applies if `timeout` is zero. A reply from the peer's kernel counts as a sign of life, so a
  /// stopped process is waited for, and a host that is cut off is not.
  Duration host_timeout{};
};

/// What answers keepalives for a rank while its program computes. Known before the handshake.
enum class Responder : std::uint8_t { engine, host, nothing };

struct EndpointParams {
  /// The idle timeout for a rank that has never answered. It is never short, since that rank may
  /// still be starting. Zero means that only `connect_timeout` applies.
  [[nodiscard]] Duration first_contact_timeout() const noexcept {
    if (liveness.idle_timeout() == Duration() || connect_timeout > default_join_timeout) return {};
    return std::max(liveness.idle_timeout(), default_host_timeout);
  }

  Identity identity;
  Receiver& receiver;
  Duration connect_timeout;
  Role role = Role::rank;
  /// Limits the replies queued for one peer. A peer that keeps within its credit never reaches it.
  std::size_t max_queued_bytes = std::size_t{1} << 30;
  LivenessConfig liveness{};
};

}  // namespace oriel::transport
