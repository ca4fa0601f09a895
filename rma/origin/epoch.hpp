// One epoch of the program's, over all the targets that it touches. A put starts here.
#pragma once

#include <cstdint>
#include <optional>
#include <oriel/detail/mapped.hpp>
#include <span>
#include <vector>

#include "rma/origin/origin_side.hpp"
#include "rma/origin/unflushed_targets.hpp"
#include "rma/sync/pscw_sync.hpp"

namespace oriel::rma {

/// The first use of a target *touches* it: that requests the lock on its *part*, its own memory in
/// the window, and picks the path. A mapped part whose lock is free is held directly, and
/// *published* for the caller's own loads and stores. Every other target gets an `OriginEpoch`: a
/// `SoftwareEpoch` or a `HardwareEpoch`. One that only had to wait for a mapped part's lock is
/// published too, once it has the lock and nothing in flight.
class Epoch : public detail::MappedEpoch {
 public:
  /// How an operation was started.
  struct Started {
    bool is_mapped = false;   ///< Nothing has been done: the caller does it, without the engine.
    PendingOp* op = nullptr;  ///< For the caller to hold, if it asked for one and one is needed.
  };

  /// Epochs are pooled. Call this before the first use of each, with the size of the job.
  void prepare(OriginSide& origin_side, std::size_t max_ranks);

  /// `window` must outlive this use. `overtaking` means a lazy `lock_all`: see `ReaderBackoff`.
  void begin(const Window& window, LockKind kind) noexcept {
    window_ = &window;
    kind_ = kind;
  }
  /// Makes it the access epoch that `pscw` has begun, which reaches only the targets named there.
  void restrict(const PscwSync& pscw) noexcept { pscw_ = &pscw; }
  /// In such an epoch, see `PscwSync::awaited_post`. Otherwise null.
  [[nodiscard]] const base::Completion* awaited_post(Rank rank) const {
    return pscw_ != nullptr ? pscw_->awaited_post(rank) : nullptr;
  }

  [[nodiscard]] const Window& window() const noexcept { return *window_; }
  [[nodiscard]] std::span<OriginEpoch* const> origin_epochs() const noexcept {
    return origin_epochs_;
  }
  [[nodiscard]] bool takes_locks() const noexcept { return kind_ != LockKind::none; }
  [[nodiscard]] bool is_lazy() const noexcept { return kind_ == LockKind::overtaking; }
  [[nodiscard]] std::size_t touched() const noexcept { return touched_.size(); }
  [[nodiscard]] bool contains(Rank rank) const noexcept {
    return static_cast<std::size_t>(rank) < window_->parts.size();
  }

  // The fast paths, for contiguous operations of up to `eager_limit` bytes. False means that
  // nothing has been done. On the software path they take only the rank used last, and on the
  // hardware path `start_eager` takes any that is touched.

  bool append_put(Rank rank, std::size_t index, Bytes values) noexcept {
    std::uint64_t offset = 0;
    return rank == recent_rank_ && locate(index, values.size(), recent_part_, offset) &&
           recent_->append_put(values, offset);
  }
  bool start_eager(Rank rank, const Operation& operation) {
    if (operation.bytes - 1 >= eager_limit) return false;
    if (rank != recent_rank_) return start_eager_in_hardware(rank, operation);
    std::uint64_t offset = 0;
    return locate(operation.index, operation.bytes, recent_part_, offset) &&
           recent_->start_eager(operation, offset);
  }

  /// The general path: checks the bounds, requests the target's lock if need be, and starts the
  /// operation. `thread` identifies the program's thread.
  Errc start(Rank rank, const Operation& operation, const Typemaps& typemaps, const void* thread,
             bool wants_request, Started& started);

