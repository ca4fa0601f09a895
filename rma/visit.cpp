#include "rma/visit.hpp"

namespace oriel::rma {

using transport::RecordHeader;

// A visit that gets the lock may unlock at once and call this again. The outer call does the work,
// so that a long queue does not become a deep stack.
void Exposure::grant() {
  if (std::exchange(granting, true)) return;
  while (LockRequest* next = closed_by == success ? lock.grant_next() : nullptr) {
    static_cast<Visit*>(next)->on_granted();
  }
  granting = false;
}

void Exposure::close(Errc cause) {
  closed_by = cause;
  while (LockRequest* request = lock.any()) static_cast<Visit*>(request)->on_closed(cause);
}

[[gnu::always_inline]] inline bool Visit::reaches(std::uint64_t offset, std::size_t size) {
  if (offset <= memory_.size() && size <= memory_.size() - offset) [[likely]]
    return true;
  fail(Errc::out_of_range);
  return false;
}

bool Visit::on_records(Bytes records) {
  return transport::for_each<RecordHeader>(records, [this](const RecordHeader& header, Bytes body) {
    if (state_ != State::holding) return on_record_without_lock(header, body);
    if (static_cast<RequestRecord>(header.kind) != RequestRecord::put_near) {
      return apply(header, body);
    }
    const auto* offset = take<Le32>(body);
    if (offset == nullptr) return false;
    if (reaches(*offset, body.size())) copy_bytes(memory_.data() + offset->value(), body);
    return true;
  });
}

bool Visit::on_record_without_lock(const RecordHeader& header, Bytes body) {
  const auto record = static_cast<RequestRecord>(header.kind);
  if (state_ == State::idle) return record == RequestRecord::lock && on_lock(header.detail, body);
  if (state_ == State::waiting) {
    parked_.insert(parked_.end(), body.data() - sizeof header, body.data() + body.size());
    return parked_.size() <= most_parked;
  }
  if (record == RequestRecord::unlock) {
    state_ = State::idle;
    replies_.post(ReplyRecord::unlocked, 0);
  }
  return true;
}

bool Visit::on_lock(std::uint8_t detail, Bytes body) {
  const auto* key = take<Le64>(body);
  kind = static_cast<LockKind>(detail);
  if (key == nullptr || kind > LockKind::overtaking) return false;
  const auto found = exposures_.find(*key);
  const Errc refusal = found == exposures_.end() ? Errc::window_freed : found->second->closed_by;
  if (refusal != success) {
    fail(refusal);
    return true;
  }
  exposure_ = found->second;
  memory_ = exposure_->memory;
  state_ = State::waiting;
  if (exposure_->lock.acquire(*this)) on_granted();
  return true;
}

bool Visit::apply(const RecordHeader& header, Bytes body) {
  const auto record = static_cast<RequestRecord>(header.kind);
  if (record == RequestRecord::flush) {
    replies_.post(ReplyRecord::flushed, 0);
    return true;
  }
  if (record == RequestRecord::unlock) {
    state_ = State::idle;
    replies_.post(ReplyRecord::unlocked, 0);
    leave();
    return true;
  }
  const auto* field = take<Le64>(body);
  if (field == nullptr) return false;
  const std::uint64_t offset = *field;
  if (record == RequestRecord::put) {
    if (reaches(offset, body.size())) copy_bytes(memory_.data() + offset, body);
    return true;
  }
  if (record == RequestRecord::get) {
    const auto* size = take<Le32>(body);
    if (size == nullptr || *size > largest_get) return false;
    if (reaches(offset, *size)) reply_with(memory_.subspan(offset, *size));
    return true;
  }
  return apply_atomic(header, offset, body);
}

bool Visit::apply_atomic(const RecordHeader& header, std::uint64_t offset, Bytes operands) {
  const auto record = static_cast<RequestRecord>(header.kind);
  const collective::Element element = element_in(header.detail);
  const Reduction reduction = reduction_in(header.detail);
  if (!collective::supports(element, reduction)) return false;
  const std::size_t size = collective::size_of(element);

  if (record == RequestRecord::compare_swap) {
    if (operands.size() != 2 * size) return false;
    if (!reaches(offset, size)) return true;
    const MutableBytes target = memory_.subspan(offset, size);
    reply_with(target);
    if (std::memcmp(target.data(), operands.data(), size) == 0) {
      copy_bytes(target.data(), operands.subspan(size));
    }
    return true;
  }
  const bool fetches = record == RequestRecord::get_accumulate;
  if ((!fetches && record != RequestRecord::accumulate) || (operands.size() & (size - 1)) != 0) {
    return false;
  }
  if (!reaches(offset, operands.size())) return true;
  if (fetches) reply_with(memory_.subspan(offset, operands.size()));
  collective::reduce(element, reduction, memory_.data() + offset, operands);
  return true;
}

// Copied and not attached: the next record may change the window, or release its lock.
void Visit::reply_with(Bytes data) {
  while (!data.empty()) {
    const std::size_t size =
        replies_.make_room_for_piece(sizeof(RecordHeader), data.size(), transport::IfFull::queue);
    std::byte* at = replies_.claim(sizeof(RecordHeader) + size);
    copy_bytes(transport::write_header(at, ReplyRecord::data, size), data.first(size));
    data = data.subspan(size);
  }
}

void Visit::on_granted() {
  state_ = State::holding;
  replies_.post(ReplyRecord::granted, 0);
  if (!parked_.empty()) resume();
}

void Visit::on_closed(Errc cause) {
  fail(cause);
  resume();
}

void Visit::resume() {
  // Out of reach of a stray lock among the records, which would park the rest again.
  std::vector<std::byte> parked = std::move(parked_);
  if (!on_records(parked)) replies_.connection().fail(Errc::protocol_violation);
  parked.clear();
  if (parked_.empty()) parked_ = std::move(parked);
}

void Visit::fail(Errc cause) {
  state_ = State::failed;
  replies_.post(ReplyRecord::failed, static_cast<std::uint8_t>(cause));
  leave();
}

void Visit::leave() {
  LockQueue::leave(*this);
  if (exposure_ != nullptr) std::exchange(exposure_, nullptr)->grant();
}

void Visit::on_lost() {
  const bool was_writing = state_ == State::holding && kind == LockKind::exclusive;
  state_ = State::idle;
  parked_.clear();
  LockQueue::leave(*this);
  if (was_writing) exposure_->close(Errc::peer_lost);
  leave();
}

}  // namespace oriel::rma
