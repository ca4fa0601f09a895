#include "rma/origin/epoch.hpp"

namespace oriel::rma {

[[gnu::noinline]] void Epoch::prepare(OriginSide& origin_side, std::size_t max_ranks) {
  published_ = std::vector<detail::MappedTarget>(max_ranks);
  states_ = std::vector<TargetState>(max_ranks);
  touched_.reserve(max_ranks);
  origin_epochs_.reserve(max_ranks);
  unflushed_ = UnflushedTargets(max_ranks);
  origin_side_ = &origin_side;
  targets = published_.data();
  ranks = max_ranks;
}

Errc Epoch::start(Rank rank, const Operation& operation, const Typemaps& typemaps,
                  const void* thread, bool wants_request, Started& started) {
  if (!contains(rank)) return Errc::invalid_rank;
  const Part& part = window_->parts[rank];
  const std::uint64_t extent = typemaps.target ? typemaps.target->extent() : operation.bytes;
  std::uint64_t offset = 0;
  if (!locate(operation.index, extent, part, offset)) return Errc::out_of_range;
  if (const Errc outcome = touch(rank, thread); outcome != success) return outcome;

  const TargetState& state = states_[rank];
  if (part.mapped == nullptr) {
    cache_recent(rank);
  } else if (!state.is_published && state.epoch->is_idle()) {
    publish(rank);
    count_slow_targets(-1);
  }
  started.is_mapped = state.is_published;
  if (state.is_published) return success;
  unflushed_.add(state.index);
  return state.epoch->start(operation, offset, typemaps, wants_request ? &started.op : nullptr);
}

[[gnu::noinline]] bool Epoch::start_eager_in_hardware(Rank rank,
                                                      const Operation& operation) noexcept {
  std::uint64_t offset = 0;
  if (static_cast<std::size_t>(rank) >= window_->remote.size() || !states_[rank].is_touched)
    return false;
  unflushed_.add(states_[rank].index);
  return locate(operation.index, operation.bytes, window_->parts[rank], offset) &&
         static_cast<HardwareEpoch*>(states_[rank].epoch)->start_eager(operation, offset);
}

// A thread requests a lock only once its earlier ones are granted, so that locks which it nests are
// taken in order. A lazy `lock_all` waits only for its first: the rest overtake queued writers,
// which is safe and needed only because it then holds one. See `ReaderBackoff`.
bool Epoch::must_defer_request(const void* thread) const noexcept {
  const OriginEpoch* first = touched_.empty() ? nullptr : origin_epoch_at(touched_.front());
  return origin_side_->has_ungranted_lock(thread, this) ||
         (first != nullptr && first->granted() == Errc::would_block);
}

Errc Epoch::open_target(Rank rank, const void* thread) {
  TargetState& state = states_[rank];
  if (pscw_ != nullptr) {
    if (const Errc posted = pscw_->may_access(rank); posted != success) return posted;
  }
  if (kind_ != LockKind::none && must_defer_request(thread)) return Errc::would_block;

  const bool is_first_lazy_lock = is_lazy() && touched_.empty();
  LockKind kind = kind_;
  if (is_first_lazy_lock) {
    const LazyHolder* outer = origin_side_->outer_holder(thread, *window_);
    if (const Errc outcome = back_off(thread, outer); outcome != success) return outcome;
    if (outer == nullptr) kind = LockKind::shared;
    lazy_holder_.thread = thread;
    lazy_holder_.backoff = &window_->backoff;
    lazy_holder_.since = outer != nullptr ? outer->since : origin_side_->now();
  }
  if (kind == LockKind::overtaking) window_->backoff.prepare(window_->parts.size());
  if (try_hold(rank, kind)) {
    window_->parts[rank].mapped->lock.note_granted(state.hold);
  } else {
    if (const Errc asked = request_lock(rank, kind, thread, state.epoch); asked != success)
      return asked;
    add_origin_epoch(state);
    count_slow_targets(1);
    if (window_->parts[rank].mapped == nullptr) cache_recent(rank);
  }
  if (is_first_lazy_lock) origin_side_->add_lazy_holder(lazy_holder_);
  note_touched(rank);
  return success;
}

[[gnu::always_inline]] inline Errc Epoch::request_lock(Rank rank, LockKind kind, const void* thread,
                                                       OriginEpoch*& epoch) {
  if (origin_side_->is_backlogged(window_->parts[rank], kind)) return Errc::would_block;
  if (window_->remote.empty()) {
    epoch = origin_side_->open(*window_, rank, kind, thread, this);
  } else {
    epoch = &origin_side_->open_hardware(*window_, rank, kind, thread, this);
  }
  return epoch != nullptr ? success : Errc::out_of_memory;
}

// Gives `success` once the writers that this rank has overtaken have been served, or the back-off
// has run out.
Errc Epoch::back_off(const void* thread, const LazyHolder* outer) {
  ReaderBackoff& backoff = window_->backoff;
  if (probe_ != nullptr && probe_->unlocked() != Errc::would_block) {
    backoff.note_served(probe_->target());
    drop_probe();
  }
  std::optional<Rank> part;
  const Time now = origin_side_->now();
  if (backoff.is_due()) {
    // A rank that uses only mapped parts may not have polled for long, so wait for a fresh time.
    if (!backoff_seen_at_) backoff_seen_at_ = now;
    if (*backoff_seen_at_ == now) return Errc::would_block;
    part = backoff.part_to_probe(now, outer);
  }
  if (probe_ != nullptr && probe_->target() != part) drop_probe();
  if (!part) return outer == nullptr && backoff.is_pausing(now) ? Errc::would_block : success;
  if (probe_ == nullptr) {
    if (const Errc asked = request_lock(*part, LockKind::shared, thread, probe_); asked != success)
      return asked;
    probe_->unlock();
  }
  return Errc::would_block;
}

void Epoch::drop_probe() {
  origin_side_->cancel_lock(*probe_, *window_);
  origin_side_->retire(*std::exchange(probe_, nullptr), window_);
}

bool Epoch::hold_first(Rank rank, const void* thread) noexcept {
  if (origin_side_->has_ungranted_lock(thread, this) || !try_hold(rank, kind_)) return false;
  note_touched(rank);
  return true;
}

// Takes a mapped part's lock directly. If the last holder died, or this lock is a repair, take the
// software path: only a `TargetEpoch` reports and clears that state.
bool Epoch::try_hold(Rank rank, LockKind kind) noexcept {
  TargetRegion* mapped = window_->parts[rank].mapped;
  if (mapped == nullptr || kind == LockKind::repairing) return false;
  LockRequest& hold = states_[rank].hold;
  hold.kind = kind;
  // A closed part's lock cannot be acquired either.
  if (kind == LockKind::none ? mapped->is_closed() : !mapped->lock.try_acquire(hold)) return false;
  if (kind != LockKind::none && mapped->lock.has_owner_died()) [[unlikely]] {
    mapped->leave(hold);
    return false;
  }
  publish(rank);
  return true;
}

// It starts unflushed, since a flush also waits for the lock.
void Epoch::add_origin_epoch(TargetState& state) noexcept {
  state.index = static_cast<std::uint32_t>(origin_epochs_.size());
  state.epoch->failures = &origin_side_->failures();
  origin_epochs_.push_back(state.epoch);
  unflushed_.add(state.index);
}

void Epoch::note_touched(Rank rank) noexcept {
  states_[rank].is_touched = true;
  touched_.push_back(rank);
}

// Enables the fast paths for `rank`. They do not transmit, so a window without coalescing has none.
// The caller must count the rank as unflushed.
void Epoch::cache_recent(Rank rank) noexcept {
  if (window_->config.coalescing_size == 0 || !window_->remote.empty()) return;
  recent_rank_ = rank;
  recent_ = static_cast<SoftwareEpoch*>(states_[rank].epoch);
  recent_part_ = window_->parts[rank];
}

// Lets inline code reach the part. Each release store pairs with an acquire load in
// oriel/detail/mapped.hpp, whose last load then sees the right serial.
void Epoch::publish(Rank rank) noexcept {
  const Part& part = window_->parts[rank];
  detail::MappedTarget& target = published_[rank];
  states_[rank].is_published = true;
  if (part.needs_polling) count_slow_targets(1);
  target.base.store(part.mapped->memory.data(), std::memory_order_release);
  target.unit.store(part.unit, std::memory_order_release);
  target.needs_polling.store(part.needs_polling, std::memory_order_release);
  target.atomics.store(&part.mapped->atomics, std::memory_order_release);
  target.bytes.store(part.bytes, std::memory_order_release);
}

std::optional<Rank> Epoch::freed_target() const noexcept {
  for (const Rank rank : touched_) {
    if (states_[rank].is_published && window_->parts[rank].mapped->is_closed()) {
      return rank;
    }
  }
  return std::nullopt;
}

void Epoch::mark_consistent() {
  if (kind_ != LockKind::repairing) return;
  for (OriginEpoch* epoch : origin_epochs()) epoch->mark_consistent();
}

void Epoch::give_up() {
  for (OriginEpoch* epoch : origin_epochs()) origin_side_->cancel_lock(*epoch, *window_);
  return_buffers();
}

void Epoch::return_buffers(Rank rank) noexcept {
  for (OriginEpoch* epoch : origin_epochs_) {
    if (rank == detail::every_rank || rank == epoch->target()) epoch->return_buffers();
  }
}

void Epoch::unlock() {
  unlocking_serial_ = serial.load(std::memory_order_relaxed);
  serial.store(*unlocking_serial_ + 1, std::memory_order_relaxed);
  recent_rank_ = no_rank;
  lazy_holder_.hook.unlink();
  if (probe_ != nullptr) drop_probe();
  for (const Rank rank : touched_) {
    TargetState& state = states_[rank];
    published_[rank].bytes.store(0, std::memory_order_release);
    if (state.epoch != nullptr) {
      state.epoch->unlock();
    } else if (state.hold.hook.is_linked()) {
      window_->parts[rank].mapped->leave(state.hold);
    }
  }
}

bool Epoch::end_if_held() noexcept {
  if (touched_.size() != 1 || is_lazy()) return false;
  const Rank rank = touched_.front();
  TargetState& state = states_[rank];
  TargetRegion* mapped = window_->parts[rank].mapped;
  if (!state.hold.hook.is_linked() || mapped->is_closed()) return false;
  serial.store(serial.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  published_[rank].bytes.store(0, std::memory_order_release);
  mapped->leave(state.hold);
  state.is_touched = state.is_published = false;
  touched_.clear();
  slow_targets.store(0, std::memory_order_release);
  return true;
}

void Epoch::note_overtaking() noexcept {
  backoff_seen_at_.reset();
  for (const Rank rank : touched_) {
    const TargetState& state = states_[rank];
    const OriginEpoch* epoch = state.epoch;
    if (epoch != nullptr ? epoch->has_overtaken() : state.hold.has_overtaken) {
      window_->backoff.note_overtaking(rank);
    } else if (epoch == nullptr || epoch->granted() == success) {
      window_->backoff.note_served(rank);
    }
  }
}

void Epoch::end() noexcept {
  if (is_lazy()) note_overtaking();
  for (OriginEpoch* epoch : origin_epochs_) origin_side_->retire(*epoch, window_);
  for (const Rank rank : touched_) {
    TargetState& state = states_[rank];
    state.epoch = nullptr;
    state.is_touched = state.is_published = false;
  }
  origin_epochs_.clear();
  touched_.clear();
  pscw_ = nullptr;
  unlocking_serial_.reset();
  slow_targets.store(0, std::memory_order_release);
}

}  // namespace oriel::rma
