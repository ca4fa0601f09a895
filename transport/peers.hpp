// One endpoint's ranks, as a map from each rank to a peer in the transport's table.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <map>
#include <memory>
#include <oriel/types.hpp>
#include <vector>

#include "pools/idle_reaper.hpp"
#include "transport/connection.hpp"
#include "transport/peer_table.hpp"
#include "transport/poller.hpp"

namespace oriel::transport {

/// Why a departed client's rank should not go to a new client yet, from the weakest reason up.
enum class RankHold : std::uint8_t {
  none,
  partly_answered,  ///< The server has had more messages from that client than it has sent to it.
  unanswered,       ///< Its last message seems to need a reply, or has yet to be received.
};

/// Whatever admits a server's clients: its own `Admission`, or its dataplane's.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void hold(Rank rank, RankHold reason) noexcept = 0;
  virtual void stop_admitting() noexcept = 0;
};

/// A job's rank gets its peer on first use. A server's ranks start vacant, get a peer when a client
/// is admitted, and are vacant again when that peer is removed.
///
/// The layers above keep their channels by rank, so the channels move to each new connection of
/// that rank. In between they rest on a placeholder, which counts as lost and drops what they
/// write.
class Peers : boost::noncopyable {
 public:
  /// `paths` has the path to each rank, this one included.
  Peers(Transport& transport, const EndpointParams& params, std::vector<Path> paths);

  [[nodiscard]] Transport& transport() const noexcept { return transport_; }
  [[nodiscard]] const EndpointParams& params() const noexcept { return params_; }
  [[nodiscard]] const Identity& identity() const noexcept { return params_.identity; }
  [[nodiscard]] Receiver& receiver() const noexcept { return params_.receiver; }
  [[nodiscard]] Role role() const noexcept { return params_.role; }
  [[nodiscard]] Rank rank() const noexcept { return params_.identity.rank(); }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(paths_.size()); }
  [[nodiscard]] bool contains(Rank rank) const noexcept {
    return static_cast<std::size_t>(rank) < paths_.size();
  }
  [[nodiscard]] const Path& path_to(Rank rank) const noexcept { return paths_[rank]; }
  /// Null in a small job, where a first use without an allocation matters more than memory.
  [[nodiscard]] pools::IdleReaper* reaper() const noexcept;

  /// The connection to `rank`, or the placeholder of a vacant rank. It starts no handshake.
  Connection& connection_to(Rank rank);
  /// The same, and starts the handshake if need be.
  Connection& connect(Rank rank);
  /// Null if the rank has no peer.
  [[nodiscard]] Connection* find(Rank rank) const noexcept;
  [[nodiscard]] PeerId id_of(Rank rank) const noexcept { return ids_[rank]; }
  [[nodiscard]] bool is_vacant(Rank rank) const noexcept { return is_vacant_[rank]; }

  /// Gives `rank` to a new peer at `path`, removing any that has it. `params` must outlive the
  /// peer.
  Connection& add(Rank rank, const Path& path, const EndpointParams& params);
  /// Ends and frees the rank's connection, and leaves the rank vacant. The receiver has heard of
  /// the loss on return. Do not call it from one of that connection's callbacks.
  void remove(Rank rank);

  void set_listener(Listener& listener) noexcept { listener_ = &listener; }
  /// For a server.
  void hold(Rank rank, RankHold reason) noexcept {
    if (listener_ != nullptr) listener_->hold(rank, reason);
  }
  void stop_admitting() noexcept {
    if (listener_ != nullptr) listener_->stop_admitting();
  }

  /// Closes every connection, including any made later.
  void close() noexcept;
  /// Ends every connection at once.
  void fail(Errc cause) noexcept;
  [[nodiscard]] bool is_closing() const noexcept { return is_closing_; }
  [[nodiscard]] bool is_closed() const noexcept;

 private:
  class Placeholder;

  Connection& placeholder_for(Rank rank);

  Transport& transport_;
  EndpointParams params_;
  std::vector<Path> paths_;
  std::vector<PeerId> ids_;
  std::vector<bool> is_vacant_;
  std::map<Rank, std::unique_ptr<Connection>> placeholders_;
  Listener* listener_ = nullptr;
  bool is_closing_ = false;
};

}  // namespace oriel::transport
