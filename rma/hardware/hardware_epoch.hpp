// An access on the hardware path: the device does it all, and the target's CPU nothing.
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

/// Once the lock is held, a small put or get goes straight to the link, unless a write whose
/// buffer the program has back is still waiting. All else is a transfer, and transfers are posted
/// in order. The link completes them in order too.
class HardwareEpoch final : public OriginEpoch {
 public:
  explicit HardwareEpoch(HardwarePool& pool) noexcept : pool_(pool) {}

  /// Asks for the lock. `peer` is the target's rank in the job.
  void open(Rank target, Rank peer, const RemotePart& part, LockKind kind,
            const WindowConfig& config);
  /// The fastest case alone: a contiguous put or get of 1 to `eager_limit` bytes that nobody
  /// follows. False if it has not started.
  bool start_plain(const Operation& operation, std::uint64_t offset) noexcept;

  void cancel_lock() noexcept { lock_.cancel(); }
  void mark_consistent() override { lock_.mark_consistent(); }
  void return_buffers() noexcept override;
  void give_back(PendingOp& errand) noexcept override;

  /// Looks at what has completed, and posts what may follow. Returns whether a waiter could care.
  bool advance();
  void on_lost(Rank peer, Errc cause);
  /// Adds its own, if it is open there.
  void list_locks_at(Rank peer, std::vector<RemoteLock*>& locks);

  base::ListHook busy_hook;

 private:
  using Step = HardwareOp::Step;
  using Transfers = base::List<PendingOp, &PendingOp::running_hook>;

  // Taking operations and giving back their buffers, in hardware_operations.cpp.
  Errc start_sound(const Operation& operation, std::uint64_t offset, const Typemaps& typemaps,
                   PendingOp** followed) override;
  bool prepare(HardwareOp& transfer, const Operation& operation, const Typemaps& typemaps) noexcept;
  void ask_for_flush() override { push(Step::flush); }
  void ask_to_unlock() override { push(Step::unlock); }
  void push(Step step);
  [[nodiscard]] bool borrows() const noexcept override {
    // A link's failure ends the reads before this access has heard of it.
    return borrowers_ != 0 || reads_.pending != 0 ||
           (link_->error() != success && busy_hook.is_linked());
  }
  void go_on_from_copy(HardwareOp& transfer, bool is_queued_to_repeat) noexcept;

  // Moving them along, in hardware_access.cpp.
  void advance_lock() noexcept;
  Errc post(HardwareOp& transfer);
  Errc post_data(HardwareOp& transfer) noexcept;
  Errc post_completion(HardwareOp& transfer) noexcept;
  Errc locate(HardwareOp& transfer);
  [[nodiscard]] bool follows_stale_put(const HardwareOp& transfer) const noexcept;
  void retire_completed() noexcept;
  void start_again(HardwareOp& transfer) noexcept;
  void finish(HardwareOp& transfer) noexcept;
  void fail(Errc cause) noexcept;
  [[nodiscard]] bool is_quiet() const noexcept;
  void recycle() noexcept override;
  void stay_busy() noexcept;

  HardwarePool& pool_;
  drivers::rdma::Link* link_ = nullptr;
  RemotePart part_;
  RemoteLock lock_;
  RemoteAtomics atomics_;
  bool has_written_ = false;  // since the last work that proves writes to be in memory
  bool has_read_regions_ = false;
  std::uint64_t steps_ = 0;  // of progress

  // Of the small puts and gets.
  drivers::rdma::CompletionCounter writes_;
  drivers::rdma::CompletionCounter reads_;

  Transfers waiting_;
  Transfers posted_;
  std::uint64_t transfers_begun_ = 0;
  std::size_t transfers_ = 0;
  std::size_t borrowers_ = 0;
  std::size_t copied_ = 0;
};

/// An endpoint's accesses on the hardware path.
struct HardwarePool {
  drivers::rdma::Device* device;
  Rank rank;
  PendingOpPool<HardwareOp> transfers;
  Time now{};
  std::set<Rank> frozen{};  ///< The targets that are taking a `LockRecovery`.
  std::vector<std::unique_ptr<HardwareEpoch>> all{};
  std::vector<HardwareEpoch*> free{};
  base::List<HardwareEpoch, &HardwareEpoch::busy_hook> busy{};  ///< Those that a poll advances.
};

}  // namespace oriel::rma
