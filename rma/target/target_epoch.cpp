// A target epoch's progress: the lock, the records buffered until its grant, failure and the end.
#include "rma/target/target_epoch.hpp"

namespace oriel::rma {

using transport::RecordHeader;

// A destructor that releases a lock runs the next holder's records, so a full heap must not throw.
bool TargetEpoch::on_records(Bytes records) try {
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
} catch (const std::exception&) {
  replies_.connection().fail(Errc::out_of_memory);
  return false;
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
    // The origin's buffer can be read only while its frame is being handled.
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

// A cancel that has crossed the grant does nothing, and the unlock ends the epoch as usual. By then
// the slot may even be waiting for a mapped part, whose request is a direct call that has overtaken
// the record. The key tells them apart.
void TargetEpoch::on_cancel(std::uint64_t key) {
  if (state_ == State::waiting && region_->key == key) on_closed(Errc::timed_out);
}

void TargetEpoch::on_granted() {
  if (request_.kind != LockKind::none && region_->lock.has_owner_died() && !repairs_) [[unlikely]]
    return on_closed(Errc::owner_died);
  state_ = State::holding;
  region_->lock.note_granted(request_);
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
  // Moved out first: if the records unlock and lock again, the rest are appended to `buffered_`.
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
