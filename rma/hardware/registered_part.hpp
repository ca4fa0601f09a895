// The target's side of the hardware path: a part and its control block, registered with the device.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "drivers/rdma/device.hpp"
#include "rma/hardware/control_block.hpp"

namespace oriel::rma {

class RegisteredPart {
 public:
  /// Null if the device cannot pin `memory`, which may be empty. `origins` are ranks of the job.
  static std::unique_ptr<RegisteredPart> make(drivers::rdma::Device& device, Bytes memory,
                                              std::vector<Rank> origins);

  [[nodiscard]] RemoteAddress control() const noexcept { return block_pin_->place; }
  [[nodiscard]] RemoteAddress memory() const noexcept {
    return memory_ ? memory_->place : RemoteAddress();
  }

  /// Opens a region of a dynamic window. False if the device cannot pin it.
  bool attach(std::uint64_t offset, Bytes memory);
  /// No peer's access reaches the region afterwards.
  void detach(std::uint64_t offset) noexcept;

  [[nodiscard]] const std::vector<Rank>& origins() const noexcept { return origins_; }
  /// Sets `needs_recovery` if the lost `peer` may hold one of the locks, or wait for one.
  void suspect(Rank peer) noexcept;
  [[nodiscard]] bool needs_recovery() const noexcept { return needs_recovery_; }
  /// Resets the locks to just what the `survivors` hold. No device may be using them.
  void recount(const Holds& survivors) noexcept;

 private:
  explicit RegisteredPart(drivers::rdma::Device& device) noexcept : device_(device) {}

  bool rewrite_log();
  void publish_log() noexcept;

  ControlBlock block_;
  drivers::rdma::Device& device_;
  std::vector<Rank> origins_;
  bool needs_recovery_ = false;
  pools::Pin block_pin_;
  pools::Pin memory_;

  // Origins learn of regions from a log that only grows, so each reads only what is new. It always
  // has room for every region's detach, and is replaced by a fresh one when it would not.
  std::map<std::uint64_t, pools::Pin> regions_;
  std::vector<LogEntry> log_;
  pools::Pin log_pin_;
};

}  // namespace oriel::rma
