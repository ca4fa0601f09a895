// The origin's side of one epoch at one target that it does not reach with loads and stores.
#pragma once

#include <cstdint>
#include <oriel/detail/window_calls.hpp>

#include "base/completion.hpp"
#include "base/list.hpp"
#include "rma/cursor.hpp"
#include "rma/records.hpp"
#include "transport/channel.hpp"

namespace oriel::rma {

using detail::Operation;
struct Window;

inline constexpr std::size_t max_coalescing_size = 65'536;
/// Of `eager_limit` bytes each, for one epoch's credit.
inline constexpr std::size_t max_receive_buffers = 1024;
/// The operations that one `OriginEpoch` may have queued.
inline constexpr std::size_t max_queued_ops = 1024;
/// Once its queued operations have copied this much, it takes no more. One operation may copy any
/// amount.
inline constexpr std::size_t max_copied_bytes = std::size_t{4} << 20;

/// How many of a rank's ended epochs may still be finishing at one part before a new one waits.
inline constexpr std::ptrdiff_t max_finishing_epochs = 64;

/// Whether it may change the target's memory.
inline bool is_write(const Operation& operation) noexcept {
  return operation.kind != Operation::Kind::get && operation.reduction != Reduction::no_op;
}

/// What a window's options and flavour mean for its epochs.
struct WindowConfig {
  std::size_t credit = default_credit;  ///< The bytes of operations that may precede the grant.
  std::size_t coalescing_size = transport::default_coalescing_size;
  bool orders_atomics = true;
  bool is_dynamic = false;
  bool by_word = false;  ///< The option `word_atomics`.
};

/// An operation that outlasts the call that started it. As a request it is done once it needs the
/// caller's buffers no more, which may be before the epoch has finished with it.
struct PendingOp : base::Completion {
  class OriginEpoch* epoch = nullptr;  ///< Null once that has finished with it.
  bool is_held = false;                ///< By a request, which will release it or give it up.
  bool blocks_eager = false;           ///< See `OriginEpoch::block_eager`.
  base::ListHook running_hook;
};

/// What the software path and the hardware path have in common. Each adds fast paths of its own,
/// which take no virtual call.
///
/// The lock request, the operations and the unlock are pipelined: none waits here for the reply to
/// the one before. An operation *borrows* the caller's buffers until it has been written, or its
/// result has come.
class OriginEpoch {
 public:
  OriginEpoch(const OriginEpoch&) = delete;
  OriginEpoch& operator=(const OriginEpoch&) = delete;
  virtual ~OriginEpoch() = default;

  /// The rank in the window's group, for errors to name.
  [[nodiscard]] Rank target() const noexcept { return target_; }
  [[nodiscard]] LockKind kind() const noexcept { return kind_; }
  /// Whether the lock was granted ahead of a request that waited.
  [[nodiscard]] bool has_overtaken() const noexcept { return has_overtaken_; }
  /// Why no more operations can start.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  /// Starts a checked operation. Gives `would_block` if there is no room. If `request` is given and
  /// the operation still borrows buffers, it is set to a `PendingOp` for the caller to hold.
  Errc start(const Operation& operation, std::uint64_t offset, const Typemaps& typemaps = {},
             PendingOp** request = nullptr) {
    if (error_ != success || operation.bytes == 0) return error_;
    const Errc outcome = start_checked(operation, offset, typemaps, request);
    has_writes_ |= outcome == success && is_write(operation);
    return outcome;
  }
  /// Asks for a flush, unless one covers everything already. Returns its number, for `flushed`.
  std::uint64_t flush() {
    if (std::exchange(unflushed_, false) && error_ == success) {
      ++flushes_asked_;
      ask_for_flush();
    }
    return flushes_asked_;
  }
  /// Before the unlock of a repair: says that it is complete.
  virtual void mark_consistent() = 0;
  void unlock() {
    ungranted_hook.unlink();  // it will hold nothing, so the thread need not wait for it
    unlocking_ = true;
    if (!ended_) ask_to_unlock();
  }

  // Each gives `success`, `would_block`, or why it never will succeed.

  /// The lock request is in the target's queue, or will be before any message that this rank sends
  /// next could cause another rank's.
  [[nodiscard]] Errc enqueued() const noexcept { return outcome(enqueued_, error_); }
  [[nodiscard]] Errc granted() const noexcept { return outcome(granted_, error_); }
  /// No operation borrows buffers, as after `MPI_Win_flush_local`.
  [[nodiscard]] Errc locally_complete() const noexcept { return outcome(!borrows(), failure()); }
  [[nodiscard]] Errc flushed(std::uint64_t number) const noexcept {
    return outcome(granted_ && flushes_answered_ >= number, failure());
  }
  [[nodiscard]] Errc unlocked() const noexcept { return outcome(ended_, failure()); }

