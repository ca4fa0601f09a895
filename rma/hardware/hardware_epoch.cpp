// A hardware epoch's progress: the lock, posting its operations in order, failure and the end.
#include "rma/hardware/hardware_epoch.hpp"

#include <algorithm>

namespace oriel::rma {

void HardwareEpoch::open(HardwarePool& pool, Rank target, Rank peer, const RemotePart& part,
                         LockKind kind, const WindowConfig& config) {
  begin(target, kind, config);
  pool_ = &pool;
  link_ = &pool_->device->link_to(peer);
  part_ = part;
  has_written_ = has_read_regions_ = false;
  writes_ = reads_ = {};
  lock_.forget();
  atomics_.open(part.control + offsetof(ControlBlock, atomics), pool_->rank, config.by_word);
  if (kind != LockKind::none) {
    lock_.request(part.control + offsetof(ControlBlock, epochs), kind, pool_->rank);
  }
  advance();
}

bool HardwareEpoch::advance() {
  const std::uint64_t before = steps_;
  if (link_->error() != success) {
    fail(link_->error());
  } else if (!pool_->paused.empty() && pool_->paused.contains(link_->peer())) {
    stay_busy();
    return false;
  } else if (writes_.was_refused || reads_.was_refused ||
             (part_.regions && part_.regions->advance(link_->memory) != success)) {
    fail(Errc::window_freed);
  }
  if (!granted_ && error_ == success) advance_lock();
  retire_completed();
  while (!waiting_.empty() && (granted_ || error_ != success)) {
    auto& op = static_cast<HardwareOp&>(waiting_.front());
    const Errc outcome = post(op);
    if (outcome == Errc::would_block) break;
    if (outcome != success) fail(outcome);
    unblock_eager(op);
    posted_.splice(posted_.end(), waiting_, waiting_.begin());
    ++steps_;
  }
  atomics_.pause(link_->memory);
  retire_completed();

  const bool is_done = op_count_ == 0 && is_quiescent() && (granted_ || error_ != success);
  if (!is_done || (unlocking_ && writes_.pending != 0)) {
    stay_busy();
    return steps_ != before;
  }
  busy_hook.unlink();
  if (unlocking_ && !ended_) {
    part_.regions.reset();
    mark_ended();
  }
  return true;
}

void HardwareEpoch::stay_busy() noexcept {
  if (!busy_hook.is_linked()) pool_->busy.push_back(*this);
}

bool HardwareEpoch::is_quiescent() const noexcept {
  return reads_.pending == 0 && lock_.is_idle() && atomics_.is_idle() &&
         (!part_.regions || part_.regions->is_idle());
}

void HardwareEpoch::advance_lock() noexcept {
  const Errc outcome = lock_.advance(link_->memory, pool_->now);
  if (std::exchange(enqueued_, lock_.is_enqueued()) != enqueued_) ++steps_;
  if (outcome == Errc::would_block) return;
  if (outcome != success) return fail(outcome);
  granted_ = true;
  has_overtaken_ = lock_.has_overtaken();
  ungranted_hook.unlink();
  ++steps_;
}

// Gives `success` once nothing is left to post.
Errc HardwareEpoch::post(HardwareOp& op) {
  if (op.step >= Step::flush) return post_completion(op);
  if (error_ != success) return success;
  if (const Errc outcome = locate(op); outcome != success || op.is_skipped) {
    return outcome;
  }
  if (op.step <= Step::get) return post_data(op);

  const std::uint64_t before = op.posted;
  const Errc outcome = atomics_.advance(op, link_->memory, pool_->now);
  has_written_ |= atomics_.writes(op);
  steps_ += op.posted - before;
  // In a dynamic window an atomic may be refused and restart, so the next must wait for its
  // completion. One that writes has already completed a read of the same place.
  const bool may_restart =
      op.completions.was_refused || (op.completions.pending != 0 && !atomics_.writes(op));
  return outcome == success && part_.regions && may_restart ? Errc::would_block : outcome;
}

Errc HardwareEpoch::post_data(HardwareOp& op) noexcept {
  using Use = pools::RegistrationCache::Use;
  const bool writes = op.step == Step::put;
  if (!writes && op.result == nullptr) return success;
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (!std::exchange(op.has_tried_to_pin, true) && op.size > eager_limit) {
    op.pin = pool_->device->cache().lease({writes ? op.operands : op.result, op.size},
                                          writes ? Use::read : Use::write);
  }
  const auto post = [&](RemoteAddress remote, std::uint64_t position, std::size_t size) {
    const pools::MemoryRegion* pinned = op.pin.get();
    size = writes ? queue.write_some(remote, {op.operands + position, size}, pinned, op.completions)
                  : queue.read_some(remote, {op.result + position, size}, pinned, op.completions);
    has_written_ |= writes && size != 0;
    steps_ += size;
    return size;
  };
  return op.post_blocks(op.posted, op.size, post) ? success : Errc::would_block;
}

// Posts a flush or an unlock. A write's own completion says only that the target's device has it. A
// read or an atomic behind it is answered once the write is in memory.
Errc HardwareEpoch::post_completion(HardwareOp& op) noexcept {
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (link_->error() != success) return success;
  // An unlock must not pass a read, and neither may pass an operation that could still restart.
  const bool is_early = op.step == Step::unlock ? !posted_.empty() || reads_.pending != 0
                                                : !posted_.empty() && part_.regions;
  if (is_early || !queue.has_room()) return Errc::would_block;
  if (op.step == Step::unlock && lock_.is_held()) {
    lock_.release(queue);
  } else if (has_written_ || reads_.pending != 0) {
    queue.read(part_.control, nullptr, sizeof(std::uint64_t), op.completions);
  }
  has_written_ = false;
  return success;
}

// Finds the operation's remote address. In a dynamic window, an epoch reads the target's log before
// its first operation, and again when one finds no region or is refused. A refusal breaks the queue
// pair for a moment, so the first read leaves that to regions that are detached during the epoch.
Errc HardwareEpoch::locate(HardwareOp& op) {
  if (!part_.regions) {
    op.remote = part_.memory + op.offset;
    return success;
  }
  if (op.is_located && (!op.completions.was_refused || op.posted != op.size)) {
    return success;
  }
  if (op.is_located) {
    if (op.completions.pending != 0) return Errc::would_block;
    // An atomic that has been applied in part is not applied again.
    op.is_skipped = op.step > Step::get && op.completions.has_landed;
    if (op.is_skipped) return success;
    op.is_located = op.completions.was_refused = has_read_regions_ = false;
    op.posted = 0;
    op.reading.reset();
  }
  RegionMirror& regions = *part_.regions;
  const std::optional<RemoteAddress> remote = regions.find(op.offset, op.extent());
  if (!op.reading && !(remote && has_read_regions_)) {
    op.reading = regions.refresh();
    regions.advance(link_->memory);
  }
  if (op.reading && !regions.has_read(*op.reading)) return Errc::would_block;
  op.remote = remote.value_or(RemoteAddress());
  if (remote && follows_stale_put(op)) return Errc::would_block;
  has_read_regions_ = op.is_located = true;
  op.is_skipped = !remote;
  return success;
}

// Whether an earlier put to the same indices went to a region that has since been replaced. That
// put may be refused and restart, and must still come first.
bool HardwareEpoch::follows_stale_put(const HardwareOp& op) const noexcept {
  return std::any_of(posted_.begin(), posted_.end(), [&](const PendingOp& pending) {
    const auto& put = static_cast<const HardwareOp&>(pending);
    return put.step == Step::put &&
           put.remote.address - put.offset != op.remote.address - op.offset &&
           (put.offset - op.offset < op.extent() || op.offset - put.offset < put.extent());
  });
}

void HardwareEpoch::retire_completed() noexcept {
  while (!posted_.empty()) {
    auto& op = static_cast<HardwareOp&>(posted_.front());
    const bool is_refused = op.completions.was_refused && error_ == success;
    if (is_refused && (!part_.regions || op.step >= Step::flush)) fail(Errc::window_freed);
    if (op.completions.pending != 0) return;
    if (is_refused && error_ == success && op.step <= Step::get) {
      restart(op);
    } else {
      op.is_skipped |= is_refused && error_ == success;
      finish(op);
    }
    ++steps_;
  }
}

// Several may have been refused together, and they keep their order.
void HardwareEpoch::restart(HardwareOp& op) noexcept {
  op.posted = op.size;
  const auto later = std::find_if(waiting_.begin(), waiting_.end(), [&](const PendingOp& other) {
    return static_cast<const HardwareOp&>(other).number > op.number;
  });
  waiting_.splice(later, posted_, posted_.iterator_to(op));
}

void HardwareEpoch::finish(HardwareOp& op) noexcept {
  unblock_eager(op);
  if (link_->error() != success) fail(link_->error());
  Errc outcome = error_;
  if (op.is_skipped) {
    const bool tells_holder = op.result != nullptr && op.is_held && !op.done;
    tells_holder ? void(outcome = Errc::not_attached) : void(refused_ = true);
  } else if (op.scattered_result != nullptr) {
    op.result_typemap->scatter(op.scattered_result, 0, {op.result, op.size});
  }
  flushes_answered_ += op.step == Step::flush ? 1 : 0;
  --op_count_;
  borrowers_ -= op.borrows ? 1 : 0;
  copied_ -= op.copied;
  static_cast<HardwareOpState&>(op) = {};
  op.operand_copy.trim();
  op.result_copy.trim();
  pool_->ops.complete(op, outcome);
  pool_->ops.end(op);
}

// A lock that is held is still released at the end.
void HardwareEpoch::fail(Errc cause) noexcept {
  if (error_ != success) return;
  set_error(cause);
  ++steps_;
  ungranted_hook.unlink();
  if (!lock_.is_held()) lock_.forget();
  atomics_.forget();
  return_buffers();
}

void HardwareEpoch::on_lost(Rank peer, Errc cause) {
  if (ended_ || link_->peer() != peer) return;
  link_->fail(cause);
  advance();
}

void HardwareEpoch::list_locks_at(Rank peer, std::vector<RemoteLock*>& locks) {
  if (!ended_ && link_->peer() == peer) locks.insert(locks.end(), {&lock_, &atomics_.lock()});
}

void HardwareEpoch::recycle() noexcept { pool_->epochs.release(*this); }

}  // namespace oriel::rma
