// Opens a datagram wire that `ORIEL_WIRE` names, and finds the other ranks on it.
#pragma once

#include <memory>
#include <oriel/counters.hpp>
#include <oriel/types.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/driver.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers {

/// Where in its job a wire's owner stands.
struct JobInfo {
  Rank rank = 0;
  int size = 1;
  std::string meeting_place;  ///< A path prefix, the same for all ranks, for files and sockets.
};

/// Sets up a driver. Unlike the driver's own, these calls block and throw.
class Wire {
 public:
  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  virtual ~Wire() = default;

  /// Checks the name, its options and the interface, and opens nothing yet.
  static std::unique_ptr<Wire> choose(std::string_view name, int job_size);

  /// What this wire needs of a pool with `frames` to spare.
  [[nodiscard]] virtual pools::PoolSizes pool_sizes(std::size_t frames) const = 0;
  /// The driver lives as long as this object, which the pool and the counters must outlive.
  virtual Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) = 0;
  /// Whether an operating system shows the peers that this rank's host is up, while it is not
  /// polled.
  [[nodiscard]] virtual bool has_kernel() const noexcept { return true; }
  /// One line of text that tells the other ranks how to reach this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// The route to each rank but this one, given all their addresses. The address is empty for
  /// a rank that is reached another way.
  virtual std::vector<Route> connect(std::span<const std::string> addresses, Time deadline) = 0;

  /// Lets the device reach `memory` while the result lasts. Null if the wire has no use for that.
  /// Both this and the result's end need the engine. Throws `cannot_pin`.
  virtual std::shared_ptr<void> pin(MutableBytes /*memory*/) { return nullptr; }
};

}  // namespace oriel::drivers