  /// Whether the lock is held, and every operation is known to have been applied.
  [[nodiscard]] bool is_idle() const noexcept {
    return !unflushed_ && flushed(flushes_asked_) == success;
  }
  /// Whether a dynamic window has refused an operation that had no request, since the last call.
  bool take_refusal() noexcept { return std::exchange(refused_, false); }

  /// Returns every borrowed buffer to the caller. Writes continue from copies, and reads are
  /// dropped.
  virtual void return_buffers() noexcept = 0;
  /// The same for one operation, whose request has been given up.
  virtual void return_buffers_of(PendingOp& pending) noexcept = 0;
  /// After `unlock`: returns it to its pool and gives true, or else does so once it has ended.
  bool retire() noexcept {
    retired_ = true;
    if (ended_) recycle();
    return ended_;
  }

  // For `OriginSide`.

  /// Returns whether the request for the lock should be cancelled: it is not known to be granted,
  /// and no write depends on it.
  bool begin_cancel() noexcept {
    return granted() == Errc::would_block && !has_writes_ && !std::exchange(is_cancelled_, true);
  }

  base::ListHook ungranted_hook;  ///< Until the grant is known.
  base::ListHook finishing_hook;  ///< From retirement until the end.
  const Window* window = nullptr;
  const void* thread = nullptr;       ///< The program's, which requested the lock.
  const void* owner = nullptr;        ///< Its `Epoch`.
  std::uint64_t* failures = nullptr;  ///< See `OriginSide::failures`.
  bool is_withdrawing = false;        ///< See `OriginSide::is_withdrawing`.

 protected:
  OriginEpoch() = default;

  static Errc outcome(bool reached, Errc error) noexcept {
    return error != success || reached ? error : Errc::would_block;
  }
  [[nodiscard]] Errc failure() const noexcept {
    return error_ == success && dropped_reads_ ? Errc::timed_out : error_;
  }
  void begin(Rank target, LockKind kind, const WindowConfig& config) noexcept {
    target_ = target;
    kind_ = kind;
    config_ = config;
    has_writes_ = has_overtaken_ = is_cancelled_ = is_withdrawing = false;
    enqueued_ = granted_ = kind == LockKind::none;
    unflushed_ = unlocking_ = ended_ = retired_ = dropped_reads_ = refused_ = false;
    error_ = success;
    flushes_asked_ = flushes_answered_ = 0;
  }
  /// Small operations normally go ahead of the queue. But once a queued write continues from a
  /// copy, the program has its buffer back and may take the write as issued. So later operations
  /// must follow it.
  void block_eager(PendingOp& write) noexcept {
    blocking_writes_ += std::exchange(write.blocks_eager, true) ? 0 : 1;
  }
  /// All of `op` has been handed to the wire, or never will be.
  void unblock_eager(PendingOp& op) noexcept {
    blocking_writes_ -= std::exchange(op.blocks_eager, false) ? 1 : 0;
  }
  void set_error(Errc cause) noexcept {
    error_ = cause;
    if (failures != nullptr) ++*failures;
  }
  void mark_ended() noexcept {
    finishing_hook.unlink();
    ended_ = true;
    if (retired_) recycle();
  }

  bool unflushed_ = false;
  bool has_writes_ = false;  // exact only until the grant
  bool has_overtaken_ = false;
  bool is_cancelled_ = false;
  bool enqueued_ = false;
  bool granted_ = false;
  bool unlocking_ = false;
  bool ended_ = true;
  bool retired_ = false;
  bool dropped_reads_ = false;
  bool refused_ = false;
  LockKind kind_ = LockKind::none;
  Errc error_ = success;
  std::uint32_t blocking_writes_ = 0;
  std::size_t borrowers_ = 0;  // queued operations that use the caller's buffers
  std::size_t copied_ = 0;     // the bytes that queued operations have on the heap
  std::uint64_t flushes_asked_ = 0;
  std::uint64_t flushes_answered_ = 0;
  Rank target_ = 0;
  WindowConfig config_;

 private:
  virtual Errc start_checked(const Operation& operation, std::uint64_t offset,
                             const Typemaps& typemaps, PendingOp** request) = 0;
  virtual void ask_for_flush() = 0;
  virtual void ask_to_unlock() = 0;
  /// Whether any of the caller's buffers is still needed.
  [[nodiscard]] virtual bool borrows() const noexcept = 0;
  virtual void recycle() noexcept = 0;
};

}  // namespace oriel::rma
