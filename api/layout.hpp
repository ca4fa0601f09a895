// What a `Layout` points to.
#pragma once

#include <memory>
#include <oriel/layout.hpp>

#include "pools/shape.hpp"

namespace oriel::detail {

struct LayoutState {
  pools::Shape shape;

  static const pools::Shape& shape_of(const Layout& layout) noexcept {
    return layout.state_->shape;
  }
  /// Keeps the shape for an operation that outlasts its call.
  static std::shared_ptr<const pools::Shape> share(const Layout& layout) noexcept {
    return {layout.state_, &layout.state_->shape};
  }
};

}  // namespace oriel::detail
