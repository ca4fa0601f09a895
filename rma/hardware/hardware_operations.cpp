// How a hardware access takes an operation, and gives back its buffers early.
#include "rma/hardware/hardware_epoch.hpp"

namespace oriel::rma {
namespace {

/// What a transfer counts for, beside its bytes, among those that wait.
constexpr std::size_t cost_of_a_transfer = 16;

HardwareOp::Step step_for(const Operation& operation) noexcept {
  using Step = HardwareOp::Step;
  constexpr std::array steps{Step::put, Step::get, Step::accumulate, Step::accumulate,
                             Step::compare_swap};
  return steps[static_cast<std::size_t>(operation.kind)];
}

}  // namespace

bool HardwareEpoch::start_plain(const Operation& operation, std::uint64_t offset) noexcept {
  drivers::rdma::MemoryQueue& queue = link_->memory;
  if (operation.kind > Operation::Kind::get || !granted_ || error_ != success || part_.regions ||
      barring_writes_ != 0 || !queue.has_room()) {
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

Errc HardwareEpoch::start_sound(const Operation& operation, std::uint64_t offset,
                                const Typemaps& typemaps, PendingOp** followed) {
  const bool is_small = operation.bytes <= eager_limit;
  if (is_small && !typemaps.target && !typemaps.operand && !typemaps.result &&
      (followed == nullptr || operation.result == nullptr) && start_plain(operation, offset)) {
    return success;
  }
  if (transfers_ >= most_queued ||
      copied_ >= (granted_ || !is_small ? most_copied : config_.credit)) {
    return Errc::would_block;
  }

  HardwareOp& transfer = pool_.transfers.begin(*this, false);
  static_cast<HardwareOpState&>(transfer) = {.step = step_for(operation),
                                             .element = operation.element,
                                             .reduction = operation.reduction,
                                             .number = ++transfers_begun_,
                                             .offset = offset,
                                             .size = operation.bytes,
                                             .target_typemap = typemaps.target};
  if (!prepare(transfer, operation, typemaps)) {
    pool_.transfers.end(transfer);
    return Errc::out_of_memory;
  }
  transfer.is_held = transfer.borrows && followed != nullptr;
  if (transfer.is_held) *followed = &transfer;
  unflushed_ = true;
  ++transfers_;
  borrowers_ += transfer.borrows ? 1 : 0;
  copied_ += transfer.copied;
  if (!transfer.borrows) bar_passing(transfer);
  waiting_.push_back(transfer);
  advance();
  return success;
}

// Small operands are copied, so that a plain call need not wait.
bool HardwareEpoch::prepare(HardwareOp& transfer, const Operation& operation,
                            const Typemaps& typemaps) noexcept {
  transfer.copied = cost_of_a_transfer;
  transfer.operands = static_cast<const std::byte*>(operation.operand);
  if (transfer.step == Step::get || operation.reduction == Reduction::no_op) {
    transfer.operands = nullptr;
  } else if (typemaps.operand || operation.bytes <= eager_limit) {
    const std::size_t size = operation.bytes * (transfer.step == Step::compare_swap ? 2 : 1);
    std::byte* copy = transfer.operand_copy.take(size);
    if (copy == nullptr) return false;
    ConstCursor{transfer.operands, typemaps.operand.get()}.read({copy, size});
    transfer.operands = copy;
    transfer.copied += size;
  } else {
    transfer.borrows_operands = true;
  }

  transfer.result = static_cast<std::byte*>(operation.result);
  transfer.borrows = transfer.borrows_operands || transfer.result != nullptr;
  if (!typemaps.result) return true;
  transfer.result_typemap = typemaps.result;
  transfer.shaped_result = std::exchange(transfer.result, transfer.result_copy.take(transfer.size));
  transfer.copied += transfer.size;
  return transfer.result != nullptr;
}

void HardwareEpoch::push(Step step) {
  HardwareOp& transfer = pool_.transfers.begin(*this, false);
  static_cast<HardwareOpState&>(transfer) = {.step = step, .number = ++transfers_begun_};
  ++transfers_;
  waiting_.push_back(transfer);
  advance();
}

void HardwareEpoch::return_buffers() noexcept {
  dropped_reads_ |= reads_.pending != 0;
  link_->memory.recall(reads_);
  for (Transfers* transfers : {&posted_, &waiting_}) {
    for (PendingOp& errand : *transfers) {
      auto& transfer = static_cast<HardwareOp&>(errand);
      const bool drops = transfer.result != nullptr;
      dropped_reads_ |= drops;
      give_back(transfer);
      pool_.transfers.complete(transfer, drops ? failure() : error_);
    }
  }
}

void HardwareEpoch::give_back(PendingOp& errand) noexcept {
  auto& transfer = static_cast<HardwareOp&>(errand);
  if (!std::exchange(transfer.borrows, false)) return;
  --borrowers_;
  const bool is_queued_to_repeat = link_->memory.recall(transfer.receipt);
  transfer.pin.reset();
  transfer.result = transfer.shaped_result = nullptr;
  if (transfer.operands != nullptr && transfer.posted != transfer.size) bar_passing(transfer);
  if (!std::exchange(transfer.borrows_operands, false)) return;
  // In a dynamic window it may yet have to start again.
  const bool needs_operands =
      error_ == success && (transfer.posted != transfer.size || part_.regions);
  if (needs_operands || is_queued_to_repeat) go_on_from_copy(transfer, is_queued_to_repeat);
}

// If there is no memory for that, the link fails.
void HardwareEpoch::go_on_from_copy(HardwareOp& transfer, bool is_queued_to_repeat) noexcept {
  std::byte* copy = transfer.operand_copy.take(transfer.size);
  if (copy == nullptr) return link_->fail(Errc::out_of_memory);
  copy_bytes(copy, {transfer.operands, transfer.size});
  const std::byte* original = std::exchange(transfer.operands, copy);
  if (!is_queued_to_repeat) return;
  transfer.pin =
      pool_.device->cache().lease({copy, transfer.size}, pools::RegistrationCache::Use::read);
  if (!transfer.pin) return link_->fail(Errc::cannot_pin);
  link_->memory.move_source(transfer.receipt, original, copy, *transfer.pin);
}

}  // namespace oriel::rma
