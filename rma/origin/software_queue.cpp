// The queue of large and non-contiguous operations, written piece by piece as there is room.
#include <algorithm>

#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::Channel;
using transport::IfFull;
using transport::RecordHeader;

/// How much one system call reads from the target's process. The engine does nothing else
/// meanwhile.
constexpr std::size_t max_direct_read = std::size_t{2} << 20;

}  // namespace

// Small operands are copied, so that a blocking call need not wait. Those with a typemap are packed
// into a copy.
Errc SoftwareEpoch::enqueue(const OpHeader& op_header, const Operation& operation,
                            const Typemaps& typemaps, PendingOp** request) {
  if (queued_ >= max_queued_ops || copied_ >= max_copied_bytes) return Errc::would_block;
  const bool gets = op_header.record == RequestRecord::get;
  const ConstCursor operands{static_cast<const std::byte*>(operation.operand),
                             typemaps.operand.get()};
  base::HeapBytes copy;
  if (!gets && (typemaps.operand || operation.bytes <= eager_limit)) {
    copy = base::private_copy({}, operation.bytes);
    if (!copy) return Errc::out_of_memory;
    operands.read({copy.get(), operation.bytes});
  }

  const bool borrows = !copy || operation.result != nullptr;
  SoftwareOp& op = begin_op(operation, typemaps, borrows ? request : nullptr);
  op.target_typemap = typemaps.target;
  op.described = op.asked = 0;
  op.may_read_directly =
      gets && !op_header.is_atomic() && !typemaps.target && !typemaps.result && !config_.is_dynamic;
  op.borrows = borrows;
  op.holds_up_atomics = op_header.is_atomic() && config_.orders_atomics;
  op.copied = copy ? operation.bytes : 0;
  if (gets) {
    op.still_to_get = operation.bytes;
  } else if (copy) {
    op.operands.adopt(std::move(copy), operation.bytes);
  } else {
    op.operands.start({operands.base, operation.bytes});
  }
  borrowers_ += borrows ? 1 : 0;
  unwritten_atomics_ += op.holds_up_atomics ? 1 : 0;
  copied_ += op.copied;
  if (!borrows) block_eager(op);
  push(op, op_header);
  return success;
}

void SoftwareEpoch::queue_control(RequestRecord record) {
  push(begin_op({}, {}, nullptr), {record});
}

void SoftwareEpoch::push(SoftwareOp& op, const OpHeader& op_header) {
  op.op_header = op_header;
  queue_.push_back(op);
  ++queued_;
  connection().schedule(*this);
}

void SoftwareEpoch::dequeue(SoftwareOp& op) noexcept {
  --queued_;
  borrowers_ -= std::exchange(op.borrows, false) ? 1 : 0;
  unwritten_atomics_ -= std::exchange(op.holds_up_atomics, false) ? 1 : 0;
  copied_ -= std::exchange(op.copied, 0);
  unblock_eager(op);
  op.queued_hook.unlink();
  op.operands.start({});
  op.target_typemap.reset();
  end_if_over(op);
}

void SoftwareEpoch::pump() {
  for (auto next = queue_.begin(); next != queue_.end();) {
    SoftwareOp& op = *next++;
    if (!advance(op)) break;
    unwritten_atomics_ -= std::exchange(op.holds_up_atomics, false) ? 1 : 0;
    unblock_eager(op);
    if (op.operands.is_done(connection())) dequeue(op);
  }
  // The grant, or the address, schedules this again.
  const bool waits = (!requests_.has_credit() && error_ == success) || locating_ != nullptr;
  if (queue_.empty() || waits) scheduled.unlink();
}

// Returns whether all of it is written. A flush or unlock need not wait for earlier operations to
// be acknowledged, only to be written.
bool SoftwareEpoch::advance(SoftwareOp& op) {
  const RequestRecord record = op.op_header.record;
  if (record == RequestRecord::flush || record == RequestRecord::unlock ||
      record == RequestRecord::mark_consistent) {
    requests_.post(record, 0);
    return true;
  }
  if (op.target_typemap && !describe(op)) return false;
  return record == RequestRecord::get ? advance_get(op) : advance_operands(op);
}

