// The origin's side of one epoch at one target, on the software path.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <oriel/detail/window_calls.hpp>
#include <vector>

#include "rma/errand.hpp"
#include "rma/read_queue.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

using detail::Operation;

inline constexpr std::size_t most_coalesced = 65'536;
/// Of `eager_limit` bytes each, for one epoch's credit.
inline constexpr std::size_t most_buffers = 1024;

/// What a window's options and flavour mean for its accesses.
struct Terms {
  std::size_t credit = default_credit;  ///< The bytes of records that may precede the grant.
  std::size_t coalescing_size = 1440;
  bool orders_atomics = true;
  bool is_dynamic = false;
};

/// What an endpoint's accesses to one peer share.
struct AccessPool {
  Errands& errands;
  std::vector<std::unique_ptr<class Access>> by_slot{};
  std::vector<Access*> free{};
};

/// Operations of up to `eager_limit` bytes are copied into frames as they are issued. Larger ones,
/// and those with a shape at the target, queue as errands, which small puts and gets pass.
class Access final : public transport::Source {
 public:
  Access(transport::Connection& connection, std::uint32_t slot, AccessPool& pool) noexcept
      : requests_(connection, transport::Service::window_requests, slot),
        pool_(pool),
        slot_(slot) {}

  [[nodiscard]] transport::Connection& connection() const noexcept {
    return requests_.connection();
  }
  [[nodiscard]] std::uint32_t slot() const noexcept { return slot_; }
  /// Why no more operations can start.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  /// `target` is the rank in the window's group, for errors to name.
  void open(Rank target, LockKind kind, const Terms& terms);
  [[nodiscard]] Rank target() const noexcept { return target_; }
  /// The request leaves with whatever follows it.
  void ask_for_lock(std::uint64_t window_key, LockKind kind) {
    if (!ended_)
      requests_.post(RequestRecord::lock, static_cast<std::uint8_t>(kind), Le64(window_key));
  }

  /// Starts a checked operation. Gives `would_block` if there is no room. If `followed` is given
  /// and the operation still needs the caller's buffers, it gets an errand for the caller to hold.
  Errc start(const Operation& operation, std::uint64_t offset, const Shapes& shapes = {},
             Errand** followed = nullptr);
  /// The fastest case alone: a contiguous put that fits in the open run.
  bool start_small_put(Bytes values, std::uint64_t offset) noexcept {
    const std::size_t size = values.size();
    if (size - 1 >= eager_limit || near_overhead + size > requests_.room() ||
        !requests_.has_credit() || offset > std::numeric_limits<std::uint32_t>::max()) {
      return false;
    }
    std::byte* at = requests_.claim(near_overhead + size);
    requests_.spend(near_overhead + size);
    unflushed_ = true;
    at = transport::write_header(at, RequestRecord::put_near, sizeof(Le32) + size);
    copy_bytes(transport::write(at, Le32(static_cast<std::uint32_t>(offset))), values);
    return true;
  }
  /// Like `start`, for a contiguous operation of 1 to `eager_limit` bytes that nobody follows.
  /// False if it has not started.
  bool start_plain(const Operation& operation, std::uint64_t offset);

  /// Asks for a flush, unless one covers everything already. Returns a ticket for `flushed`.
  std::uint64_t flush();
  void unlock();

  // Each gives `success`, `would_block`, or why it never will succeed.
  [[nodiscard]] Errc granted() const noexcept { return outcome(granted_, error_); }
  /// The target will have applied every operation before anything that is sent to it from now on.
  [[nodiscard]] Errc ordered() const noexcept {
    return outcome(granted_ && queue_.empty(), error_);
  }
  [[nodiscard]] Errc transferred() const noexcept {
    return outcome(borrowers_ == 0 && reads_.empty(), failure());
  }
  [[nodiscard]] Errc flushed(std::uint64_t ticket) const noexcept {
    return outcome(granted_ && flushes_answered_ >= ticket, failure());
  }
  [[nodiscard]] Errc unlocked() const noexcept { return outcome(ended_, failure()); }
  /// Whether the lock is held, and every operation is known to have been applied.
  [[nodiscard]] bool is_at_rest() const noexcept {
    return !unflushed_ && flushed(flushes_asked_) == success;
  }
  /// Whether the target has skipped an operation that nobody followed, since the last such call.
  bool take_refusal() noexcept { return std::exchange(refused_, false); }

