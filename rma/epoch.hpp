// One epoch: its accesses, one for each target that it has touched.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rma/guest.hpp"

namespace oriel::rma {

/// What every rank knows of one rank's part of a window.
struct Part {
  std::uint64_t bytes = 0;
  std::uint64_t key = 0;
};

struct Layout {
  std::vector<Part> parts;
  std::size_t element_size = 1;
};

class Epoch {
 public:
  /// Epochs are pooled. `layout` must outlive this use.
  void begin(Guest& guest, const Layout& layout, Lock mode, bool may_overtake) {
    guest_ = &guest;
    layout_ = &layout;
    element_size_ = layout.element_size;
    mode_ = mode;
    may_overtake_ = may_overtake;
    if (by_rank_.size() < layout.parts.size()) by_rank_.resize(layout.parts.size());
  }

  [[nodiscard]] const Layout& layout() const noexcept { return *layout_; }
  [[nodiscard]] std::span<Access* const> touched() const noexcept { return touched_; }
  [[nodiscard]] bool contains(Rank rank) const noexcept {
    return static_cast<std::size_t>(rank) < layout_->parts.size();
  }

  /// The fastest case alone: a small put to the rank used last. False if anything is in the way.
  bool start_small_put(Rank rank, const Operation& operation) noexcept {
    std::uint64_t offset = 0;
    return rank == recent_rank_ && locate(operation, recent_bytes_, offset) &&
           recent_->start_small_put(operation, offset);
  }

  /// Checks an operation, asks for the target's lock if need be, and starts it.
  Errc start(Rank rank, const Operation& operation, const void* thread) {
    if (!contains(rank)) return Errc::invalid_rank;
    std::uint64_t offset = 0;
    if (!locate(operation, layout_->parts[rank].bytes, offset)) return Errc::out_of_range;
    if (!collective::supports(operation.element, operation.reduction)) {
      return Errc::unsupported_reduction;
    }
    const Errc outcome = touch(rank, thread);
    return outcome == success ? recent_->start(operation, offset) : outcome;
  }

  /// Asks for `rank`'s lock, unless this epoch has. Gives `would_block` while that must wait.
  Errc touch(Rank rank, const void* thread) {
    return rank == recent_rank_ ? success : turn_to(rank, thread);
  }
  /// Null for a rank that has not been touched.
  [[nodiscard]] Access* access_to(Rank rank) const noexcept { return by_rank_[rank]; }

  /// Once every access has been told to unlock: lets those that have not finished do so alone.
  void end() noexcept;

 private:
  bool locate(const Operation& operation, std::uint64_t bytes,
              std::uint64_t& offset) const noexcept {
    return !__builtin_mul_overflow(operation.index, element_size_, &offset) && offset <= bytes &&
           operation.bytes <= bytes - offset;
  }
  Errc turn_to(Rank rank, const void* thread);

  static constexpr std::int64_t no_rank = std::numeric_limits<std::int64_t>::min();

  std::int64_t recent_rank_ = no_rank;  // wider than `Rank`, so that no caller can name `no_rank`
  Access* recent_ = nullptr;
  std::uint64_t recent_bytes_ = 0;
  std::size_t element_size_ = 1;

  Guest* guest_ = nullptr;
  const Layout* layout_ = nullptr;
  Lock mode_ = Lock::shared;
  bool may_overtake_ = false;
  std::vector<Access*> by_rank_;
  std::vector<Access*> touched_;
};

}  // namespace oriel::rma
