// A hardware access's life: the lock, posting its transfers in turn, failure and the end.
#include "rma/hardware/hardware_epoch.hpp"

#include <algorithm>

namespace oriel::rma {

void HardwareEpoch::open(Rank target, Rank peer, const RemotePart& part, LockKind kind,
                         const WindowConfig& config) {
  begin(target, kind, config);
  link_ = &pool_.device->link_to(peer);
  part_ = part;
  has_written_ = has_read_regions_ = false;
  writes_ = reads_ = {};
  lock_.forget();
  atomics_.open(part.control + offsetof(ControlBlock, atomics), pool_.rank, config.by_word);
  if (kind != LockKind::none) {
    lock_.ask(part.control + offsetof(ControlBlock, epochs), kind, pool_.rank);
  }
  advance();
}

bool HardwareEpoch::advance() {
  const std::uint64_t before = steps_;
  if (link_->error() != success) {
    fail(link_->error());
  } else if (!pool_.frozen.empty() && pool_.frozen.contains(link_->peer())) {
    stay_busy();
    return false;
  } else if (writes_.was_refused || reads_.was_refused ||
             (part_.regions && part_.regions->advance(link_->memory) != success)) {
    fail(Errc::window_freed);
  }
  if (!granted_ && error_ == success) advance_lock();
  retire_completed();
  while (!waiting_.empty() && (granted_ || error_ != success)) {
    auto& transfer = static_cast<HardwareOp&>(waiting_.front());
    const Errc outcome = post(transfer);
    if (outcome == Errc::would_block) break;
    if (outcome != success) fail(outcome);
    allow_passing(transfer);
    posted_.splice(posted_.end(), waiting_, waiting_.begin());
    ++steps_;
  }
  atomics_.pause(link_->memory);
  retire_completed();

  const bool is_done = transfers_ == 0 && is_quiet() && (granted_ || error_ != success);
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
  if (!busy_hook.is_linked()) pool_.busy.push_back(*this);
}

bool HardwareEpoch::is_quiet() const noexcept {
  return reads_.pending == 0 && lock_.is_idle() && atomics_.is_idle() &&
         (!part_.regions || part_.regions->is_idle());
}

void HardwareEpoch::advance_lock() noexcept {
  const Errc outcome = lock_.advance(link_->memory, pool_.now);
  if (std::exchange(placed_, lock_.is_placed()) != placed_) ++steps_;
  if (outcome == Errc::would_block) return;
  if (outcome != success) return fail(outcome);
  granted_ = true;
  has_overtaken_ = lock_.has_overtaken();
  ungranted_hook.unlink();
  ++steps_;
}

// Gives `success` once nothing is left to post.
Errc HardwareEpoch::post(HardwareOp& transfer) {
  if (transfer.step >= Step::flush) return post_completion(transfer);
  if (error_ != success) return success;
  if (const Errc outcome = locate(transfer); outcome != success || transfer.is_skipped) {
    return outcome;
  }
  if (transfer.step <= Step::get) return post_data(transfer);

  const std::uint64_t before = transfer.posted;
  const Errc outcome = atomics_.advance(transfer, link_->memory, pool_.now);
  has_written_ |= atomics_.writes(transfer);
  steps_ += transfer.posted - before;
  // If it has to start again, the next one must not have passed it. One that writes has read first.
  const bool may_start_again =
      transfer.receipt.was_refused || (transfer.receipt.pending != 0 && !atomics_.writes(transfer));
  return outcome == success && part_.regions && may_start_again ? Errc::would_block : outcome;
}

Errc HardwareEpoch::post_data(HardwareOp& transfer) noexcept {
  using Use = pools::RegistrationCache::Use;
  const bool writes = transfer.step == Step::put;
  if (!writes && transfer.result == nullptr) return success;
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (!std::exchange(transfer.has_tried_to_pin, true) && transfer.size > eager_limit) {
    transfer.pin =
        pool_.device->cache().lease({writes ? transfer.operands : transfer.result, transfer.size},
                                    writes ? Use::read : Use::write);
  }
  const auto post = [&](RemoteAddress place, std::uint64_t position, std::size_t size) {
    const pools::MemoryRegion* pinned = transfer.pin.get();
    size = writes ? queue.write_some(place, {transfer.operands + position, size}, pinned,
                                     transfer.receipt)
                  : queue.read_some(place, {transfer.result + position, size}, pinned,
                                    transfer.receipt);
    has_written_ |= writes && size != 0;
    steps_ += size;
    return size;
  };
  return transfer.post_stretches(transfer.posted, transfer.size, post) ? success
                                                                       : Errc::would_block;
}

// A write's own completion says only that the target's device has it. A read or an atomic behind
// it is answered once the write is in memory.
Errc HardwareEpoch::post_completion(HardwareOp& transfer) noexcept {
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (link_->error() != success) return success;
  // An unlock must not pass a read, nor either a transfer that may start again.
  const bool is_early = transfer.step == Step::unlock ? !posted_.empty() || reads_.pending != 0
                                                      : !posted_.empty() && part_.regions;
  if (is_early || !queue.has_room()) return Errc::would_block;
  if (transfer.step == Step::unlock && lock_.is_held()) {
    lock_.release(queue);
  } else if (has_written_ || reads_.pending != 0) {
    queue.read(part_.control, nullptr, sizeof(std::uint64_t), transfer.receipt);
  }
  has_written_ = false;
  return success;
}

// An epoch reads the target's log before its first operation, and again when one finds no region
// or is refused. A refusal breaks the link for a moment, so it is kept for a region that is
// detached during the epoch.
Errc HardwareEpoch::locate(HardwareOp& transfer) {
  if (!part_.regions) {
    transfer.place = part_.memory + transfer.offset;
    return success;
  }
  if (transfer.is_located && (!transfer.receipt.was_refused || transfer.posted != transfer.size)) {
    return success;
  }
  if (transfer.is_located) {
    if (transfer.receipt.pending != 0) return Errc::would_block;
    // An atomic that has been applied in part is not applied again.
    transfer.is_skipped = transfer.step > Step::get && transfer.receipt.has_landed;
    if (transfer.is_skipped) return success;
    transfer.is_located = transfer.receipt.was_refused = has_read_regions_ = false;
    transfer.posted = 0;
    transfer.reading.reset();
  }
  RegionMirror& regions = *part_.regions;
  const std::optional<RemoteAddress> place = regions.find(transfer.offset, transfer.extent());
  if (!transfer.reading && !(place && has_read_regions_)) {
    transfer.reading = regions.refresh();
    regions.advance(link_->memory);
  }
  if (transfer.reading && !regions.has_read(*transfer.reading)) return Errc::would_block;
  transfer.place = place.value_or(RemoteAddress());
  if (place && follows_stale_put(transfer)) return Errc::would_block;
  has_read_regions_ = transfer.is_located = true;
  transfer.is_skipped = !place;
  return success;
}

// Whether an earlier put to the same indices went to a region that has since been replaced. That
// put may be refused and start again, and must still come first.
bool HardwareEpoch::follows_stale_put(const HardwareOp& transfer) const noexcept {
  return std::any_of(posted_.begin(), posted_.end(), [&](const PendingOp& errand) {
    const auto& put = static_cast<const HardwareOp&>(errand);
    return put.step == Step::put &&
           put.place.address - put.offset != transfer.place.address - transfer.offset &&
           (put.offset - transfer.offset < transfer.extent() ||
            transfer.offset - put.offset < put.extent());
  });
}

void HardwareEpoch::retire_completed() noexcept {
  while (!posted_.empty()) {
    auto& transfer = static_cast<HardwareOp&>(posted_.front());
    const bool is_refused = transfer.receipt.was_refused && error_ == success;
    if (is_refused && (!part_.regions || transfer.step >= Step::flush)) fail(Errc::window_freed);
    if (transfer.receipt.pending != 0) return;
    if (is_refused && error_ == success && transfer.step <= Step::get) {
      start_again(transfer);
    } else {
      transfer.is_skipped |= is_refused && error_ == success;
      finish(transfer);
    }
    ++steps_;
  }
}

// Several may have been refused together, and they keep their order.
void HardwareEpoch::start_again(HardwareOp& transfer) noexcept {
  transfer.posted = transfer.size;
  const auto later = std::find_if(waiting_.begin(), waiting_.end(), [&](const PendingOp& other) {
    return static_cast<const HardwareOp&>(other).number > transfer.number;
  });
  waiting_.splice(later, posted_, posted_.iterator_to(transfer));
}

void HardwareEpoch::finish(HardwareOp& transfer) noexcept {
  allow_passing(transfer);
  if (link_->error() != success) fail(link_->error());
  Errc outcome = error_;
  if (transfer.is_skipped) {
    const bool tells_holder = transfer.result != nullptr && transfer.is_held && !transfer.done;
    tells_holder ? void(outcome = Errc::not_attached) : void(refused_ = true);
  } else if (transfer.shaped_result != nullptr) {
    transfer.result_typemap->scatter(transfer.shaped_result, 0, {transfer.result, transfer.size});
  }
  flushes_answered_ += transfer.step == Step::flush ? 1 : 0;
  --transfers_;
  borrowers_ -= transfer.borrows ? 1 : 0;
  copied_ -= transfer.copied;
  static_cast<HardwareOpState&>(transfer) = {};
  transfer.operand_copy.trim();
  transfer.result_copy.trim();
  pool_.transfers.complete(transfer, outcome);
  pool_.transfers.end(transfer);
}

// A lock that is held is still released at the end.
void HardwareEpoch::fail(Errc cause) noexcept {
  if (error_ != success) return;
  error_ = cause;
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

void HardwareEpoch::recycle() noexcept { pool_.free.push_back(this); }

}  // namespace oriel::rma
