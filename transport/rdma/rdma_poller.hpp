// Polls an RDMA device, and the eager rings that it has assigned to its busiest peers.
#pragma once

#include <memory>
#include <vector>

#include "transport/poller.hpp"
#include "transport/rdma/rdma_connection.hpp"

namespace oriel::transport {

class RdmaPoller final : public Poller {
 public:
  RdmaPoller(Peers& peers, drivers::rdma::Device& device);

  bool adopt(Peers& /*peers*/, const Path& path) override { return path.device == &device_; }
  std::unique_ptr<Connection> make_connection(const EndpointParams& params, Rank peer,
                                              const Path& path, std::uint32_t slot) override;
  std::size_t poll(Time now) override;
  void on_tick(Time now) override { device_.on_tick(now); }
  void flush() noexcept override { device_.post(); }
  void arm() override;
  void add_wakeups(Wakeups& wakeups) const override;

  // For connections.

  void forget(Rank peer) noexcept { connections_[peer] = nullptr; }
  /// A ring for a peer that sends small frames at `rate`. Null if none is free or can be pinned.
  pools::EagerRing* take_ring(unsigned rate);
  /// Whether a peer far busier than `rate` has been refused a ring. The caller then revokes its
  /// own.
  bool needs_ring_back(unsigned rate) noexcept {
    return highest_rate_refused_ / 4 > rate && std::exchange(highest_rate_refused_, 0) != 0;
  }
  /// No device may still be writing to it.
  void free_ring(pools::EagerRing& ring) noexcept;
  [[nodiscard]] pools::RemoteAddress address_of(const pools::EagerRing& ring) const noexcept {
    return pin_->place_of(&ring);
  }

 private:
  Peers& peers_;
  drivers::rdma::Device& device_;
  std::vector<RdmaConnection*> connections_;  // by rank
  base::List<RdmaConnection, &RdmaConnection::polled_hook> polled_;
  std::vector<pools::EagerRing> rings_;
  pools::Pin pin_;
  std::vector<pools::EagerRing*> free_;
  unsigned highest_rate_refused_ = 0;
};

}  // namespace oriel::transport
