// The target's side of one epoch. It buffers the origin's records until the lock is granted, and
// then applies them to the window.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rma/target/target_region.hpp"
#include "transport/connection.hpp"

namespace oriel::rma {

class TargetEpoch {
 public:
  TargetEpoch(transport::Connection& connection, std::uint32_t slot,
              TargetRegions& regions) noexcept
      : replies_(connection, transport::Service::window_replies, slot), regions_(regions) {
    request_.epoch = this;
  }

  /// False means that the records broke the protocol.
  bool on_records(Bytes records);
  /// What a `lock` record does. False if this epoch is not idle.
  bool on_lock(std::uint64_t key, LockKind kind);
  /// What a `cancel` record does.
  void on_cancel(std::uint64_t key);
  void on_granted();
  void on_closed(Errc cause);
  void stop_waiting() noexcept;
  void on_lost();

  [[nodiscard]] bool is_idle() const noexcept { return state_ == State::idle; }
  [[nodiscard]] std::size_t footprint() const noexcept {
    return sizeof *this + buffered_.capacity() + description_.capacity() +
           (typemap_ ? 4 * typemap_->description().size() : 0);
  }

 private:
  enum class State : std::uint8_t { idle, waiting, holding, failed };

  // The lock and the end, in target_epoch.cpp.
  bool on_record_without_lock(const transport::RecordHeader& header, Bytes body);
  bool on_cancel_record(Bytes body);
  void on_unlock();
  void resume();
  void fail(Errc cause);
  void leave();

  // The operations, in target_operations.cpp.
  bool apply(const transport::RecordHeader& header, Bytes body);
  bool operate(const OpHeader& op_header, Cursor cursor, Bytes body, std::size_t size);
  bool on_description(Bytes body);
  /// Null if the part lacks those bytes.
  [[nodiscard]] std::byte* find(std::uint64_t offset, std::uint64_t size) const noexcept {
    if (lies_within(offset, size, memory_.size())) [[likely]]
      return memory_.data() + offset;
    return region_->attached ? region_->attached->find(offset, size) : nullptr;
  }
  void refuse(RequestRecord record, std::size_t size);
  template <class Fill>
  void reply_with(std::size_t size, Fill fill);

  State state_ = State::idle;
  bool may_write_ = true;
  bool repairs_ = false;
  MutableBytes memory_;
  transport::Channel replies_;
  TargetRegion* region_ = nullptr;
  LockRequest request_;
  TargetRegions& regions_;
  std::vector<std::byte> buffered_;
  std::vector<std::byte> description_;  // as much as has come of the next typemap
  std::optional<datatype::Typemap> typemap_;
};

}  // namespace oriel::rma
