// An access's life: the lock, small operations, flushes, replies and the end.
#include "rma/access.hpp"

#include <algorithm>

namespace oriel::rma {
namespace {

using transport::Channel;
using transport::IfFull;
using transport::RecordHeader;

constexpr std::size_t most_transfers = 1024;
constexpr std::int64_t unlimited_credit = std::numeric_limits<std::int64_t>::max();

// An atomic read is a get: the target applies each record whole, and pieces keep elements whole.
RequestRecord record_for(const Operation& operation) {
  switch (operation.kind) {
    case Operation::Kind::put:
      return RequestRecord::put;
    case Operation::Kind::get:
      return RequestRecord::get;
    case Operation::Kind::accumulate:
      return RequestRecord::accumulate;
    case Operation::Kind::get_accumulate:
      return operation.reduction == Reduction::no_op ? RequestRecord::get
                                                     : RequestRecord::get_accumulate;
    case Operation::Kind::compare_swap:
      break;
  }
  return RequestRecord::compare_swap;
}

}  // namespace

void Access::open(std::uint64_t window_key, LockKind kind) {
  unflushed_ = true;  // so that a flush proves the grant
  granted_ = unlocking_ = ended_ = retired_ = false;
  losses_ = 0;
  error_ = success;
  flushes_asked_ = flushes_answered_ = reads_dropped_ = 0;
  requests_.set_credit(credit_before_grant);
  if (const Errc cause = requests_.connection().error(); cause != success) return on_lost(cause);
  requests_.post(RequestRecord::lock, static_cast<std::uint8_t>(kind), Le64(window_key));
}

Errc Access::start_any(const Operation& operation, std::uint64_t offset) {
  if (error_ != success || operation.bytes == 0) return error_;
  const RequestRecord record = record_for(operation);
  const std::uint8_t detail = arithmetic(operation.element, operation.reduction);
  const bool is_atomic = operation.kind >= Operation::Kind::accumulate;
  const auto* operand = static_cast<const std::byte*>(operation.operand);
  auto* result = static_cast<std::byte*>(operation.result);

  if (operation.bytes > eager_limit) {
    if (transfer_count_ >= most_transfers) return Errc::would_block;
    Transfer& transfer = enqueue(record);
    transfer.detail = detail;
    transfer.offset = offset;
    transfer.result = result;
    transfer.is_atomic = is_atomic;
    unwritten_atomics_ += is_atomic ? 1 : 0;
    if (record == RequestRecord::get) {
      transfer.still_to_get = operation.bytes;
    } else {
      transfer.operands.start({operand, operation.bytes});
    }
    return success;
  }
  if (!requests_.has_credit() || (is_atomic && unwritten_atomics_ != 0) ||
      (result != nullptr && !reads_.has_room())) {
    return Errc::would_block;
  }
  if (record == RequestRecord::get) return write_get(offset, result, operation.bytes);
  if (record == RequestRecord::put && operation.bytes <= 64 &&
      requests_.make_room(sizeof(RecordHeader) + sizeof(Le32) + operation.bytes, IfFull::refuse) &&
      start_small_put(operation, offset)) {
    return success;
  }
  const std::size_t size = operation.bytes * (record == RequestRecord::compare_swap ? 2 : 1);
  const Errc outcome = write_now(record, detail, offset, {operand, size});
  if (outcome == success && result != nullptr) reads_.push(result, operation.bytes);
  return outcome;
}

// Only the first piece can be refused, so an operation is never left half written.
Errc Access::write_now(RequestRecord record, std::uint8_t detail, std::uint64_t offset,
                       Bytes operands) {
  constexpr std::size_t overhead = sizeof(RecordHeader) + sizeof(Le64);
  for (IfFull if_full = IfFull::refuse; !operands.empty(); if_full = IfFull::queue) {
    const std::size_t size = requests_.make_room_for_piece(overhead, operands.size(), if_full);
    if (size == Channel::no_room) return Errc::would_block;
    std::byte* at = transport::write_header(requests_.claim(overhead + size), record,
                                            sizeof(Le64) + size, detail);
    copy_bytes(transport::write(at, Le64(offset)), operands.first(size));
    requests_.spend(overhead + size);
    operands = operands.subspan(size);
    offset += size;
  }
  return success;
}

Errc Access::write_get(std::uint64_t offset, std::byte* result, std::size_t size) {
  constexpr std::size_t record_size = sizeof(RecordHeader) + sizeof(Le64) + sizeof(Le32);
  if (!requests_.make_room(record_size, IfFull::refuse)) return Errc::would_block;
  requests_.post(RequestRecord::get, 0, Le64(offset), Le32(static_cast<std::uint32_t>(size)));
  requests_.spend(record_size);
  reads_.push(result, size);
  return success;
}

std::uint64_t Access::flush() {
  if (std::exchange(unflushed_, false) && error_ == success) {
    ++flushes_asked_;
    write_after_transfers(RequestRecord::flush);
  }
  return flushes_asked_;
}

void Access::unlock() {
  ungranted_hook.unlink();  // a lock that goes as soon as it comes is in nobody's way
  unlocking_ = true;
  if (!ended_) write_after_transfers(RequestRecord::unlock);
}

void Access::write_after_transfers(RequestRecord record) {
  if (transfers_.empty()) {
    requests_.post(record, 0);
  } else {
    enqueue(record);
  }
}

bool Access::on_replies(Bytes records) {
  const bool sound =
      transport::for_each<RecordHeader>(records, [this](const RecordHeader& header, Bytes body) {
        if (ended_) return false;
        switch (static_cast<ReplyRecord>(header.kind)) {
          case ReplyRecord::granted:
            granted_ = true;
            ungranted_hook.unlink();
            if (error_ == success) requests_.set_credit(unlimited_credit);
            return true;
          case ReplyRecord::data:
            return reads_.fill(body);
          case ReplyRecord::flushed:
            return ++flushes_answered_ <= flushes_asked_;
          case ReplyRecord::unlocked:
            if (unlocking_) end();
            return unlocking_;
          case ReplyRecord::failed:
            fail(static_cast<Errc>(header.detail));
            return error_ > Errc::timed_out;
        }
        return false;
      });
  if (!transfers_.empty()) requests_.connection().schedule(*this);
  return sound;
}

void Access::let_go() noexcept {
  losses_ += reads_.empty() ? 0 : 1;
  reads_dropped_ = reads_.asked();
  reads_.discard_answers();
  for (Transfer& transfer : transfers_) {
    losses_ += transfer.result == nullptr ? 0 : 1;
    transfer.result = nullptr;
    transfer.still_to_get = 0;
    transfer.operands.give_back(requests_.connection());
  }
}

// Without credit, no operation gets past the fast path to be written.
void Access::fail(Errc cause) noexcept {
  error_ = cause;
  requests_.set_credit(0);
  ungranted_hook.unlink();
  for (Transfer& transfer : transfers_) transfer.operands.truncate(0);
  let_go();
  reads_.clear();
}

void Access::on_lost(Errc cause) noexcept {
  if (ended_) return;
  fail(cause);
  end();
}

// Whatever the transfers attached has been acknowledged, or dropped with the connection.
void Access::end() noexcept {
  while (!transfers_.empty()) discard(transfers_.front());
  scheduled.unlink();
  finishing_hook.unlink();
  ended_ = true;
  if (retired_) pool_.free.push_back(this);
}

bool Access::retire() noexcept {
  retired_ = true;
  if (ended_) pool_.free.push_back(this);
  return ended_;
}

}  // namespace oriel::rma
