// A visit's life: the lock, the records parked behind it, failure and the end.
#include "rma/target/target_epoch.hpp"

namespace oriel::rma {

using transport::RecordHeader;

bool TargetEpoch::on_records(Bytes records) {
  return transport::for_each<RecordHeader>(records, [this](const RecordHeader& header, Bytes body) {
    if (state_ != State::holding) return on_record_without_lock(header, body);
    if (static_cast<RequestRecord>(header.kind) != RequestRecord::put_near) {
      return apply(header, body);
    }
    const auto* offset = take<Le32>(body);
    if (offset == nullptr) return false;
    std::byte* place = may_write_ ? find(*offset, body.size()) : nullptr;
    place != nullptr ? copy_bytes(place, body) : refuse(RequestRecord::put_near, body.size());
    return true;
  });
}

bool TargetEpoch::on_record_without_lock(const RecordHeader& header, Bytes body) {
  const auto record = static_cast<RequestRecord>(header.kind);
  if (record == RequestRecord::cancel) return on_cancel_record(body);
  if (state_ == State::idle) {
    const auto* key = take<Le64>(body);
    const auto kind = static_cast<LockKind>(header.detail);
    return record == RequestRecord::lock && key != nullptr && kind <= LockKind::repairing &&
           on_lock(*key, kind);
  }
  if (state_ == State::waiting) {
    buffered_.insert(buffered_.end(), body.data() - sizeof header, body.data() + body.size());
    // A loan lasts only as long as its frame.
    return record != RequestRecord::put_zero_copy &&
           buffered_.size() <= max_buffered(region_->credit);
  }
  if (record == RequestRecord::unlock) on_unlock();
  return true;
}

bool TargetEpoch::on_lock(std::uint64_t key, LockKind kind) {
  if (state_ != State::idle) return false;
  repairs_ = kind == LockKind::repairing;
  if (repairs_) kind = LockKind::exclusive;
  const auto found = regions_.by_key.find(key);
  Errc refusal =
      found == regions_.by_key.end() || found->second->is_closed() ? Errc::window_freed : success;
  may_write_ = refusal != success || !found->second->is_read_only ||
               replies_.connection().peer() == transport::server_rank;
  if (!may_write_ && kind == LockKind::exclusive) refusal = Errc::read_only;
  if (refusal != success) {
    fail(refusal);
    return true;
  }
  region_ = found->second;
  memory_ = region_->memory;
  request_.kind = kind;
  request_.has_overtaken = false;
  state_ = State::waiting;
  if (region_->admit(request_)) {
    on_granted();
  } else if (region_->lock.shared() != nullptr && !region_->watched_hook.is_linked()) {
    regions_.watched.push_back(*region_);
  }
  return true;
}

bool TargetEpoch::on_cancel_record(Bytes body) {
  const auto* key = take<Le64>(body);
  if (key != nullptr) on_cancel(*key);
  return key != nullptr;
}

// A cancel that has crossed the grant does nothing, and the unlock ends the visit as usual. By then
// the slot may even wait for a mapped part, whose request needs no record: the key tells them
// apart.
void TargetEpoch::on_cancel(std::uint64_t key) {
  if (state_ == State::waiting && region_->key == key) on_closed(Errc::timed_out);
}

void TargetEpoch::on_granted() {
  if (request_.kind != LockKind::none && region_->lock.has_owner_died() && !repairs_) [[unlikely]]
    return on_closed(Errc::owner_died);
  state_ = State::holding;
  if (request_.kind != LockKind::none)
    replies_.post(ReplyRecord::granted, request_.has_overtaken ? 1 : 0);
  if (!buffered_.empty()) resume();
}

void TargetEpoch::on_unlock() {
  state_ = State::idle;
  replies_.post(ReplyRecord::unlocked, 0);
  leave();
}

void TargetEpoch::on_closed(Errc cause) {
  fail(cause);
  resume();
}

void TargetEpoch::resume() {
  // Out of reach of a stray lock among the records, which would park the rest again.
  std::vector<std::byte> buffered = std::move(buffered_);
  if (!on_records(buffered)) replies_.connection().fail(Errc::protocol_violation);
  buffered.clear();
  if (buffered_.empty()) buffered_ = std::move(buffered);
}

void TargetEpoch::fail(Errc cause) {
  state_ = State::failed;
  replies_.post(ReplyRecord::failed, static_cast<std::uint8_t>(cause));
  leave();
}

void TargetEpoch::leave() {
  if (typemap_ || !description_.empty()) [[unlikely]] {
    typemap_.reset();
    description_ = std::vector<std::byte>();
  }
  if (region_ != nullptr) std::exchange(region_, nullptr)->leave(request_);
}

void TargetEpoch::stop_waiting() noexcept {
  if (state_ == State::waiting) region_->lock.leave(request_);
}

void TargetEpoch::on_lost() {
  buffered_.clear();
  if (state_ == State::holding && request_.kind == LockKind::exclusive)
    region_->lock.set_owner_died(true);
  state_ = State::idle;
  leave();
}

}  // namespace oriel::rma
