// How an operation names memory: at its target, and in the caller. Nothing here blocks or fails:
// the call that takes these checks them.
#pragma once

#include <concepts>
#include <cstddef>
#include <oriel/detail/window_calls.hpp>
#include <oriel/layout.hpp>
#include <oriel/types.hpp>
#include <span>
#include <utility>

namespace oriel {

/// A place in a target's part: an index, or `{index, layout}` for a layout that starts there. It
/// points to the layout, so it is only for passing to a call.
class At {
 public:
  constexpr At(std::size_t index) noexcept : index_(index) {}
  At(std::size_t index, const Layout& layout) noexcept : index_(index), layout_(&layout) {}

 private:
  template <class T>
  friend class Target;

  std::size_t index_;
  const Layout* layout_ = nullptr;
};

/// The caller's elements: a span or a named array or vector, or `{those, layout}` for the ones that
/// a layout picks. It points to both, so it is only for passing to a call.
template <class T>
class Elements {
 public:
  constexpr Elements() noexcept = default;
  template <Memory Range>
  requires std::convertible_to<Range, std::span<T>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the concept excludes this class
  constexpr Elements(Range&& range) noexcept : all_(std::forward<Range>(range)) {}
  constexpr Elements(T* first, std::size_t count) noexcept : all_(first, count) {}
  template <Memory Range>
  requires std::convertible_to<Range, std::span<T>> Elements(Range&& all, const Layout& layout)
  noexcept : all_(std::forward<Range>(all)), layout_(&layout) {}

 private:
  template <class>
  friend class Target;

  [[nodiscard]] std::size_t bytes() const {
    return layout_ == nullptr ? all_.size_bytes() : detail::covered(*layout_, all_.size_bytes());
  }

  std::span<T> all_;
  const Layout* layout_ = nullptr;
};

}  // namespace oriel
