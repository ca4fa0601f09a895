// Spreads heat through a square plate, and prints the temperatures along its middle row:
//
//   oriel run -n 4 -- halo_exchange 8 100
//
// Each rank keeps a strip of columns in a window, framed by a halo one cell wide. Before each step
// it puts its outer columns into its neighbours' halos. Any number of ranks gives the same output.

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <oriel/oriel.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "arguments.hpp"

namespace {

constexpr std::string_view usage =
    "usage: halo_exchange SIZE STEPS\n"
    "Heats a plate of SIZE by SIZE cells from its top and left edges for STEPS steps.\n"
    "SIZE is from the number of ranks to 10000, and STEPS from 0 to 1000000000.\n";

constexpr double hot = 100;

/// One rank's columns, stored row by row. Rows and columns count from 1, and the halo lies around.
struct Strip {
  Strip(std::size_t size, oriel::Rank rank, int ranks)
      : rows(size), offset(size * rank / ranks), columns(size * (rank + 1) / ranks - offset) {}

  [[nodiscard]] std::size_t pitch() const { return columns + 2; }
  [[nodiscard]] std::size_t cells() const { return (rows + 2) * pitch(); }
  [[nodiscard]] std::size_t at(std::size_t row, std::size_t column) const {
    return row * pitch() + column;
  }

  std::size_t rows;
  std::size_t offset;  ///< The plate's columns to the left of this strip.
  std::size_t columns;
  oriel::Layout one_column = oriel::Layout::strided<double>(rows, 1, pitch());
};

class Plate {
 public:
  Plate(oriel::Group& world, std::size_t size)
      : world_(world),
        mine_(size, world.rank(), world.size()),
        window_(oriel::Window<double>::allocate(world, mine_.cells())) {
    for (const oriel::Rank rank : {world.rank() - 1, world.rank() + 1}) {
      if (rank >= 0 && rank < world.size()) neighbours_.push_back(rank);
    }
    // Where the halo has no neighbour it is the plate's edge, and keeps its first temperature.
    std::ranges::fill(cells_.first(mine_.pitch()), hot);
    if (world.rank() != 0) return;
    for (std::size_t row = 1; row <= mine_.rows; ++row) cells_[mine_.at(row, 0)] = hot;
  }

  /// Waits for the neighbours alone. Each column travels as one put.
  void exchange_halos() {
    auto exposure = window_.post(neighbours_);  // they may write our halo
    auto access = window_.start(neighbours_);   // and we theirs
    for (const oriel::Rank rank : neighbours_) {
      const Strip theirs(mine_.rows, rank, world_.size());
      const bool is_left = rank < world_.rank();
      const std::size_t from = mine_.at(1, is_left ? 1 : mine_.columns);
      const std::size_t to = theirs.at(1, is_left ? theirs.columns + 1 : 0);
      access[rank].put_async({to, theirs.one_column}, {cells_.subspan(from), mine_.one_column});
    }
    access.complete();
    exposure.wait();
  }

  /// Each cell takes the mean of the four around it.
  void step() {
    old_.assign(cells_.begin(), cells_.end());
    const std::size_t pitch = mine_.pitch();
    for (std::size_t row = 1; row <= mine_.rows; ++row) {
      for (std::size_t i = mine_.at(row, 1); i <= mine_.at(row, mine_.columns); ++i) {
        cells_[i] = (old_[i - pitch] + old_[i + pitch] + old_[i - 1] + old_[i + 1]) / 4;
      }
    }
  }

  /// Collective. Each rank gives its own cells, and zeros for the rest.
  std::vector<double> whole_row(std::size_t row) {
    std::vector<double> whole(mine_.rows);
    std::ranges::copy(cells_.subspan(mine_.at(row, 1), mine_.columns), &whole[mine_.offset]);
    world_.allreduce(whole, oriel::Reduction::sum);
    return whole;
  }

 private:
  oriel::Group& world_;
  Strip mine_;
  oriel::Window<double> window_;
  std::span<double> cells_ = window_.local();
  std::vector<double> old_;
  std::vector<oriel::Rank> neighbours_;
};

}  // namespace

int main(int argc, char** argv) try {
  oriel::Node node;
  oriel::Group& world = node.world();

  const auto size = number_in(argc == 3 ? argv[1] : "", world.size(), 10'000);
  const auto steps = number_in(argc == 3 ? argv[2] : "", 0, 1'000'000'000);
  if (!size || !steps) {
    if (world.rank() == 0) std::cerr << usage;
    return EXIT_FAILURE;
  }

  Plate plate(world, *size);
  for (std::size_t step = 0; step < *steps; ++step) {
    plate.exchange_halos();
    plate.step();
  }
  for (const double temperature : plate.whole_row((*size + 1) / 2)) {
    if (world.rank() == 0) std::cout << temperature << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "halo_exchange: " << error.what() << '\n';
  return EXIT_FAILURE;
}
