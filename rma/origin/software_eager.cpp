// How an access starts an operation, and writes a small one at once.
#include <array>

#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::Channel;
using transport::IfFull;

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

Errc SoftwareEpoch::start_checked(const Operation& operation, std::uint64_t offset,
                                  const Typemaps& typemaps, PendingOp** request) {
  const OpHeader op_header{record_for(operation),
                           operation.element,
                           operation.reduction,
                           typemaps.target      ? Form::shaped
                           : config_.is_dynamic ? Form::piece
                                                : Form::plain,
                           offset,
                           typemaps.target ? typemaps.target->extent() : operation.bytes};
  const bool is_small = operation.bytes <= eager_limit && !typemaps.target;
  if (is_small && blocking_writes_ != 0) pump();  // so that this can share the write's frame
  const Errc outcome = is_small ? start_small(op_header, operation, typemaps.operand.get())
                                : enqueue(op_header, operation, typemaps, request);
  if (outcome != success) return outcome;
  unflushed_ = true;
  if (!is_small || operation.result == nullptr) return success;
  if (request == nullptr && !typemaps.result) {
    reads_.push({static_cast<std::byte*>(operation.result), operation.bytes, nullptr});
  } else {
    SoftwareOp& op = begin_op(operation, typemaps, request);
    op.awaited = operation.bytes;
    reads_.push({nullptr, operation.bytes, &op});
  }
  return success;
}

[[gnu::flatten]] bool SoftwareEpoch::start_plain(const Operation& operation, std::uint64_t offset) {
  const OpHeader op_header{record_for(operation),
                           operation.element,
                           operation.reduction,
                           config_.is_dynamic ? Form::piece : Form::plain,
                           offset,
                           operation.bytes};
  if (start_small(op_header, operation, nullptr) != success) return false;
  unflushed_ = true;
  has_writes_ |= is_write(operation);
  if (operation.result != nullptr) {
    reads_.push({static_cast<std::byte*>(operation.result), operation.bytes, nullptr});
  }
  return true;
}

Errc SoftwareEpoch::start_small(const OpHeader& op_header, const Operation& operation,
                                const datatype::Typemap* operand_typemap) {
  if (!requests_.has_credit() || blocking_writes_ != 0 ||
      (unwritten_atomics_ != 0 && op_header.is_atomic()) ||
      (operation.result != nullptr && !reads_.has_room())) {
    return Errc::would_block;
  }
  if (op_header.record == RequestRecord::get) return write_read(op_header, 0, operation.bytes);
  const auto* operands = static_cast<const std::byte*>(operation.operand);
  if (operand_typemap != nullptr) {
    std::array<std::byte, eager_limit> packed;
    operand_typemap->gather(operands, 0, {packed.data(), operation.bytes});
    return write_now(op_header, {packed.data(), operation.bytes});
  }
  if (op_header.record == RequestRecord::put && operation.bytes <= 64 &&
      requests_.make_room(near_overhead + operation.bytes, IfFull::refuse) &&
      start_small_put({operands, operation.bytes}, op_header.offset)) {
    return success;
  }
  const bool swaps = op_header.record == RequestRecord::compare_swap;
  return write_now(op_header, {operands, operation.bytes * (swaps ? 2 : 1)});
}

// Only the first piece can be refused, so an operation is never left half written.
Errc SoftwareEpoch::write_now(const OpHeader& op_header, Bytes operands) {
  const std::size_t overhead = op_header.size();
  for (std::size_t done = 0; done < operands.size();) {
    const std::size_t size = requests_.make_room_for_piece(
        overhead, operands.size() - done, done == 0 ? IfFull::refuse : IfFull::queue);
    if (size == Channel::no_room) return Errc::would_block;
    copy_bytes(op_header.write(requests_.claim(overhead + size), done, size),
               operands.subspan(done, size));
    requests_.spend(overhead + size);
    done += size;
  }
  return success;
}

Errc SoftwareEpoch::write_read(const OpHeader& op_header, std::uint64_t position,
                               std::size_t size) {
  const std::size_t record_size = op_header.size() + sizeof(Le32);
  if (!requests_.make_room(record_size, IfFull::refuse)) return Errc::would_block;
  transport::write(op_header.write(requests_.claim(record_size), position, sizeof(Le32)),
                   Le32(static_cast<std::uint32_t>(size)));
  requests_.spend(record_size);
  return success;
}

SoftwareOp& SoftwareEpoch::begin_op(const Operation& operation, const Typemaps& typemaps,
                                    PendingOp** request) {
  SoftwareOp& op = pool_.ops.begin(*this, request != nullptr);
  op.was_refused = op.is_expected = false;
  op.awaited = op.still_to_get = 0;
  op.result = {static_cast<std::byte*>(operation.result), typemaps.result.get()};
  if (typemaps.result) op.result_typemap = typemaps.result;
  ops_.push_back(op);
  if (request != nullptr) *request = &op;
  return op;
}

}  // namespace oriel::rma
