// How a software epoch starts an operation, and writes a small one straight into a frame.
#include <array>

#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::Channel;
using transport::IfFull;

OpHeader header_for(const Operation& operation, std::uint64_t offset, const WindowConfig& config) {
  using enum RequestRecord;
  constexpr std::array records{put, get, accumulate, get_accumulate, compare_swap};
  RequestRecord record = records[static_cast<std::size_t>(operation.kind)];
  if (record == get_accumulate && operation.reduction == Reduction::no_op) record = get;
  const Form form = config.is_dynamic ? Form::attached : Form::plain;
  return {record, operation.element, operation.reduction, form, offset, operation.bytes};
}

}  // namespace

Errc SoftwareEpoch::start_checked(const Operation& operation, std::uint64_t offset,
                                  const Typemaps& typemaps, PendingOp** request) {
  OpHeader op_header = header_for(operation, offset, config_);
  if (typemaps.target) {
    op_header.form = Form::typemap;
    op_header.extent = typemaps.target->extent();
  }
  const bool is_small = operation.bytes <= eager_limit && !typemaps.target;
  if (is_small && blocking_writes_ != 0) pump();  // so that this can share the write's frame
  const Errc outcome = is_small ? write_eager(op_header, operation, typemaps.operand.get())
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

[[gnu::flatten]] bool SoftwareEpoch::start_eager(const Operation& operation, std::uint64_t offset) {
  if (make_room_and_append(operation, offset)) return true;
  if (write_eager(header_for(operation, offset, config_), operation, nullptr) != success)
    return false;
  unflushed_ = true;
  has_writes_ |= is_write(operation);
  if (operation.result != nullptr) {
    reads_.push({static_cast<std::byte*>(operation.result), operation.bytes, nullptr});
  }
  return true;
}

// Opens a frame if need be, so that `append_put` can write the short form of the record.
bool SoftwareEpoch::make_room_and_append(const Operation& operation, std::uint64_t offset) {
  return operation.kind == Operation::Kind::put && operation.bytes <= 64 &&
         requests_.has_credit() && blocking_writes_ == 0 &&
         requests_.make_room(put_near_overhead + operation.bytes, IfFull::refuse) &&
         append_put({static_cast<const std::byte*>(operation.operand), operation.bytes}, offset);
}

Errc SoftwareEpoch::write_eager(const OpHeader& op_header, const Operation& operation,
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
    return write_operands(op_header, {packed.data(), operation.bytes});
  }
  if (make_room_and_append(operation, op_header.offset)) return success;
  const bool swaps = op_header.record == RequestRecord::compare_swap;
  return write_operands(op_header, {operands, operation.bytes * (swaps ? 2 : 1)});
}

// Only the first piece can be refused, so an operation is never left half written.
Errc SoftwareEpoch::write_operands(const OpHeader& op_header, Bytes operands) {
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
