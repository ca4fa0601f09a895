// How an access starts an operation, and writes a small one at once.
#include <array>

#include "rma/software_access.hpp"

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

Errc SoftwareAccess::start_sound(const Operation& operation, std::uint64_t offset,
                                 const Shapes& shapes, Errand** followed) {
  const Heading heading{record_for(operation),
                        operation.element,
                        operation.reduction,
                        shapes.target       ? Form::shaped
                        : terms_.is_dynamic ? Form::piece
                                            : Form::plain,
                        offset,
                        shapes.target ? shapes.target->extent() : operation.bytes};
  const bool is_small = operation.bytes <= eager_limit && !shapes.target;
  if (is_small && barring_writes_ != 0) pump();  // so that this can share the write's frame
  const Errc outcome = is_small ? start_small(heading, operation, shapes.operand.get())
                                : enqueue(heading, operation, shapes, followed);
  if (outcome != success) return outcome;
  unflushed_ = true;
  if (!is_small || operation.result == nullptr) return success;
  if (followed == nullptr && !shapes.result) {
    reads_.push({static_cast<std::byte*>(operation.result), operation.bytes, nullptr});
  } else {
    SoftwareErrand& errand = begin_errand(operation, shapes, followed);
    errand.awaited = operation.bytes;
    reads_.push({nullptr, operation.bytes, &errand});
  }
  return success;
}

[[gnu::flatten]] bool SoftwareAccess::start_plain(const Operation& operation,
                                                  std::uint64_t offset) {
  const Heading heading{record_for(operation),
                        operation.element,
                        operation.reduction,
                        terms_.is_dynamic ? Form::piece : Form::plain,
                        offset,
                        operation.bytes};
  if (start_small(heading, operation, nullptr) != success) return false;
  unflushed_ = true;
  has_writes_ |= is_write(operation);
  if (operation.result != nullptr) {
    reads_.push({static_cast<std::byte*>(operation.result), operation.bytes, nullptr});
  }
  return true;
}

Errc SoftwareAccess::start_small(const Heading& heading, const Operation& operation,
                                 const pools::Shape* operand_shape) {
  if (!requests_.has_credit() || barring_writes_ != 0 ||
      (unwritten_atomics_ != 0 && heading.is_atomic()) ||
      (operation.result != nullptr && !reads_.has_room())) {
    return Errc::would_block;
  }
  if (heading.record == RequestRecord::get) return write_read(heading, 0, operation.bytes);
  const auto* operands = static_cast<const std::byte*>(operation.operand);
  if (operand_shape != nullptr) {
    std::array<std::byte, eager_limit> packed;
    operand_shape->gather(operands, 0, {packed.data(), operation.bytes});
    return write_now(heading, {packed.data(), operation.bytes});
  }
  if (heading.record == RequestRecord::put && operation.bytes <= 64 &&
      requests_.make_room(near_overhead + operation.bytes, IfFull::refuse) &&
      start_small_put({operands, operation.bytes}, heading.offset)) {
    return success;
  }
  const bool swaps = heading.record == RequestRecord::compare_swap;
  return write_now(heading, {operands, operation.bytes * (swaps ? 2 : 1)});
}

// Only the first piece can be refused, so an operation is never left half written.
Errc SoftwareAccess::write_now(const Heading& heading, Bytes operands) {
  const std::size_t overhead = heading.size();
  for (std::size_t done = 0; done < operands.size();) {
    const std::size_t size = requests_.make_room_for_piece(
        overhead, operands.size() - done, done == 0 ? IfFull::refuse : IfFull::queue);
    if (size == Channel::no_room) return Errc::would_block;
    copy_bytes(heading.write(requests_.claim(overhead + size), done, size),
               operands.subspan(done, size));
    requests_.spend(overhead + size);
    done += size;
  }
  return success;
}

Errc SoftwareAccess::write_read(const Heading& heading, std::uint64_t position, std::size_t size) {
  const std::size_t record_size = heading.size() + sizeof(Le32);
  if (!requests_.make_room(record_size, IfFull::refuse)) return Errc::would_block;
  transport::write(heading.write(requests_.claim(record_size), position, sizeof(Le32)),
                   Le32(static_cast<std::uint32_t>(size)));
  requests_.spend(record_size);
  return success;
}

SoftwareErrand& SoftwareAccess::begin_errand(const Operation& operation, const Shapes& shapes,
                                             Errand** followed) {
  SoftwareErrand& errand = pool_.errands.begin(*this, followed != nullptr);
  errand.was_refused = errand.is_expected = false;
  errand.awaited = errand.still_to_get = 0;
  errand.result = {static_cast<std::byte*>(operation.result), shapes.result.get()};
  if (shapes.result) errand.result_shape = shapes.result;
  errands_.push_back(errand);
  if (followed != nullptr) *followed = &errand;
  return errand;
}

}  // namespace oriel::rma