  /// Gives back every borrowed buffer. Writes go on from copies, and reads are dropped.
  void let_go() noexcept;
  /// The same for one errand, whose result nobody will miss.
  void give_back(Errand& errand) noexcept;
  /// After `unlock`: frees the slot and returns true, or else does so once the target has answered.
  bool retire() noexcept;

  bool on_replies(Bytes records);
  void on_lost(Errc cause) noexcept;
  void pump() override;

  // For `Guest`.
  pools::ListHook ungranted_hook;  ///< Until the grant is known.
  pools::ListHook finishing_hook;  ///< From retirement until the target has answered.
  const void* window = nullptr;
  const void* asked_by_thread = nullptr;
  const void* asked_by_epoch = nullptr;

 private:
  static constexpr std::size_t near_overhead = sizeof(transport::RecordHeader) + sizeof(Le32);

  static Errc outcome(bool reached, Errc error) noexcept {
    return error != success || reached ? error : Errc::would_block;
  }
  [[nodiscard]] Errc failure() const noexcept {
    return error_ == success && dropped_reads_ ? Errc::timed_out : error_;
  }

  // Small operations, in access_operations.cpp.
  Errc start_small(const Heading& heading, const Operation& operation,
                   const pools::Shape* operand_shape);
  Errc write_now(const Heading& heading, Bytes operands);
  Errc write_read(const Heading& heading, std::uint64_t position, std::size_t size);
  Errand& begin_errand(const Operation& operation, const Shapes& shapes, Errand** followed);

  // The queue, in access_queue.cpp.
  Errc enqueue(const Heading& heading, const Operation& operation, const Shapes& shapes,
               Errand** followed);
  void push(Errand& errand, const Heading& heading);
  void write_after_queue(RequestRecord record) {
    queue_.empty() ? requests_.post(record, 0) : queue_signal(record);
  }
  [[gnu::noinline]] void queue_signal(RequestRecord record);
  bool advance(Errand& errand);
  bool describe(Errand& errand);
  bool advance_get(Errand& errand);
  bool advance_operands(Errand& errand);
  bool on_located(Bytes body);
  void dequeue(Errand& errand) noexcept;

  // Replies and the end, in access.cpp.
  bool on_answer(std::size_t size, const std::byte* data) noexcept;
  void end_if_over(Errand& errand) noexcept;
  void fail(Errc cause) noexcept;
  void end() noexcept;

  transport::Channel requests_;
  bool unflushed_ = false;
  bool granted_ = false;
  bool unlocking_ = false;
  bool ended_ = true;
  bool retired_ = false;
  bool dropped_reads_ = false;
  bool refused_ = false;
  Errc error_ = success;
  std::uint64_t flushes_asked_ = 0;
  std::uint64_t flushes_answered_ = 0;
  ReadQueue reads_;

  AccessPool& pool_;
  std::uint32_t slot_;
  Rank target_ = 0;
  Terms terms_;
  pools::List<Errand, &Errand::running_hook> errands_;
  pools::List<Errand, &Errand::queued_hook> queue_;  // to be written, in order
  std::size_t queued_ = 0;
  std::size_t borrowers_ = 0;  // of those, the ones that came with buffers of the caller's
  std::size_t copied_ = 0;     // their bytes on the heap
  std::size_t unwritten_atomics_ = 0;
  Errand* locating_ = nullptr;
  std::shared_ptr<const pools::Shape> described_;
};

}  // namespace oriel::rma
