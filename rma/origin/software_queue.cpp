// An access's large and shaped operations, written piece by piece as the connection has room.
#include <algorithm>

#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::Channel;
using transport::IfFull;
using transport::RecordHeader;

/// How much one system call reads from the target's process. The engine does nothing else
/// meanwhile.
constexpr std::size_t largest_pull = std::size_t{2} << 20;

}  // namespace

// Small operands are copied, so that a plain call need not wait. Shaped ones are copied to pack
// them.
Errc SoftwareEpoch::enqueue(const OpHeader& op_header, const Operation& operation,
                            const Typemaps& typemaps, PendingOp** followed) {
  if (queued_ >= most_queued || copied_ >= most_copied) return Errc::would_block;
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
  SoftwareOp& errand = begin_errand(operation, typemaps, borrows ? followed : nullptr);
  errand.target_typemap = typemaps.target;
  errand.described = errand.asked = 0;
  errand.may_pull =
      gets && !op_header.is_atomic() && !typemaps.target && !typemaps.result && !config_.is_dynamic;
  errand.borrows = borrows;
  errand.holds_up_atomics = op_header.is_atomic() && config_.orders_atomics;
  errand.copied = copy ? operation.bytes : 0;
  if (gets) {
    errand.still_to_get = operation.bytes;
  } else if (copy) {
    errand.operands.adopt(std::move(copy), operation.bytes);
  } else {
    errand.operands.start({operands.base, operation.bytes});
  }
  borrowers_ += borrows ? 1 : 0;
  unwritten_atomics_ += errand.holds_up_atomics ? 1 : 0;
  copied_ += errand.copied;
  if (!borrows) bar_passing(errand);
  push(errand, op_header);
  return success;
}

void SoftwareEpoch::queue_signal(RequestRecord record) {
  push(begin_errand({}, {}, nullptr), {record});
}

void SoftwareEpoch::push(SoftwareOp& errand, const OpHeader& op_header) {
  errand.op_header = op_header;
  queue_.push_back(errand);
  ++queued_;
  connection().schedule(*this);
}

void SoftwareEpoch::dequeue(SoftwareOp& errand) noexcept {
  --queued_;
  borrowers_ -= std::exchange(errand.borrows, false) ? 1 : 0;
  unwritten_atomics_ -= std::exchange(errand.holds_up_atomics, false) ? 1 : 0;
  copied_ -= std::exchange(errand.copied, 0);
  allow_passing(errand);
  errand.queued_hook.unlink();
  errand.operands.start({});
  errand.target_typemap.reset();
  end_if_over(errand);
}

void SoftwareEpoch::pump() {
  for (auto next = queue_.begin(); next != queue_.end();) {
    SoftwareOp& errand = *next++;
    if (!advance(errand)) break;
    unwritten_atomics_ -= std::exchange(errand.holds_up_atomics, false) ? 1 : 0;
    allow_passing(errand);
    if (errand.operands.is_done(connection())) dequeue(errand);
  }
  // The grant, or the address, schedules this again.
  const bool waits = (!requests_.has_credit() && error_ == success) || locating_ != nullptr;
  if (queue_.empty() || waits) scheduled.unlink();
}

// Returns whether all of it is written. A flush or unlock attaches nothing, so it goes right after.
bool SoftwareEpoch::advance(SoftwareOp& errand) {
  const RequestRecord record = errand.op_header.record;
  if (record == RequestRecord::flush || record == RequestRecord::unlock ||
      record == RequestRecord::mark_consistent) {
    requests_.post(record, 0);
    return true;
  }
  if (errand.target_typemap && !describe(errand)) return false;
  return record == RequestRecord::get ? advance_get(errand) : advance_operands(errand);
}

