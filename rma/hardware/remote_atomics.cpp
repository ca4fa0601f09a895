#include "rma/hardware/remote_atomics.hpp"

#include <algorithm>

namespace oriel::rma {
namespace {

constexpr std::size_t word_size = sizeof(std::uint64_t);
// Others get the lock after about 64 KiB, or 32 small operations.
constexpr std::size_t longest_turn = std::size_t{64} << 10;
constexpr std::size_t cost_of_a_piece = longest_turn / 32;

std::uint64_t word_at(const std::byte* bytes) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, word_size);
  return word;
}

}  // namespace

// A typemap keeps elements whole, so its stretches are all aligned as its base is.
bool RemoteAtomics::takes_words(const HardwareOp& transfer) const noexcept {
  return by_word_ && datatype::size_of(transfer.element) == word_size &&
         transfer.place.address % word_size == 0;
}

Errc RemoteAtomics::advance(HardwareOp& transfer, Queue& queue, Time now) {
  if (takes_words(transfer)) return advance_words(transfer, queue) ? success : Errc::would_block;
  while (transfer.posted != transfer.size) {
    if (const Errc outcome = advance_piece(transfer, queue, now); outcome != success)
      return outcome;
  }
  return success;
}

bool RemoteAtomics::advance_words(HardwareOp& transfer, Queue& queue) noexcept {
  const bool adds = transfer.reduction == Reduction::sum && datatype::is_integer(transfer.element);
  const auto post = [&](RemoteAddress word, std::uint64_t position, std::size_t) -> std::size_t {
    if (!queue.has_room()) return 0;
    std::byte* before = transfer.result != nullptr ? transfer.result + position : nullptr;
    if (transfer.step == HardwareOp::Step::compare_swap) {
      queue.compare_swap(word, word_at(transfer.operands), word_at(transfer.operands + word_size),
                         before, transfer.receipt);
    } else if (adds || transfer.reduction == Reduction::no_op) {
      queue.fetch_add(word, adds ? word_at(transfer.operands + position) : 0, before,
                      transfer.receipt);
    } else if (!transfer.receipt.was_refused && !swap_in_turn(transfer, queue, word)) {
      return 0;
    }
    return word_size;
  };
  return transfer.post_stretches(transfer.posted, transfer.size, post);
}

// Returns whether the element at `posted` is done. A wrong guess fetches the right one.
bool RemoteAtomics::swap_in_turn(HardwareOp& transfer, Queue& queue, RemoteAddress word) noexcept {
  if (stage_ == Stage::swapping) {
    if (answer_.pending != 0) return false;
    transfer.receipt.was_refused = std::exchange(answer_.was_refused, false);
    if (transfer.receipt.was_refused || found_ == expected_) {
      if (!transfer.receipt.was_refused && transfer.result != nullptr) {
        std::memcpy(transfer.result + transfer.posted, &found_, word_size);
      }
      transfer.receipt.has_landed |= !transfer.receipt.was_refused;
      stage_ = Stage::idle;
      return true;
    }
  }
  std::uint64_t desired = expected_ = found_;
  datatype::reduce(transfer.element, transfer.reduction, reinterpret_cast<std::byte*>(&desired),
                   {transfer.operands + transfer.posted, word_size});
  queue.compare_swap(word, expected_, desired, &found_, answer_);
  stage_ = Stage::swapping;
  return false;
}

// The read follows the first attempt at the lock without waiting, and is repeated if that fails.
Errc RemoteAtomics::advance_piece(HardwareOp& transfer, Queue& queue, Time now) {
  if (stage_ == Stage::idle) {
    piece_.resize(std::min(transfer.size - transfer.posted, Queue::largest_staged));
    position_ = transfer.posted;
    stage_ = lock_.is_held() ? Stage::reading : Stage::locking;
    if (!lock_.is_held()) {
      lock_.ask(lock_words_, LockKind::exclusive, rank_);
      spent_ = 0;
    }
  }
  if (stage_ == Stage::locking) {
    const Errc outcome = lock_.advance(queue, now);
    if (lock_.is_trying() && !transfer.target_typemap) read_piece(transfer, queue);
    if (outcome != success) return outcome;
    if (lock_.was_contended()) position_ = transfer.posted;
    stage_ = Stage::reading;
  }
  if (stage_ == Stage::reading) {
    if (!read_piece(transfer, queue) || answer_.pending != 0) return Errc::would_block;
    transfer.receipt.was_refused |= std::exchange(answer_.was_refused, false);
    if (!transfer.receipt.was_refused && combine_piece(transfer)) position_ = transfer.posted;
    stage_ = Stage::writing;
  }
  const std::uint64_t end = transfer.posted + piece_.size();
  const auto write = [&](RemoteAddress to, std::uint64_t position, std::size_t size) {
    return queue.write_some(to, {&piece_[position - transfer.posted], size}, nullptr,
                            transfer.receipt);
  };
  if (!transfer.post_stretches(position_, end, write) || !queue.has_room())
    return Errc::would_block;
  stage_ = Stage::idle;
  spent_ += cost_of_a_piece + piece_.size();
  if (spent_ >= longest_turn) pause(queue);
  transfer.posted = transfer.receipt.was_refused ? transfer.size : end;
  return success;
}

bool RemoteAtomics::read_piece(const HardwareOp& transfer, Queue& queue) noexcept {
  const auto read = [&](RemoteAddress from, std::uint64_t position, std::size_t size) {
    return queue.read_some(from, {&piece_[position - transfer.posted], size}, nullptr, answer_);
  };
  return transfer.post_stretches(position_, transfer.posted + piece_.size(), read);
}

// Returns whether the piece has changed.
bool RemoteAtomics::combine_piece(HardwareOp& transfer) noexcept {
  const bool swaps = transfer.step == HardwareOp::Step::compare_swap;
  const bool changes = swaps ? std::memcmp(piece_.data(), transfer.operands, piece_.size()) == 0
                             : transfer.reduction != Reduction::no_op;
  // The result may be the very memory of the operands.
  std::array<std::byte, Queue::largest_staged> before;
  if (transfer.result != nullptr) copy_bytes(before.data(), piece_);
  if (changes) {
    const std::byte* operands = transfer.operands + (swaps ? piece_.size() : transfer.posted);
    datatype::reduce(transfer.element, swaps ? Reduction::replace : transfer.reduction,
                     piece_.data(), {operands, piece_.size()});
  }
  if (transfer.result != nullptr) {
    copy_bytes(transfer.result + transfer.posted, {before.data(), piece_.size()});
  }
  return changes;
}

}  // namespace oriel::rma
