// Polls an RDMA device, and the eager rings that it has lent to its busiest peers.
#pragma once

#include <memory>
#include <vector>

#include "transport/rdma/rdma_connection.hpp"

namespace oriel::transport {

class Peers;

class RdmaPoller {
 public:
  /// Gives `device`'s news to `peers` from now on.
  void attach(drivers::rdma::Device& device, Peers& peers) noexcept {
    device_ = &device;
    peers_ = &peers;
  }
  /// Null on the other wires, and then none of the rest may be called.
  [[nodiscard]] drivers::rdma::Device* device() const noexcept { return device_; }

  /// Delivers a burst from each connection, and returns how many frames that was.
  std::size_t receive();

  /// For a peer that sends at the rate `heat`. Null if none is free, or they cannot be pinned.
  pools::EagerRing* take_ring(unsigned heat);
  /// Whether a peer far busier than this has gone without. The caller then recalls its own ring.
  bool claims_ring(unsigned heat) noexcept {
    return hottest_refused_ / 4 > heat && std::exchange(hottest_refused_, 0) != 0;
  }
  /// No device writes to it any more.
  void give_back(pools::EagerRing& ring) noexcept;
  [[nodiscard]] pools::RemoteAddress place_of(const pools::EagerRing& ring) const noexcept {
    return pin_->place_of(&ring);
  }

 private:
  drivers::rdma::Device* device_ = nullptr;
  Peers* peers_ = nullptr;
  base::List<RdmaConnection, &RdmaConnection::polled_hook> polled_;
  std::vector<pools::EagerRing> rings_;
  pools::Pin pin_;
  std::vector<pools::EagerRing*> free_;
  unsigned hottest_refused_ = 0;
};

}  // namespace oriel::transport
