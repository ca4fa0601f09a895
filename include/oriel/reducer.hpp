// How a collective combines elements: by a built-in reduction, or by the program's own function.
#pragma once

#include <cstddef>
#include <new>
#include <oriel/detail/collective.hpp>
#include <oriel/detail/padding.hpp>
#include <oriel/types.hpp>
#include <ranges>
#include <type_traits>

namespace oriel {

/// Converts from a `Reduction`, or from a function `T(const T& left, const T& right)`. It is only
/// for passing to a call, and nothing here blocks or fails.
///
/// The function must be associative, and give the same result on every rank. It need not be
/// commutative: `left` always comes from lower ranks than `right`. It may run on any of the node's
/// threads, and must neither call Oriel nor throw. The call copies it, so what it refers to must
/// last until the collective is complete.
template <class T>
class Reducer {
 public:
  Reducer(Reduction reduction) noexcept requires Number<T>
      : combiner_{detail::element_of<T>(), reduction, sizeof(T)} {}

  template <class Function>
  requires std::is_invocable_r_v<T, const Function&, const T&, const T&> Reducer(Function function)
  noexcept : combiner_{.element_size = sizeof(T), .function = combine<Function>} {
    static_assert(std::is_trivially_copyable_v<Function> && alignof(Function) <= alignof(void*) &&
                      sizeof(Function) <= sizeof combiner_.state,
                  "capture no more than four references, or pass std::cref(function)");
    static_assert(alignof(T) <= 64, "elements are aligned to at most 64 bytes");
    new (combiner_.state.data()) Function(function);
  }

 private:
  friend class Group;

  template <class Function>
  static void combine(const void* state, void* left, const void* right,
                      std::size_t bytes) noexcept {
    const Function& function = *std::launder(static_cast<const Function*>(state));
    T* lefts = static_cast<T*>(left);
    const T* rights = static_cast<const T*>(right);
    for (std::size_t i = 0; i < bytes / sizeof(T); ++i) {
      lefts[i] = function(lefts[i], rights[i]);
      // Padding comes from the stack, and would differ between ranks and in a replay.
      detail::clear_padding(lefts[i]);
    }
  }

  detail::Combiner combiner_;
};

/// The reducer for a range's elements.
template <class R>
using ReducerFor = Reducer<std::ranges::range_value_t<R>>;

}  // namespace oriel
