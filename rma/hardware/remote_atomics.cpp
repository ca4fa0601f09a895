#include "rma/hardware/remote_atomics.hpp"

#include <algorithm>

namespace oriel::rma {
namespace {

constexpr std::size_t word_size = sizeof(std::uint64_t);
// Others get the lock after about 64 KiB, or 32 small operations.
constexpr std::size_t max_bytes_per_hold = std::size_t{64} << 10;
constexpr std::size_t piece_overhead = max_bytes_per_hold / 32;

std::uint64_t word_at(const std::byte* bytes) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, word_size);
  return word;
}

}  // namespace

// A typemap keeps elements whole, so its blocks are all aligned as its base is.
bool RemoteAtomics::takes_words(const HardwareOp& op) const noexcept {
  return by_word_ && datatype::size_of(op.element) == word_size &&
         op.remote.address % word_size == 0;
}

Errc RemoteAtomics::advance(HardwareOp& op, Queue& queue, Time now) {
  if (takes_words(op)) return advance_words(op, queue) ? success : Errc::would_block;
  while (op.posted != op.size) {
    if (const Errc outcome = advance_piece(op, queue, now); outcome != success) return outcome;
  }
  return success;
}

bool RemoteAtomics::advance_words(HardwareOp& op, Queue& queue) noexcept {
  const bool adds = op.reduction == Reduction::sum && datatype::is_integer(op.element);
  const auto post = [&](RemoteAddress word, std::uint64_t position, std::size_t) -> std::size_t {
    if (!queue.has_room()) return 0;
    std::byte* before = op.result != nullptr ? op.result + position : nullptr;
    if (op.step == HardwareOp::Step::compare_swap) {
      queue.compare_swap(word, word_at(op.operands), word_at(op.operands + word_size), before,
                         op.completions);
    } else if (adds || op.reduction == Reduction::no_op) {
      queue.fetch_add(word, adds ? word_at(op.operands + position) : 0, before, op.completions);
    } else if (!op.completions.was_refused && !compare_swap_loop(op, queue, word)) {
      return 0;
    }
    return word_size;
  };
  return op.post_blocks(op.posted, op.size, post);
}

// Returns whether the element at `posted` is done. A failed compare-and-swap fetches the value for
// the next attempt.
bool RemoteAtomics::compare_swap_loop(HardwareOp& op, Queue& queue, RemoteAddress word) noexcept {
  if (stage_ == Stage::swapping) {
    if (awaited_.pending != 0) return false;
    op.completions.was_refused = std::exchange(awaited_.was_refused, false);
    if (op.completions.was_refused || found_ == expected_) {
      if (!op.completions.was_refused && op.result != nullptr) {
        std::memcpy(op.result + op.posted, &found_, word_size);
      }
      op.completions.has_landed |= !op.completions.was_refused;
      stage_ = Stage::idle;
      return true;
    }
  }
  std::uint64_t desired = expected_ = found_;
  datatype::reduce(op.element, op.reduction, reinterpret_cast<std::byte*>(&desired),
                   {op.operands + op.posted, word_size});
  queue.compare_swap(word, expected_, desired, &found_, awaited_);
  stage_ = Stage::swapping;
  return false;
}

// Locks, reads, combines and writes back one piece. The read is posted right behind the first
// attempt at the lock, and is repeated if that attempt fails.
Errc RemoteAtomics::advance_piece(HardwareOp& op, Queue& queue, Time now) {
  if (stage_ == Stage::idle) {
    piece_.resize(std::min(op.size - op.posted, Queue::largest_staged));
    position_ = op.posted;
    stage_ = lock_.is_held() ? Stage::reading : Stage::locking;
    if (!lock_.is_held()) {
      lock_.request(lock_words_, LockKind::exclusive, rank_);
      spent_ = 0;
    }
  }
  if (stage_ == Stage::locking) {
    const Errc outcome = lock_.advance(queue, now);
    if (lock_.is_trying() && !op.target_typemap) read_piece(op, queue);
    if (outcome != success) return outcome;
    if (lock_.was_contended()) position_ = op.posted;
    stage_ = Stage::reading;
  }
  if (stage_ == Stage::reading) {
    if (!read_piece(op, queue) || awaited_.pending != 0) return Errc::would_block;
    op.completions.was_refused |= std::exchange(awaited_.was_refused, false);
    if (!op.completions.was_refused && combine_piece(op)) position_ = op.posted;
    stage_ = Stage::writing;
  }
  const std::uint64_t end = op.posted + piece_.size();
  const auto write = [&](RemoteAddress to, std::uint64_t position, std::size_t size) {
    return queue.write_some(to, {&piece_[position - op.posted], size}, nullptr, op.completions);
  };
  if (!op.post_blocks(position_, end, write) || !queue.has_room()) return Errc::would_block;
  stage_ = Stage::idle;
  spent_ += piece_overhead + piece_.size();
  if (spent_ >= max_bytes_per_hold) pause(queue);
  op.posted = op.completions.was_refused ? op.size : end;
  return success;
}

bool RemoteAtomics::read_piece(const HardwareOp& op, Queue& queue) noexcept {
  const auto read = [&](RemoteAddress from, std::uint64_t position, std::size_t size) {
    return queue.read_some(from, {&piece_[position - op.posted], size}, nullptr, awaited_);
  };
  return op.post_blocks(position_, op.posted + piece_.size(), read);
}

// Returns whether the piece has changed.
bool RemoteAtomics::combine_piece(HardwareOp& op) noexcept {
  const bool swaps = op.step == HardwareOp::Step::compare_swap;
  const bool changes = swaps ? std::memcmp(piece_.data(), op.operands, piece_.size()) == 0
                             : op.reduction != Reduction::no_op;
  // The result may be the very memory of the operands.
  std::array<std::byte, Queue::largest_staged> before;
  if (op.result != nullptr) copy_bytes(before.data(), piece_);
  if (changes) {
    const std::byte* operands = op.operands + (swaps ? piece_.size() : op.posted);
    datatype::reduce(op.element, swaps ? Reduction::replace : op.reduction, piece_.data(),
                     {operands, piece_.size()});
  }
  if (op.result != nullptr) {
    copy_bytes(op.result + op.posted, {before.data(), piece_.size()});
  }
  return changes;
}

}  // namespace oriel::rma
