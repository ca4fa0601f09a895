// An `OriginEpoch` on the software path: records that the target's `TargetEpoch` applies.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "rma/origin/pending_op_pool.hpp"
#include "rma/origin/read_queue.hpp"
#include "rma/records.hpp"
#include "transport/relay/relay_format.hpp"
#include "transport/stream.hpp"

namespace oriel::rma {

/// An operation that is queued for its size or its typemap, or a flush or unlock that must follow
/// such a one. Or a small read, already sent, that has a request or a typemap for its result.
struct SoftwareOp : PendingOp {
  OpHeader op_header;
  std::shared_ptr<const datatype::Typemap> target_typemap;  ///< Until it has been described.
  std::size_t described = 0;
  transport::Stream operands;
  std::size_t copied = 0;  ///< The size of the operands, if the stream has its own copy.
  bool borrows = false;
  bool holds_up_atomics = false;

  Cursor result;  ///< Where the next answer goes. It has no base if answers are dropped.
  std::shared_ptr<const datatype::Typemap> result_typemap;
  std::uint64_t asked = 0;
  std::uint64_t still_to_get = 0;
  std::uint64_t awaited = 0;  ///< Asked for, and not yet answered.
  bool may_read_directly = false;
  bool is_expected = false;  ///< Whether a dataplane may place the reply straight in `result`.
  bool was_refused = false;

  base::ListHook queued_hook;
};

/// An endpoint's software epochs at one peer. Each keeps its slot, which is its channel's number.
struct SoftwarePool {
  // For `PerPeer`.
  struct SavedState {};
  [[nodiscard]] std::uint32_t activity() const noexcept { return uses; }
  [[nodiscard]] bool is_idle() const noexcept { return free.size() == by_slot.size(); }

  PendingOpPool<SoftwareOp>& ops;
  std::vector<std::unique_ptr<class SoftwareEpoch>> by_slot{};
  std::vector<SoftwareEpoch*> free{};
  std::uint32_t uses = 0;
};

/// Operations of up to `eager_limit` bytes are copied into frames as they are issued. Larger ones,
/// and those with a typemap at the target, queue as `SoftwareOp`s. Small operations pass the queue,
/// except as `block_eager` says.
///
/// Until the grant the target must buffer what it gets, so the origin sends only up to a credit.
class SoftwareEpoch final : public OriginEpoch, public transport::DeferredWriter {
 public:
  SoftwareEpoch(transport::Connection& connection, std::uint32_t slot, SoftwarePool& pool) noexcept
      : requests_(connection, transport::Service::window_requests, slot),
        pool_(pool),
        slot_(slot) {}

  [[nodiscard]] transport::Connection& connection() const noexcept {
    return requests_.connection();
  }
  [[nodiscard]] std::uint32_t slot() const noexcept { return slot_; }

  void open(Rank target, LockKind kind, const WindowConfig& config);
  /// The request shares a frame with the operations that follow it.
  void ask_for_lock(std::uint64_t window_key, LockKind kind) {
    if (!ended_)
      requests_.post(RequestRecord::lock, static_cast<std::uint8_t>(kind), Le64(window_key));
  }

  /// Goes ahead of the queue, whose reads may be waiting for the grant.
  void ask_to_cancel(std::uint64_t window_key) {
    requests_.post(RequestRecord::cancel, 0, Le64(window_key));
  }

  /// The fastest path: a contiguous put that fits in the frame being built. One that starts where
  /// the last ended extends its record, except in a dynamic window, which refuses a record as a
  /// whole.
  bool append_put(Bytes values, std::uint64_t offset) noexcept {
    const std::size_t size = values.size();
    if (size - 1 >= eager_limit || put_near_overhead + size > requests_.room() ||
        !requests_.has_credit() || blocking_writes_ != 0 ||
        offset > std::numeric_limits<std::uint32_t>::max()) {
      return false;
    }
    if (offset != last_put_end_ || !requests_.ends_in_growable()) {
      last_put_ = requests_.claim(put_near_overhead);
      requests_.spend(put_near_overhead);
      transport::write(transport::write_header(last_put_, RequestRecord::put_near, sizeof(Le32)),
                       Le32(static_cast<std::uint32_t>(offset)));
    }
    reinterpret_cast<transport::RecordHeader*>(last_put_)->size += static_cast<std::uint16_t>(size);
    std::byte* at = requests_.claim(size);
    requests_.spend(size);
    if (!config_.is_dynamic) requests_.mark_growable();
    last_put_end_ = offset + size;
    unflushed_ = has_writes_ = true;
    copy_bytes(at, values);
    return true;
  }
  /// Like `start`, for a contiguous operation of 1 to `eager_limit` bytes with no request. False if
  /// it has not started.
  bool start_eager(const Operation& operation, std::uint64_t offset);

