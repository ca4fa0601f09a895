// The target's side of one epoch: it applies the origin's records to the window.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <vector>

#include "rma/lock_queue.hpp"
#include "transport/connection.hpp"

namespace oriel::rma {

/// This rank's part of a window.
struct Exposure {
  MutableBytes memory;
  std::uint64_t key = 0;
  LockQueue lock;
  /// Why no more locks are granted: the window is gone, or a writer died and may have torn it.
  Errc closed_by = success;
  bool granting = false;

  /// Passes the lock on for as long as it can be.
  void grant();
  /// Fails every epoch that holds the lock or waits for it, and all that come later.
  void close(Errc cause);
};

using Exposures = boost::unordered_flat_map<std::uint64_t, Exposure*>;

/// One engine applies all of a window's operations in turn, which is what makes them atomic.
class Visit : public LockRequest {
 public:
  Visit(transport::Connection& connection, std::uint32_t slot, const Exposures& exposures) noexcept
      : replies_(connection, transport::Service::window_replies, slot), exposures_(exposures) {}

  /// False means that the records broke the protocol.
  bool on_records(Bytes records);
  void on_granted();
  void on_closed(Errc cause);
  void stop_waiting() noexcept {
    if (state_ == State::waiting) LockQueue::leave(*this);
  }
  void on_lost();

 private:
  enum class State : std::uint8_t { idle, waiting, holding, failed };

  bool on_record_without_lock(const transport::RecordHeader& header, Bytes body);
  bool on_lock(std::uint8_t detail, Bytes body);
  bool apply(const transport::RecordHeader& header, Bytes body);
  bool apply_atomic(const transport::RecordHeader& header, std::uint64_t offset, Bytes operands);
  bool reaches(std::uint64_t offset, std::size_t size);
  void reply_with(Bytes data);
  void resume();
  void fail(Errc cause);
  void leave();

  State state_ = State::idle;
  MutableBytes memory_;
  transport::Channel replies_;
  Exposure* exposure_ = nullptr;
  const Exposures& exposures_;
  std::vector<std::byte> parked_;
};

}  // namespace oriel::rma
