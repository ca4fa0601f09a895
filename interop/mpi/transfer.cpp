#include "transfer.hpp"

#include <algorithm>

namespace oriel::mpi {
namespace {

/// The first bytes of a side. It has a shape of its own only if its type's will not do.
class Extract {
 public:
  Extract(const Side& side, Padding padding) : where_(side.where), count_(side.count) {
    if (count_ < 0) refuse(MPI_ERR_COUNT, "a count is negative");
    if (count_ == 0) return;
    const Datatype& type = datatype_of(side.type);
    form_ = &type.form(padding);
    element_ = type.element;
    if (count_ != 1) own_shape();
  }

  [[nodiscard]] Element element() const noexcept { return element_; }
  [[nodiscard]] const Shape& shape() const noexcept {
    return own_ || form_ == nullptr ? shape_ : form_->shape;
  }
  [[nodiscard]] Offset size() const noexcept { return shape().size(); }

  void truncate(Offset bytes) {
    if (bytes < size()) own_shape().truncate(bytes);
  }
  void move_to(Offset where) noexcept { where_ = where; }

  Span span() {
    if (size() == 0) return {};
    if (own_) layout_ = shape_.layout();
    const oriel_layout* layout = own_ ? layout_.get() : form_->layout.get();
    return {where_ + (own_ ? shape_.lowest() : form_->lowest),
            layout != nullptr ? oriel_layout_extent(layout) : static_cast<std::size_t>(size()),
            layout};
  }

  /// What is left of the block at hand. An empty side has no end.
  Span piece() {
    if (size() == 0) return {0, ~std::size_t{0}};
    const Shape::Block& block = own_shape().blocks()[block_];
    return {where_ + block.offset + taken_, static_cast<std::size_t>(block.length - taken_)};
  }
  /// Takes the start of that.
  Span take(std::size_t bytes) {
    const Span rest = piece();
    taken_ = bytes == rest.size ? 0 : taken_ + static_cast<Offset>(bytes);
    block_ += bytes == rest.size ? 1 : 0;
    return {rest.start, bytes};
  }

 private:
  Shape& own_shape() {
    if (!std::exchange(own_, true)) {
      shape_ = form_->shape;
      shape_.repeat(count_, form_->extent);
    }
    return shape_;
  }

  Offset where_;
  MPI_Count count_;
  const Form* form_ = nullptr;
  Element element_;
  bool own_ = false;
  Shape shape_;
  OwnedLayout layout_;
  std::size_t block_ = 0;
  Offset taken_ = 0;
};

int common_element(const Transfer& transfer, const Extract& target, const Extract& operands,
                   const Extract& result) {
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

// One access of Oriel's cannot leap from region to region, nor update elements that lie off a grid.
bool needs_pieces(const Window& window, const Transfer& transfer, const Extract& target) {
  return !target.shape().is_contiguous() &&
         (window.flavour == MPI_WIN_FLAVOR_DYNAMIC ||
          (transfer.is_atomic() && !target.shape().is_on_grid(target.element().size)));
}

void start_in_pieces(const Window& window, const Transfer& transfer, int element, Extract& target,
                     Extract& operands, Extract& result) {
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
[[gnu::noinline]] void start_in_general(const Window& window, const Transfer& transfer,
                                        oriel_request* request) {
  Extract target(transfer.target, transfer.padding());
  Extract operands(transfer.has_operands() ? transfer.operands : Side(), transfer.padding());
  Extract result(transfer.has_result() ? transfer.result : Side(), transfer.padding());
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
