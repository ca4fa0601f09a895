// How a hardware epoch takes an operation, and returns its buffers early.
#include "rma/hardware/hardware_epoch.hpp"

namespace oriel::rma {
namespace {

/// What a queued operation counts for against the credit, beside its bytes.
constexpr std::size_t op_overhead = 16;

HardwareOp::Step step_for(const Operation& operation) noexcept {
  using Step = HardwareOp::Step;
  constexpr std::array steps{Step::put, Step::get, Step::accumulate, Step::accumulate,
                             Step::compare_swap};
  return steps[static_cast<std::size_t>(operation.kind)];
}

}  // namespace

bool HardwareEpoch::start_eager(const Operation& operation, std::uint64_t offset) noexcept {
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (operation.kind > Operation::Kind::get || !granted_ || error_ != success || part_.regions ||
      blocking_writes_ != 0 || !queue.has_room()) {
    return false;
  }
  unflushed_ = true;
  if (operation.kind == Operation::Kind::get) {
    queue.read(part_.memory + offset, operation.result, operation.bytes, reads_);
    stay_busy();
  } else {
    queue.write(part_.memory + offset,
                {static_cast<const std::byte*>(operation.operand), operation.bytes}, writes_);
    has_written_ = true;
  }
  if (config_.coalescing_size == 0) queue.post();
  return true;
}

Errc HardwareEpoch::start_checked(const Operation& operation, std::uint64_t offset,
                                  const Typemaps& typemaps, PendingOp** request) {
  const bool is_small = operation.bytes <= eager_limit;
  if (is_small && !typemaps.target && !typemaps.operand && !typemaps.result &&
      (request == nullptr || operation.result == nullptr) && start_eager(operation, offset)) {
    return success;
  }
  if (op_count_ >= max_queued_ops ||
      copied_ >= (granted_ || !is_small ? max_copied_bytes : config_.credit)) {
    return Errc::would_block;
  }

  HardwareOp& op = pool_->ops.begin(*this, false);
  static_cast<HardwareOpState&>(op) = {.step = step_for(operation),
                                       .element = operation.element,
                                       .reduction = operation.reduction,
                                       .number = ++ops_begun_,
                                       .offset = offset,
                                       .size = operation.bytes,
                                       .target_typemap = typemaps.target};
  if (!prepare(op, operation, typemaps)) {
    pool_->ops.end(op);
    return Errc::out_of_memory;
  }
  op.is_held = op.borrows && request != nullptr;
  if (op.is_held) *request = &op;
  unflushed_ = true;
  ++op_count_;
  borrowers_ += op.borrows ? 1 : 0;
  copied_ += op.copied;
  if (!op.borrows) block_eager(op);
  waiting_.push_back(op);
  advance();
  return success;
}

// Small operands are copied, so that a plain call need not wait.
bool HardwareEpoch::prepare(HardwareOp& op, const Operation& operation,
                            const Typemaps& typemaps) noexcept {
  op.copied = op_overhead;
  op.operands = static_cast<const std::byte*>(operation.operand);
  if (op.step == Step::get || operation.reduction == Reduction::no_op) {
    op.operands = nullptr;
  } else if (typemaps.operand || operation.bytes <= eager_limit) {
    const std::size_t size = operation.bytes * (op.step == Step::compare_swap ? 2 : 1);
    std::byte* copy = op.operand_copy.take(size);
    if (copy == nullptr) return false;
    ConstCursor{op.operands, typemaps.operand.get()}.read({copy, size});
    op.operands = copy;
    op.copied += size;
  } else {
    op.borrows_operands = true;
  }

  op.result = static_cast<std::byte*>(operation.result);
  op.borrows = op.borrows_operands || op.result != nullptr;
  if (!typemaps.result) return true;
  op.result_typemap = typemaps.result;
  op.scattered_result = std::exchange(op.result, op.result_copy.take(op.size));
  op.copied += op.size;
  return op.result != nullptr;
}

void HardwareEpoch::push(Step step) {
  HardwareOp& op = pool_->ops.begin(*this, false);
  static_cast<HardwareOpState&>(op) = {.step = step, .number = ++ops_begun_};
  ++op_count_;
  waiting_.push_back(op);
  advance();
}

void HardwareEpoch::return_buffers() noexcept {
  dropped_reads_ |= reads_.pending != 0;
  link_->memory.recall(reads_);
  for (OpList* ops : {&posted_, &waiting_}) {
    for (PendingOp& pending : *ops) {
      auto& op = static_cast<HardwareOp&>(pending);
      const bool drops = op.result != nullptr;
      dropped_reads_ |= drops;
      return_buffers_of(op);
      pool_->ops.complete(op, drops ? failure() : error_);
    }
  }
}

void HardwareEpoch::return_buffers_of(PendingOp& pending) noexcept {
  auto& op = static_cast<HardwareOp&>(pending);
  if (!std::exchange(op.borrows, false)) return;
  --borrowers_;
  const bool is_queued_to_repeat = link_->memory.recall(op.completions);
  op.pin.reset();
  op.result = op.scattered_result = nullptr;
  if (op.operands != nullptr && op.posted != op.size) block_eager(op);
  if (!std::exchange(op.borrows_operands, false)) return;
  // In a dynamic window it may yet be refused, and restart.
  const bool needs_operands = error_ == success && (op.posted != op.size || part_.regions);
  if (needs_operands || is_queued_to_repeat) continue_from_copy(op, is_queued_to_repeat);
}

// If there is no memory for that, the link fails.
void HardwareEpoch::continue_from_copy(HardwareOp& op, bool is_queued_to_repeat) noexcept {
  std::byte* copy = op.operand_copy.take(op.size);
  if (copy == nullptr) return link_->fail(Errc::out_of_memory);
  copy_bytes(copy, {op.operands, op.size});
  const std::byte* original = std::exchange(op.operands, copy);
  if (!is_queued_to_repeat) return;
  op.pin = pool_->device->cache().lease({copy, op.size}, pools::RegistrationCache::Use::read);
  if (!op.pin) return link_->fail(Errc::cannot_pin);
  link_->memory.move_source(op.completions, original, copy, *op.pin);
}

}  // namespace oriel::rma
