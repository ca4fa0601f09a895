// What the poll loop needs from each kind of wire.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>

#include "drivers/driver.hpp"
#include "drivers/rdma/device.hpp"
#include "drivers/shm/mesh.hpp"
#include "transport/connection.hpp"
#include "transport/wakeups.hpp"

namespace oriel::transport {

class Peers;
class Relay;

/// A peer's address. One of `driver`, `mesh`, `device` and `relay` says which wire reaches it.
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

/// Makes the connections of one wire, and hands each the frames that arrive for it.
class Poller : boost::noncopyable {
 public:
  virtual ~Poller() = default;

  /// Returns whether `path` is on this poller's wire. If so, it polls that path for `peers`.
  virtual bool adopt(Peers& peers, const Path& path) = 0;
  /// Makes a connection on an adopted path. `slot` is its place in the peer table.
  virtual std::unique_ptr<Connection> make_connection(const EndpointParams& params, Rank peer,
                                                      const Path& path, std::uint32_t slot) = 0;

  /// Delivers a burst, and returns how many frames that was. The caller transmits the replies.
  virtual std::size_t poll(Time now) = 0;
  virtual void on_tick(Time now) = 0;
  /// Submits the sends that it has batched. See `Transport::flush_after_transmit`.
  virtual void flush() noexcept {}

  /// Before a sleep: makes the next arrival announce itself on a descriptor.
  virtual void arm() = 0;
  /// Says what must end that sleep. One more `poll` has found nothing since `arm`.
  virtual void add_wakeups(Wakeups& wakeups) const = 0;
};

}  // namespace oriel::transport
