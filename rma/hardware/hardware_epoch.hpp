// An `OriginEpoch` on the hardware path: RDMA reads, writes and atomics, and no target CPU.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "drivers/rdma/device.hpp"
#include "rma/hardware/region_mirror.hpp"
#include "rma/hardware/remote_atomics.hpp"
#include "rma/origin/pending_op_pool.hpp"

namespace oriel::rma {

/// How an origin's device reaches a part.
struct RemotePart {
  RemoteAddress control;
  RemoteAddress memory;
  std::shared_ptr<RegionMirror> regions;  ///< In place of `memory`, in a dynamic window.
};

struct HardwarePool;

/// Once the lock is held, a small put or get goes straight to the link, unless a write is blocking
/// it: see `block_eager`. Everything else becomes a `HardwareOp`. Those are posted in order, and
/// the link completes them in order.
class HardwareEpoch final : public OriginEpoch {
 public:
  /// Asks for the lock. `peer` is the target's rank in the job.
  void open(HardwarePool& pool, Rank target, Rank peer, const RemotePart& part, LockKind kind,
            const WindowConfig& config);
  /// The fast path: a contiguous put or get of 1 to `eager_limit` bytes, with no request. False if
  /// it has not started.
  bool start_eager(const Operation& operation, std::uint64_t offset) noexcept;

  /// See `RemoteLock::cancel`.
  bool cancel_lock() noexcept { return lock_.cancel(); }
  void mark_consistent() override { lock_.mark_consistent(); }
  void return_buffers() noexcept override;
  void return_buffers_of(PendingOp& pending) noexcept override;

  /// Looks at what has completed, and posts what may follow. Returns whether it made progress.
  bool advance();
  void on_lost(Rank peer, Errc cause);
  /// Appends its two locks, if it is open at `peer`.
  void list_locks_at(Rank peer, std::vector<RemoteLock*>& locks);

  base::ListHook busy_hook;

 private:
  using Step = HardwareOp::Step;
  using OpList = base::List<PendingOp, &PendingOp::running_hook>;

  // Taking operations and returning their buffers, in hardware_operations.cpp.
  Errc start_checked(const Operation& operation, std::uint64_t offset, const Typemaps& typemaps,
                     PendingOp** request) override;
  bool prepare(HardwareOp& op, const Operation& operation, const Typemaps& typemaps) noexcept;
  void ask_for_flush() override { push(Step::flush); }
  void ask_to_unlock() override { push(Step::unlock); }
  void push(Step step);
  [[nodiscard]] bool borrows() const noexcept override {
    // A link's failure completes the reads before this epoch has seen the error.
    return borrowers_ != 0 || reads_.pending != 0 ||
           (link_->error() != success && busy_hook.is_linked());
  }
  void continue_from_copy(HardwareOp& op, bool is_queued_to_repeat) noexcept;

  // Posting and completing them, in hardware_epoch.cpp.
  void advance_lock() noexcept;
  Errc post(HardwareOp& op);
  Errc post_data(HardwareOp& op) noexcept;
  Errc post_completion(HardwareOp& op) noexcept;
  Errc locate(HardwareOp& op);
  [[nodiscard]] bool follows_stale_put(const HardwareOp& op) const noexcept;
  void retire_completed() noexcept;
  void restart(HardwareOp& op) noexcept;
  void finish(HardwareOp& op) noexcept;
  void fail(Errc cause) noexcept;
  [[nodiscard]] bool is_quiescent() const noexcept;
  void recycle() noexcept override;
  void stay_busy() noexcept;

  HardwarePool* pool_ = nullptr;
  drivers::rdma::Link* link_ = nullptr;
  RemotePart part_;
  RemoteLock lock_;
  RemoteAtomics atomics_;
  bool has_written_ = false;  // since the last read or atomic, which flushes writes
  bool has_read_regions_ = false;
  std::uint64_t steps_ = 0;  // counts progress

  // Of the small puts and gets.
  drivers::rdma::CompletionCounter writes_;
  drivers::rdma::CompletionCounter reads_;

  OpList waiting_;
  OpList posted_;
  std::uint64_t ops_begun_ = 0;
  std::size_t op_count_ = 0;
};

/// An endpoint's epochs on the hardware path.
struct HardwarePool {
  drivers::rdma::Device* device;
  Rank rank;
  PendingOpPool<HardwareOp> ops{};
  Time now{};
  std::set<Rank> paused{};  ///< The targets that are running a `LockRecovery`.
  pools::ObjectPool<HardwareEpoch> epochs{};
  base::List<HardwareEpoch, &HardwareEpoch::busy_hook> busy{};  ///< Those that a poll advances.
};

}  // namespace oriel::rma
