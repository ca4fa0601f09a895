// The reliable queue pairs between this rank and one peer, as the layers above see them.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <oriel/types.hpp>

#include "base/list.hpp"
#include "drivers/rdma/frame_queue.hpp"
#include "drivers/rdma/memory_queue.hpp"

namespace oriel::drivers::rdma {

class Device;

class Link : boost::noncopyable {
 public:
  virtual ~Link() = default;

  [[nodiscard]] Device& device() const noexcept { return device_; }
  [[nodiscard]] Rank peer() const noexcept { return peer_; }
  /// Whether the peer has answered, and the link has not failed since.
  [[nodiscard]] bool is_open() const noexcept { return is_open_; }
  /// Why it has ended, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }
  /// Whether the last byte of a write from the peer is the last to show in memory.
  [[nodiscard]] bool places_in_order() const noexcept { return places_in_order_; }

  /// Fails the link permanently. Afterwards neither device accesses any memory for it.
  void fail(Errc cause) noexcept;

  FrameQueue frames{*this};
  MemoryQueue memory{*this};
  pools::FragmentQueue arrivals;

  // For its queues and its device.

  /// A failure shows in `error` by the next poll.
  virtual void post(SendQueue queue, std::span<const WorkRequest> chain) noexcept = 0;
  void note_unposted() noexcept;
  void mark_ready() noexcept;

  base::ListHook unposted_hook;
  base::ListHook ready_hook;

 protected:
  Link(Device& device, Rank peer) noexcept : device_(device), peer_(peer) {}

  void mark_open(bool places_in_order) noexcept;

 private:
  virtual void shut_down() noexcept = 0;

  Device& device_;
  Rank peer_;
  bool is_open_ = false;
  bool places_in_order_ = false;
  Errc error_ = success;
};

}  // namespace oriel::drivers::rdma