  /// The target will have applied every operation before anything that is sent to it from now on.
  [[nodiscard]] Errc ordered() const noexcept {
    return outcome(granted_ && queue_.empty(), error_);
  }
  void return_buffers() noexcept override;
  void return_buffers_of(PendingOp& pending) noexcept override;

  void mark_consistent() override {
    if (error_ == success) write_after_queue(RequestRecord::mark_consistent);
  }

  bool on_replies(Bytes records);
  void on_lost(Errc cause) noexcept;
  void pump() override;

 private:
  static constexpr std::size_t put_near_overhead = sizeof(transport::RecordHeader) + sizeof(Le32);

  void ask_for_flush() override { write_after_queue(RequestRecord::flush); }
  void ask_to_unlock() override { write_after_queue(RequestRecord::unlock); }
  [[nodiscard]] bool borrows() const noexcept override {
    return borrowers_ != 0 || !reads_.empty();
  }
  void recycle() noexcept override { pool_.free.push_back(this); }

  // Small operations, in software_eager.cpp.
  Errc start_checked(const Operation& operation, std::uint64_t offset, const Typemaps& typemaps,
                     PendingOp** request) override;
  Errc write_eager(const OpHeader& op_header, const Operation& operation,
                   const datatype::Typemap* operand_typemap);
  bool make_room_and_append(const Operation& operation, std::uint64_t offset);
  Errc write_operands(const OpHeader& op_header, Bytes operands);
  Errc write_read(const OpHeader& op_header, std::uint64_t position, std::size_t size);
  SoftwareOp& begin_op(const Operation& operation, const Typemaps& typemaps, PendingOp** request);

  // The queue, in software_queue.cpp.
  Errc enqueue(const OpHeader& op_header, const Operation& operation, const Typemaps& typemaps,
               PendingOp** request);
  void push(SoftwareOp& op, const OpHeader& op_header);
  void write_after_queue(RequestRecord record) {
    queue_.empty() ? requests_.post(record, 0) : queue_control(record);
  }
  [[gnu::noinline]] void queue_control(RequestRecord record);
  bool advance(SoftwareOp& op);
  bool describe(SoftwareOp& op);
  bool advance_get(SoftwareOp& op);
  bool advance_operands(SoftwareOp& op);
  bool on_located(Bytes body);
  void dequeue(SoftwareOp& op) noexcept;

  // Replies and the end, in software_epoch.cpp.
  enum class Answer : std::uint8_t { given, refused, placed };
  bool on_answer(Answer answer, std::size_t size, const std::byte* data = nullptr) noexcept;
  [[nodiscard]] transport::Flow flow() const noexcept {
    return {transport::Service::window_replies, slot_, 0};
  }
  void end_if_over(SoftwareOp& op) noexcept;
  void fail(Errc cause) noexcept;
  void end() noexcept;

  transport::Channel requests_;
  std::byte* last_put_ = nullptr;  // its record, while that can grow
  std::uint64_t last_put_end_ = 0;
  ReadQueue reads_;

  SoftwarePool& pool_;
  std::uint32_t slot_;
  base::List<PendingOp, &PendingOp::running_hook> ops_;
  base::List<SoftwareOp, &SoftwareOp::queued_hook> queue_;  // to be written, in order
  std::size_t queued_ = 0;
  std::size_t unwritten_atomics_ = 0;
  SoftwareOp* locating_ = nullptr;
  std::shared_ptr<const datatype::Typemap> described_;
};

}  // namespace oriel::rma
