// Layouts, whose unit in C is always a byte.
#include <vector>

#include "api/c/boundary.hpp"

using namespace oriel::c;
using oriel::Layout;

int oriel_layout_strided(size_t count, size_t length, size_t stride, oriel_layout** layout) {
  return make_handle(
      layout, [&] { return new oriel_layout{Layout::strided<std::byte>(count, length, stride)}; });
}

int oriel_layout_indexed(const oriel_block* blocks, size_t count, oriel_layout** layout) {
  return make_handle(layout, [&] {
    std::vector<Layout::Block> copies;
    for (const oriel_block& block : array_of(blocks, count, "blocks")) {
      copies.push_back({block.offset, block.length});
    }
    return new oriel_layout{Layout::indexed<std::byte>(copies)};
  });
}

int oriel_layout_repeated(const oriel_layout* inner, size_t count, size_t stride,
                          oriel_layout** layout) {
  return make_handle(layout, [&] {
    return new oriel_layout{required(inner, "inner").layout.repeated<std::byte>(count, stride)};
  });
}

size_t oriel_layout_size(const oriel_layout* layout) {
  return layout != nullptr ? layout->layout.size() : 0;
}

size_t oriel_layout_extent(const oriel_layout* layout) {
  return layout != nullptr ? layout->layout.extent() : 0;
}

void oriel_layout_free(oriel_layout* layout) { delete layout; }
