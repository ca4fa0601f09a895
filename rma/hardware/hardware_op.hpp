// An operation on the hardware path that is queued, or whose completion somebody needs.
#pragma once

#include <optional>

#include "base/private_copy.hpp"
#include "drivers/rdma/memory_queue.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::rma {

/// Heap bytes that keep a small allocation from one use to the next.
class Scratch {
 public:
  /// Null if there is no memory.
  std::byte* take(std::size_t size) noexcept {
    if (size > size_) {
      bytes_ = base::private_copy({}, std::max(size, least));
      size_ = bytes_ ? std::max(size, least) : 0;
    }
    return bytes_.get();
  }
  void trim() noexcept {
    if (size_ > eager_limit) *this = {};
  }

 private:
  static constexpr std::size_t least = 64;

  base::HeapBytes bytes_;
  std::size_t size_ = 0;
};

/// What is set anew for each operation. The device sees only contiguous local buffers: one with a
/// typemap is packed into a copy.
struct HardwareOpState {
  enum class Step : std::uint8_t { put, get, accumulate, compare_swap, flush, unlock };

  /// Calls `post(remote, position, size)` for each contiguous block of the target from `position`
  /// to `end`. That returns how many bytes it has posted, and `position` advances by as many.
  /// Returns whether it reached `end`.
  template <class Post>
  bool post_blocks(std::uint64_t& position, std::uint64_t end, Post post) const {
    while (position != end) {
      datatype::Row row =
          target_typemap ? datatype::Typemap::Cursor(*target_typemap, position).next(end - position)
                         : datatype::Row{position, end - position};
      for (std::size_t taken = row.size; row.count != 0 && taken == row.size; --row.count) {
        taken = post(remote + row.offset, position, row.size);
        if (taken == 0) return false;
        position += taken;
        row.offset += row.stride;
      }
    }
    return true;
  }

  /// The bytes of the part that it spans, from `offset` on.
  [[nodiscard]] std::uint64_t extent() const noexcept {
    return target_typemap ? target_typemap->extent() : size;
  }

  Step step = Step::flush;
  Element element{};
  Reduction reduction{};
  std::uint64_t number = 0;  ///< Its place in the order in which the program issued them.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::shared_ptr<const datatype::Typemap> target_typemap{};

  const std::byte* operands = nullptr;
  std::byte* result = nullptr;  ///< Null if nobody wants it.
  std::byte* scattered_result = nullptr;
  std::shared_ptr<const datatype::Typemap> result_typemap{};
  bool borrows_operands = false;
  bool borrows = false;    ///< Whether it uses any of the caller's buffers.
  std::size_t copied = 0;  ///< Its share of the epoch's `copied_`.
  pools::Pin pin{};        ///< Of a large put's or get's local side, if that could be pinned.
  bool has_tried_to_pin = false;

  pools::RemoteAddress remote{};
  bool is_located = false;
  bool is_skipped = false;                 ///< No region holds it.
  std::optional<std::uint64_t> reading{};  ///< The ticket of the log read that it waits for.
  std::uint64_t posted = 0;
  drivers::rdma::CompletionCounter completions{};
};

struct HardwareOp : PendingOp, HardwareOpState {
  Scratch operand_copy;
  Scratch result_copy;
};

}  // namespace oriel::rma
