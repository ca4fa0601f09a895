// What a `Layout` points to.
#pragma once

#include <memory>
#include <oriel/layout.hpp>

#include "datatype/typemap.hpp"

namespace oriel::detail {

struct LayoutState {
  datatype::Typemap typemap;

  static const datatype::Typemap& typemap_of(const Layout& layout) noexcept {
    return layout.state_->typemap;
  }
  /// Keeps the typemap for an operation that outlasts its call.
  static std::shared_ptr<const datatype::Typemap> share(const Layout& layout) noexcept {
    return {layout.state_, &layout.state_->typemap};
  }
};

}  // namespace oriel::detail
