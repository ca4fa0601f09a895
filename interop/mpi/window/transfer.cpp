#include "interop/mpi/window/transfer.hpp"

#include <algorithm>

namespace oriel::mpi {
namespace {

/// Walks the bytes of one side of a transfer. It copies the datatype's cached typemap only to
/// truncate or unroll it, or to repeat one that has gaps.
class SideCursor {
 public:
  SideCursor(const TypedBuffer& side, Padding padding) : where_(side.where), count_(side.count) {
    if (count_ < 0) refuse(MPI_ERR_COUNT, "a count is negative");
    if (count_ == 0) return;
    const Datatype& type = datatype_of(side.type);
    type_layout_ = &type.type_layout(padding);
    element_ = type.element;
    if ((count_ != 1 && !type_layout_->is_dense) ||
        __builtin_mul_overflow(count_, type_layout_->typemap.size(), &size_)) {
      own_typemap();
    }
  }

  [[nodiscard]] Element element() const noexcept { return element_; }
  /// For a type with no gaps it may be that of one element.
  [[nodiscard]] const Typemap& typemap() const noexcept {
    return own_ || type_layout_ == nullptr ? typemap_ : type_layout_->typemap;
  }
  [[nodiscard]] Offset size() const noexcept { return own_ ? typemap_.size() : size_; }

  void truncate(Offset bytes) {
    if (bytes < size()) own_typemap().truncate(bytes);
  }
  void move_to(Offset where) noexcept { where_ = where; }

  Span span() {
    if (size() == 0) return {};
    if (own_) layout_ = typemap_.layout();
    const oriel_layout* layout = own_ ? layout_.get() : type_layout_->layout.get();
    return {where_ + (own_ ? typemap_.lowest() : type_layout_->lowest),
            layout != nullptr ? oriel_layout_extent(layout) : static_cast<std::size_t>(size()),
            layout};
  }

  /// The rest of the current block. An empty side gives an unlimited span.
  Span piece() {
    if (size() == 0) return {0, ~std::size_t{0}};
    const Typemap::Block& block = own_typemap().blocks()[block_];
    return {where_ + block.offset + taken_, static_cast<std::size_t>(block.length - taken_)};
  }
  /// Consumes the first `bytes` of `piece()`.
  Span take(std::size_t bytes) {
    const Span rest = piece();
    taken_ = bytes == rest.size ? 0 : taken_ + static_cast<Offset>(bytes);
    block_ += bytes == rest.size ? 1 : 0;
    return {rest.start, bytes};
  }

 private:
  Typemap& own_typemap() {
    if (!std::exchange(own_, true)) {
      typemap_ = type_layout_->typemap;
      typemap_.repeat(count_, type_layout_->extent);
    }
    return typemap_;
  }

  Offset where_;
  MPI_Count count_;
  const TypeLayout* type_layout_ = nullptr;
  Element element_;
  Offset size_ = 0;  // until it has its own typemap
  bool own_ = false;
  Typemap typemap_;
  OwnedLayout layout_;
  std::size_t block_ = 0;
  Offset taken_ = 0;
};

int common_element(const Transfer& transfer, const SideCursor& target, const SideCursor& operands,
                   const SideCursor& result) {
  const Element element = target.element();
  if (element.type < 0 || (transfer.has_operands() && operands.element() != element) ||
      (transfer.has_result() && result.element() != element)) {
    refuse(MPI_ERR_TYPE, "every side of an accumulate must hold one and the same predefined type");
  }
  if (element.is_opaque && transfer.reduction != ORIEL_REPLACE &&
      transfer.reduction != ORIEL_NO_OP) {
    refuse(MPI_ERR_OP, "Oriel can only replace or fetch elements of that type");
  }
  return element.type;
}

// One Oriel operation cannot span several attached regions, nor update elements that are not a
// multiple of their size apart.
bool needs_pieces(const Window& window, const Transfer& transfer, const SideCursor& target) {
  return !target.typemap().is_contiguous() &&
         (window.flavour == MPI_WIN_FLAVOR_DYNAMIC ||
          (transfer.is_atomic() && !target.typemap().is_on_grid(target.element().size)));
}

void start_in_pieces(const Window& window, const Transfer& transfer, int element,
                     SideCursor& target, SideCursor& operands, SideCursor& result) {
  for (std::size_t left = target.size(); left > 0;) {
    const std::size_t size =
        std::min({target.piece().size, operands.piece().size, result.piece().size});
    issue(window, transfer, element, target.take(size), operands.take(size), result.take(size),
          nullptr);
    left -= size;
  }
}

}  // namespace

[[gnu::noinline]] Offset offset_past_padding(const Window& window, int rank, Offset start,
                                             std::size_t size) {
  const Offset room = window.parts[rank].size;
  if (start < 0 || start > room || size > static_cast<std::size_t>(room - start))
    refuse(MPI_ERR_RMA_RANGE, "the access is outside the target's part");
  return start + window.padding[rank];
}

// As in a message, the side that is written may be longer than the one that is read.
[[gnu::noinline]] void start_general(const Window& window, const Transfer& transfer,
                                     oriel_request* request) {
  SideCursor target(transfer.target, transfer.padding());
  SideCursor operands(transfer.has_operands() ? transfer.operands : TypedBuffer(),
                      transfer.padding());
  SideCursor result(transfer.has_result() ? transfer.result : TypedBuffer(), transfer.padding());
  target.move_to(offset_of(window, transfer.rank, transfer.target.where));
  if ((transfer.has_operands() && operands.size() > target.size()) ||
      (transfer.has_result() && target.size() > result.size())) {
    refuse(MPI_ERR_TRUNCATE, "the data is longer than the place for it");
  }
  const Offset bytes = transfer.has_operands() ? operands.size() : target.size();
  if (transfer.has_result() && bytes < target.size()) {
    refuse(MPI_ERR_COUNT, "the target has more elements than there are operands");
  }
  if (bytes == 0)
    return check(
        oriel_put_async(window.oriel, oriel_at(transfer.rank, 0), {}, nullptr, ORIEL_FOREVER));
  const int element = transfer.is_atomic() ? common_element(transfer, target, operands, result) : 0;
  target.truncate(bytes);
  result.truncate(bytes);
  if (!needs_pieces(window, transfer, target)) {
    return issue(window, transfer, element, target.span(), operands.span(), result.span(), request);
  }
  start_in_pieces(window, transfer, element, target, operands, result);
  if (request != nullptr) check(oriel_flush_local(window.oriel, transfer.rank, ORIEL_FOREVER));
}

}  // namespace oriel::mpi