  /// Asks for `rank`'s lock, unless this epoch has. Gives `would_block` while that must wait.
  Errc touch(Rank rank, const void* thread) {
    return states_[rank].is_touched ? success : open_target(rank, thread);
  }
  /// The fast path for an epoch that takes locks and has touched nothing: holds a mapped part whose
  /// lock is free. False means that nothing has been done.
  bool hold_first(Rank rank, const void* thread) noexcept;
  /// Null for a rank that is held directly, or has not been touched.
  [[nodiscard]] OriginEpoch* origin_epoch_at(Rank rank) const noexcept {
    return states_[rank].epoch;
  }
  /// The first index in `origin_epochs`, from `index` on, that a flush of all must visit, or else
  /// their count.
  [[nodiscard]] std::size_t next_unflushed(std::size_t index, detail::Reach reach) const noexcept {
    return unflushed_.next(index, origin_epochs_.size(), reach);
  }
  /// A target that was complete may have failed since, which a flush of all must report. So after
  /// any failure, this has all targets visited once more.
  void note_failures() noexcept {
    if (std::exchange(failures_seen_, origin_side_->failures()) == origin_side_->failures()) return;
    for (std::size_t index = 0; index < origin_epochs_.size(); ++index) unflushed_.add(index);
  }
  /// Spares later flushes that target, if it is complete. Take its refusal first.
  void note_flushed(std::size_t index, detail::Reach reach) noexcept {
    const OriginEpoch& target = *origin_epochs_[index];
    const bool is_complete =
        reach == detail::Reach::local ? target.locally_complete() == success : target.is_idle();
    // The fast paths add operations for the recent rank and mark nothing, so it always stays.
    if (is_complete && target.target() != recent_rank_) unflushed_.remove(index, reach);
  }
  /// A mapped target whose owner has freed it under this epoch, if there is one.
  [[nodiscard]] std::optional<Rank> freed_target() const noexcept;

  /// Marks the part as repaired, if that is what the epoch is for.
  void mark_consistent();
  /// After `unlock`, for an epoch that will not wait for its targets: cancels its requests for
  /// locks, as `OriginSide::cancel_lock` does, and returns all buffers.
  void give_up();
  /// See `OriginEpoch::return_buffers`.
  void return_buffers(Rank rank = detail::every_rank) noexcept;
  /// Whether the use that had this `serial` is between `unlock` and `end`.
  [[nodiscard]] bool is_unlocking(std::uint32_t use) const noexcept {
    return unlocking_serial_ == use;
  }
  /// Makes every `EpochName` of this use stale, so that no thread adds to it, and starts to unlock.
  void unlock();
  /// After `unlock`: lets the targets that have not answered finish in the background.
  void end() noexcept;
  /// `unlock` and `end` at once, if the epoch has just one part, holds it directly, and its owner
  /// has not freed it.
  bool end_if_held() noexcept;

 private:
  struct TargetState {
    OriginEpoch* epoch = nullptr;
    LockRequest hold;
    std::uint32_t index = 0;  // of `epoch` in `origin_epochs_`
    bool is_touched = false;
    bool is_published = false;
  };

  static bool locate(std::uint64_t index, std::uint64_t extent, const Part& part,
                     std::uint64_t& offset) noexcept {
    return !__builtin_mul_overflow(index, part.unit, &offset) &&
           lies_within(offset, extent, part.bytes);
  }
  bool start_eager_in_hardware(Rank rank, const Operation& operation) noexcept;
  Errc open_target(Rank rank, const void* thread);
  [[nodiscard]] bool must_defer_request(const void* thread) const noexcept;
  Errc request_lock(Rank rank, LockKind kind, const void* thread, OriginEpoch*& epoch);
  Errc back_off(const void* thread, const LazyHolder* outer);
  void drop_probe();
  void note_overtaking() noexcept;
  bool try_hold(Rank rank, LockKind kind) noexcept;
  void add_origin_epoch(TargetState& state) noexcept;
  void note_touched(Rank rank) noexcept;
  void cache_recent(Rank rank) noexcept;
  void publish(Rank rank) noexcept;
  void count_slow_targets(int change) noexcept {
    slow_targets.store(slow_targets.load(std::memory_order_relaxed) + change,
                       std::memory_order_release);
  }

  static constexpr std::int64_t no_rank = std::numeric_limits<std::int64_t>::min();

  std::int64_t recent_rank_ = no_rank;  // wider than `Rank`, so that no caller can name `no_rank`
  SoftwareEpoch* recent_ = nullptr;
  Part recent_part_;

  OriginSide* origin_side_ = nullptr;
  const Window* window_ = nullptr;
  const PscwSync* pscw_ = nullptr;
  LockKind kind_ = LockKind::shared;
  std::optional<std::uint32_t> unlocking_serial_;
  LazyHolder lazy_holder_;
  OriginEpoch* probe_ = nullptr;  // the empty request of a back-off, which is already unlocking
  std::optional<Time> backoff_seen_at_;
  std::vector<detail::MappedTarget> published_;
  std::vector<TargetState> states_;
  std::vector<Rank> touched_;
  std::vector<OriginEpoch*> origin_epochs_;
  UnflushedTargets unflushed_;
  std::uint64_t failures_seen_ = 0;
};

}  // namespace oriel::rma