// The target keeps the last typemap, so a run of operations with one layout describes it once.
bool SoftwareEpoch::describe(SoftwareOp& errand) {
  constexpr std::size_t overhead = sizeof(RecordHeader) + sizeof(Le32);
  const Bytes description = errand.target_typemap->description();
  while (errand.target_typemap != described_ && errand.described < description.size()) {
    if (!requests_.has_credit() || !connection().has_room_for_bulk()) return false;
    const Bytes rest = description.subspan(errand.described);
    const std::size_t size = requests_.make_room_for_piece(overhead, rest.size(), IfFull::refuse);
    if (size == Channel::no_room) return false;
    std::byte* at = transport::write_header(requests_.claim(overhead + size),
                                            RequestRecord::describe, sizeof(Le32) + size);
    copy_bytes(transport::write(at, Le32(static_cast<std::uint32_t>(description.size()))),
               rest.first(size));
    requests_.spend(overhead + size);
    errand.described += size;
  }
  described_ = std::move(errand.target_typemap);
  return true;
}

// A pull holds up the queue, so that no unlock passes it.
bool SoftwareEpoch::advance_get(SoftwareOp& errand) {
  while (errand.still_to_get != 0 && locating_ == nullptr) {
    if (!requests_.has_credit()) return false;
    errand.may_pull &=
        errand.still_to_get > largest_get && connection().bulk().is_readable_by_peer();
    if (errand.may_pull) {
      OpHeader op_header = errand.op_header;
      op_header.record = RequestRecord::locate;
      const std::size_t size = std::min<std::uint64_t>(errand.still_to_get, largest_pull);
      if (write_read(op_header, errand.asked, size) == success) locating_ = &errand;
      return false;
    }
    const std::size_t size = std::min<std::uint64_t>(errand.still_to_get, largest_get);
    if (!reads_.has_room_for_bulk() ||
        write_read(errand.op_header, errand.asked, size) != success) {
      return false;
    }
    if (!errand.result_typemap && !config_.is_dynamic) {
      errand.is_expected |= connection().bulk().post_buffer(
          flow(), reads_.asked(), {errand.result.base + errand.asked, size});
    }
    reads_.push({nullptr, size, &errand});
    errand.asked += size;
    errand.awaited += size;
    errand.still_to_get -= size;
  }
  return locating_ != &errand;
}

bool SoftwareEpoch::on_located(Bytes body) {
  const auto* field = take<Le64>(body);
  if (field == nullptr || locating_ == nullptr) return false;
  const std::uint64_t address = *field;
  SoftwareOp& errand = *std::exchange(locating_, nullptr);
  const std::size_t size = std::min<std::uint64_t>(errand.still_to_get, largest_pull);
  errand.may_pull = address != 0 && size != 0 &&
                    connection().bulk().read(address, {errand.result.base + errand.asked, size});
  if (errand.may_pull) {
    errand.asked += size;
    errand.result.position += size;
    errand.still_to_get -= size;
  }
  return true;
}

// A loan cannot be parked, so it waits for the grant. Nor may the window go while it is being read.
bool SoftwareEpoch::advance_operands(SoftwareOp& errand) {
  const OpHeader& op_header = errand.op_header;
  const bool fetches = op_header.record == RequestRecord::get_accumulate;
  if (fetches && !errand.operands.rest().empty() && !reads_.has_room_for_bulk()) return false;
  const auto write_headers = [&](std::byte* at, std::size_t done, std::size_t size) {
    op_header.write(at, done, size);
    if (!fetches) return;
    reads_.push({nullptr, size, &errand});
    errand.awaited += size;
  };
  if (op_header.record != RequestRecord::put || op_header.form == Form::shaped || !granted_ ||
      !connection().bulk().reads_synchronously()) {
    return errand.operands.advance(requests_, op_header.size(), write_headers);
  }
  const auto write_loan = [&](std::size_t done, std::size_t /*size*/) {
    OpHeader loan = op_header;
    loan.record = RequestRecord::put_lent;
    static_cast<void>(requests_.make_room(loan.size(), IfFull::queue));
    loan.write(requests_.claim(loan.size()), done, 0);
  };
  return errand.operands.advance(requests_, op_header.size(), write_headers, write_loan);
}

}  // namespace oriel::rma
