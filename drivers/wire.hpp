// Opens a datagram wire that `ORIEL_WIRE` names, and finds the other ranks on it.
#pragma once

#include <boost/core/noncopyable.hpp>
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

/// What a wire needs to know about its job.
struct JobInfo {
  Rank rank = 0;
  int size = 1;
  std::string path_prefix;  ///< A path prefix, the same for all ranks, for files and sockets.
};

/// Sets up a driver. Unlike the driver's own, these calls block and throw.
class Wire : boost::noncopyable {
 public:
  virtual ~Wire() = default;

  /// Checks the name, its options and the interface, and opens nothing yet.
  static std::unique_ptr<Wire> choose(std::string_view name, int job_size);

  /// The pool that this wire needs, if the engine is to have `frames` for itself.
  [[nodiscard]] virtual pools::PoolSizes pool_sizes(std::size_t frames) const = 0;
  /// The driver lives as long as this object, which the pool and the counters must outlive.
  virtual Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) = 0;
  /// Whether a kernel shares the wire's address, and so answers keepalive probes while this rank is
  /// not polling.
  [[nodiscard]] virtual bool has_kernel() const noexcept { return true; }
  /// One line of text that tells the other ranks how to reach this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// The route to each rank but this one, given all their addresses. The address is empty for
  /// a rank that is reached another way.
  virtual std::vector<Route> connect(std::span<const std::string> addresses, Time deadline) = 0;

  /// Maps `memory` for DMA until the result is destroyed. Null if the wire has no use for that.
  /// Both the call and the destruction need the engine's lock. Throws `cannot_pin`.
  virtual std::shared_ptr<void> pin(MutableBytes /*memory*/) { return nullptr; }
};

}  // namespace oriel::drivers
