// Applies one epoch's atomics to a part on the hardware path, one after another.
#pragma once

#include <vector>

#include "rma/hardware/hardware_op.hpp"
#include "rma/hardware/remote_lock.hpp"

namespace oriel::rma {

/// The device's atomics, on 8 bytes, are not atomic against its writes or the target's CPU. So by
/// default each piece is read, combined here and written back, under the part's lock for atomics.
/// Under `word_atomics` an aligned element of 8 bytes takes the device's atomics instead; its type
/// and address decide that, so all who reach it decide alike.
class RemoteAtomics {
 public:
  using Queue = drivers::rdma::MemoryQueue;

  void open(RemoteAddress lock_words, Rank rank, bool by_word) noexcept {
    lock_words_ = lock_words;
    rank_ = rank;
    by_word_ = by_word;
    awaited_ = {};
  }

  /// Gives `success` once all of `op` is posted, or the target has refused it. After `would_block`
  /// the next call must be for the same one.
  Errc advance(HardwareOp& op, Queue& queue, Time now);
  /// Whether `op`, which has been located, leaves writes that a flush must wait for.
  [[nodiscard]] bool writes(const HardwareOp& op) const noexcept {
    return !takes_words(op) && op.reduction != Reduction::no_op;
  }
  /// Releases the lock, which is kept from one piece to the next, unless a piece is under way.
  void pause(Queue& queue) noexcept {
    if (stage_ == Stage::idle && lock_.is_held() && queue.has_room()) lock_.release(queue);
  }
  /// After a failure.
  void forget() noexcept {
    stage_ = Stage::idle;
    lock_.forget();
  }
  [[nodiscard]] bool is_idle() const noexcept {
    return awaited_.pending == 0 && lock_.is_idle() && !lock_.is_held();
  }
  [[nodiscard]] RemoteLock& lock() noexcept { return lock_; }

 private:
  enum class Stage : std::uint8_t { idle, locking, reading, writing, swapping };

  [[nodiscard]] bool takes_words(const HardwareOp& op) const noexcept;
  bool advance_words(HardwareOp& op, Queue& queue) noexcept;
  bool compare_swap_loop(HardwareOp& op, Queue& queue, RemoteAddress word) noexcept;
  Errc advance_piece(HardwareOp& op, Queue& queue, Time now);
  bool read_piece(const HardwareOp& op, Queue& queue) noexcept;
  bool combine_piece(HardwareOp& op) noexcept;

  RemoteAddress lock_words_;
  Rank rank_ = 0;
  bool by_word_ = false;
  Stage stage_ = Stage::idle;
  drivers::rdma::CompletionCounter awaited_;

  RemoteLock lock_;
  std::size_t spent_ = 0;         // of `max_bytes_per_hold`
  std::vector<std::byte> piece_;  // starts at the operation's `posted`
  std::uint64_t position_ = 0;    // how far it has been read, or written

  std::uint64_t expected_ = 0;
  std::uint64_t found_ = 0;
};

}  // namespace oriel::rma
