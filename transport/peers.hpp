// One endpoint's connections, made on first use.
#pragma once

#include <memory>
#include <oriel/types.hpp>
#include <vector>

#include "drivers/driver.hpp"
#include "drivers/rdma/device.hpp"
#include "drivers/shm/mesh.hpp"
#include "pools/idle_reaper.hpp"
#include "transport/connection.hpp"
#include "transport/datagram/admission.hpp"

namespace oriel::transport {

class Relay;

/// The way to a peer: through a datagram driver, by the rings of a mesh, over an RDMA device, or by
/// way of a dataplane process.
struct Path {
  drivers::Driver* driver = nullptr;
  drivers::Route route = 0;  ///< In a mesh, the peer's slot.
  drivers::shm::Mesh* mesh = nullptr;
  drivers::rdma::Device* device = nullptr;
  Relay* relay = nullptr;
  drivers::DriverRoute second_rail{};  ///< Beside `driver`.
  Responder responder = Responder::engine;

  [[nodiscard]] bool exists() const noexcept {
    return driver != nullptr || mesh != nullptr || device != nullptr || relay != nullptr;
  }
};

class Peers {
 public:
  /// `paths` has the way to each rank, this one included.
  Peers(Transport& transport, const EndpointParams& params, std::vector<Path> paths);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers() = default;

  [[nodiscard]] const Identity& identity() const noexcept { return params_.identity; }
  [[nodiscard]] Receiver& receiver() const noexcept { return params_.receiver; }
  [[nodiscard]] Role role() const noexcept { return params_.role; }
  [[nodiscard]] Rank rank() const noexcept { return params_.identity.rank(); }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(paths_.size()); }
  [[nodiscard]] bool contains(Rank rank) const noexcept {
    return static_cast<std::size_t>(rank) < paths_.size();
  }
  [[nodiscard]] const Path& path_to(Rank rank) const noexcept { return paths_[rank]; }
  [[nodiscard]] Transport& transport() const noexcept { return transport_; }
  /// Null in a small job, where memory matters less than a first use without an allocation.
  [[nodiscard]] pools::IdleReaper* reaper() const noexcept;

  /// The connection to `rank`, which starts its handshake if need be.
  Connection& connect(Rank rank);
  /// The same, without a handshake.
  Connection& connection_to(Rank rank);
  /// Null if there has been no contact with `rank`.
  [[nodiscard]] Connection* find(Rank rank) const noexcept { return connections_[rank]; }

  /// Returns whether the hello proves that its sender belongs to this job.
  bool on_hello(const Hello& hello, const pools::Fragment& frame);
  [[nodiscard]] bool is_sound(const Hello& hello) const noexcept;
  void on_refusal(const Refusal& refusal, std::uint32_t servers_version) noexcept;
  /// For a server: see `RankHold`. A dataplane that admits its clients hears of it.
  void hold(Rank rank, RankHold reason) noexcept;
  void on_tick(Time now) {
    if (admission_) admission_->on_tick(now);
  }

  void close() noexcept;
  /// Ends every connection at once.
  void fail(Errc cause) noexcept;
  [[nodiscard]] bool is_closing() const noexcept { return is_closing_; }
  [[nodiscard]] bool is_closed() const noexcept;

 private:
  Transport& transport_;
  EndpointParams params_;
  std::vector<Path> paths_;
  std::vector<Connection*> connections_;
  std::unique_ptr<Admission> admission_;
  bool is_closing_ = false;
};

}  // namespace oriel::transport
