// A cap on the heap that peers who are not trusted can make a host take.
#pragma once

#include "rma/host.hpp"
#include "transport/peers.hpp"

namespace oriel::rma {

/// Past the cap, the connections that take the most end with `out_of_memory`.
class Budget {
 public:
  /// For the peers' epochs, and the replies that wait for them.
  static constexpr std::size_t heap = std::size_t{64} << 20;

  Budget(transport::Peers& peers, Host& host) noexcept : peers_(peers), host_(host) {}

  /// Stands in for `Host::on_run`.
  bool on_run(transport::Connection& from, std::uint32_t slot, Bytes records);
  /// The heap may have grown by this much.
  void spend(std::size_t bytes) {
    if ((unaudited_ += bytes) >= heap / 16) audit();
  }

 private:
  void audit();

  transport::Peers& peers_;
  Host& host_;
  std::size_t unaudited_ = 0;
};

}  // namespace oriel::rma