// The target keeps the last typemap, so a run of operations with one layout describes it once.
bool SoftwareEpoch::describe(SoftwareOp& op) {
  constexpr std::size_t overhead = sizeof(RecordHeader) + sizeof(Le32);
  const Bytes description = op.target_typemap->description();
  while (op.target_typemap != described_ && op.described < description.size()) {
    if (!requests_.has_credit() || !connection().has_room_for_bulk()) return false;
    const Bytes rest = description.subspan(op.described);
    const std::size_t size = requests_.make_room_for_piece(overhead, rest.size(), IfFull::refuse);
    if (size == Channel::no_room) return false;
    std::byte* at = transport::write_header(requests_.claim(overhead + size),
                                            RequestRecord::describe, sizeof(Le32) + size);
    copy_bytes(transport::write(at, Le32(static_cast<std::uint32_t>(description.size()))),
               rest.first(size));
    requests_.spend(overhead + size);
    op.described += size;
  }
  described_ = std::move(op.target_typemap);
  return true;
}

// A large get reads the target's memory directly where the connection can: it asks for the address
// with `locate`. That holds up the queue, so that no unlock passes the read.
bool SoftwareEpoch::advance_get(SoftwareOp& op) {
  while (op.still_to_get != 0 && locating_ == nullptr) {
    if (!requests_.has_credit()) return false;
    op.may_read_directly &=
        op.still_to_get > max_get_size && connection().bulk().is_readable_by_peer();
    if (op.may_read_directly) {
      OpHeader op_header = op.op_header;
      op_header.record = RequestRecord::locate;
      const std::size_t size = std::min<std::uint64_t>(op.still_to_get, max_direct_read);
      if (write_read(op_header, op.asked, size) == success) locating_ = &op;
      return false;
    }
    const std::size_t size = std::min<std::uint64_t>(op.still_to_get, max_get_size);
    if (!reads_.has_room_for_bulk()) {
      reads_.fit_to_path(connection().stats().least_round_trip, connection().now());
    }
    if (!reads_.has_room_for_bulk() || write_read(op.op_header, op.asked, size) != success) {
      return false;
    }
    if (!op.result_typemap && !config_.is_dynamic) {
      op.is_expected |= connection().bulk().post_buffer(flow(), reads_.asked(),
                                                        {op.result.base + op.asked, size});
    }
    reads_.push({nullptr, size, &op});
    op.asked += size;
    op.awaited += size;
    op.still_to_get -= size;
  }
  return locating_ != &op;
}

bool SoftwareEpoch::on_located(Bytes body) {
  const auto* field = take<Le64>(body);
  if (field == nullptr || locating_ == nullptr) return false;
  const std::uint64_t address = *field;
  SoftwareOp& op = *std::exchange(locating_, nullptr);
  const std::size_t size = std::min<std::uint64_t>(op.still_to_get, max_direct_read);
  op.may_read_directly = address != 0 && size != 0 &&
                         connection().bulk().read(address, {op.result.base + op.asked, size});
  if (op.may_read_directly) {
    op.asked += size;
    op.result.position += size;
    op.still_to_get -= size;
  }
  return true;
}

// A zero-copy put has the target read the origin's buffer. The target cannot buffer that for later,
// so it is used only after the grant, and only where the read is synchronous: the window could be
// freed during any other.
bool SoftwareEpoch::advance_operands(SoftwareOp& op) {
  const OpHeader& op_header = op.op_header;
  const bool fetches = op_header.record == RequestRecord::get_accumulate;
  if (fetches && !op.operands.rest().empty() && !reads_.has_room_for_bulk()) return false;
  const auto write_headers = [&](std::byte* at, std::size_t done, std::size_t size) {
    op_header.write(at, done, size);
    if (!fetches) return;
    reads_.push({nullptr, size, &op});
    op.awaited += size;
  };
  if (op_header.record != RequestRecord::put || op_header.form == Form::typemap || !granted_ ||
      !connection().bulk().reads_synchronously()) {
    return op.operands.advance(requests_, op_header.size(), write_headers);
  }
  const auto write_zero_copy = [&](std::size_t done, std::size_t /*size*/) {
    OpHeader header = op_header;
    header.record = RequestRecord::put_zero_copy;
    static_cast<void>(requests_.make_room(header.size(), IfFull::queue));
    header.write(requests_.claim(header.size()), done, 0);
  };
  return op.operands.advance(requests_, op_header.size(), write_headers, write_zero_copy);
}

}  // namespace oriel::rma
