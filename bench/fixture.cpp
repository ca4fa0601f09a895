#include "bench/fixture.hpp"

#include <algorithm>
#include <span>

namespace oriel::bench {
namespace {

template <class T>
Window<T> make_window(Group& world, Flavour flavour, std::span<T> memory) {
  auto window = flavour == Flavour::created ? Window<T>::create(world, memory)
                                            : Window<T>::allocate(world, memory.size());
  std::ranges::fill(window.local(), T{});  // takes the page faults before the clock runs
  world.barrier();
  return window;
}

}  // namespace

Fixture::Fixture(Group& group, Flavour window_flavour, std::size_t word_bytes)
    : world(group),
      flavour(window_flavour),
      words(
          make_window(world, flavour, std::span(exposed->words).first(word_bytes / sizeof(Word)))),
      doubles(make_window<double>(world, flavour, exposed->doubles)) {}

}  // namespace oriel::bench
