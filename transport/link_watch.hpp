// Polls an RDMA device, and the eager rings that it has lent to its busiest peers.
#pragma once

#include <memory>
#include <vector>

#include "transport/rdma_connection.hpp"

namespace oriel::transport {

class Peers;

class LinkWatch {
 public:
  /// A poll looks at each ring that is lent, so they are few.
  static constexpr std::size_t ring_count = 16;

  /// Gives `device`'s news to `peers` from now on.
  void attach(drivers::rdma::Device& device, Peers& peers) noexcept {
    device_ = &device;
    peers_ = &peers;
  }
  /// Null on the other wires, and then none of the rest may be called.
  [[nodiscard]] drivers::rdma::Device* device() const noexcept { return device_; }

  /// Delivers a burst from each connection, and returns how many frames that was.
  std::size_t receive();

  /// Null if none is free, or they cannot be pinned.
  pools::EagerRing* take_ring();
  /// No device writes to it any more.
  void give_back(pools::EagerRing& ring) noexcept;
  [[nodiscard]] pools::Place place_of(const pools::EagerRing& ring) const noexcept {
    return pin_->place_of(&ring);
  }

 private:
  drivers::rdma::Device* device_ = nullptr;
  Peers* peers_ = nullptr;
  pools::List<RdmaConnection, &RdmaConnection::polled_hook> polled_;
  std::vector<pools::EagerRing> rings_;
  pools::Pin pin_;
  std::vector<pools::EagerRing*> free_;
};

}  // namespace oriel::transport
