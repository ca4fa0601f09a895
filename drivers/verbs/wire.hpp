// The `verbs` wire: InfiniBand and RoCE, through rdma-core.
#pragma once

#include <netinet/in.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "drivers/authenticator.hpp"
#include "drivers/rdma/device.hpp"

namespace oriel::drivers::verbs {

struct Options {
  /// Reads `verbs[:DEVICE][,key=value...]`. Throws `bad_option`.
  static Options parse(std::string_view wire);

  // Each that is set narrows the choice of a port.
  std::string device;
  std::optional<unsigned> port;
  std::optional<unsigned> gid;
  std::optional<in6_addr> ip;  ///< As a GID, in which an IPv4 address is mapped.

  std::size_t mtu = 4096;                  ///< At most.
  std::optional<std::uint16_t> partition;  ///< An index into the port's keys.
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 0;
  std::optional<bool> places_in_order;  ///< Overrides what the device reports.
  std::size_t ring_count = 0;
  bool uses_atomics = true;
  std::size_t cache_capacity = 0;
};

/// What a device needs to know about its job.
struct OpenParams {
  Rank rank = 0;
  int job_size = 1;
  const Authenticator& authenticator;  ///< It must outlive the device.
  Duration connect_timeout{};
  Duration peer_timeout{};  ///< A device cannot wait for ever, so zero means a few seconds.
};

/// The pool must outlive the result. Throws `wire_unavailable`, `permission_denied` or
/// `cannot_pin`.
std::unique_ptr<rdma::Device> open(const Options& options, pools::FragmentPool& pool,
                                   const OpenParams& owner);

}  // namespace oriel::drivers::verbs
