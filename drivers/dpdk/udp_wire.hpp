// A wire whose one port has an IPv4 address on a real network.
#pragma once

#include <optional>

#include "drivers/dpdk/ethdev_driver.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers::dpdk {

/// Either `open` gives the port to one engine, or `start` gives it to a dataplane process.
class UdpWire : public Wire {
 public:
  Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) final;
  [[nodiscard]] std::string address() const final;
  std::vector<Route> connect(std::span<const std::string> addresses, Time deadline) final;

  /// Before `open`: takes a server's UDP port. Throws as `check_own` and `reserve` do.
  void listen_at(const inet::UdpAddress& wanted);
  /// After `open`. Throws as `next_hop` does.
  Route route_to(std::string_view who, const inet::UdpAddress& peer);

  /// Starts the port, with a pair of queues for each pool as far as the device has them.
  virtual std::unique_ptr<Port> start(const ReceivePools& pools) = 0;
  [[nodiscard]] virtual EthdevConfig config_for(const Port& port) const = 0;
  /// Whose MAC address the frames to `peer` bear. Throws `peer_unreachable`, naming `who`.
  [[nodiscard]] virtual rte_be32_t next_hop(std::string_view who,
                                            const inet::UdpAddress& peer) const = 0;
  /// Keeps the kernel off a UDP port while the result lasts, and gives 0 a free one's number.
  /// Throws `wire_unavailable`.
  [[nodiscard]] virtual base::Descriptor reserve(rte_be16_t& /*port*/) const {
    return base::Descriptor();
  }
  /// After `start`: has a UDP port's frames come to the port while the result lasts. Throws
  /// likewise.
  [[nodiscard]] virtual std::shared_ptr<void> admit(rte_be16_t /*port*/) const { return nullptr; }
  /// Throws `bad_option` unless a server at `wanted` would be on this wire.
  void check_own(const inet::UdpAddress& wanted) const;

 protected:
  virtual PinnedMemory* pin_through(Port& /*port*/) { return nullptr; }
  static Error unreachable(std::string_view who, const inet::UdpAddress& peer,
                           std::string_view why);

  inet::UdpAddress self_;
  base::Descriptor reservation_;
  std::shared_ptr<void> admission_;
  std::optional<EthdevDriver> driver_;

 private:
  Rank rank_ = 0;
};

}  // namespace oriel::drivers::dpdk
