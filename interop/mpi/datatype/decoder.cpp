#include "interop/mpi/datatype/decoder.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace oriel::mpi {
namespace {

/// The arguments of a datatype's constructor, to be taken in their order. A large-count constructor
/// has its counts and addresses in a list of their own.
class Arguments {
 public:
  explicit Arguments(MPI_Datatype type) {
    const auto [integers, addresses, counts, types] = envelope(type, combiner_);
    if (is_predefined()) return;
    std::vector<int> plain(integers);
    std::vector<MPI_Aint> wide(addresses);
    std::vector<MPI_Count> large(counts);
    types_.resize(types);
#if MPI_VERSION >= 4
    check_host(PMPI_Type_get_contents_c(type, integers, addresses, counts, types, plain.data(),
                                        wide.data(), large.data(), types_.data()));
#else
    check_host(PMPI_Type_get_contents(type, integers, addresses, types, plain.data(), wide.data(),
                                      types_.data()));
#endif
    is_large_ = counts != 0;
    integers_.assign(plain.rbegin(), plain.rend());
    is_large_ ? others_.assign(large.rbegin(), large.rend())
              : others_.assign(wide.rbegin(), wide.rend());
  }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    for (MPI_Datatype& type : types_) {
      int combiner = MPI_COMBINER_NAMED;
      envelope(type, combiner);
      if (!is_predefined(combiner)) PMPI_Type_free(&type);
    }
  }

  [[nodiscard]] int combiner() const noexcept { return combiner_; }
  [[nodiscard]] bool is_predefined() const noexcept { return is_predefined(combiner_); }
  [[nodiscard]] const std::vector<MPI_Datatype>& types() const noexcept { return types_; }

  std::vector<Offset> integers(Offset count) { return take(integers_, count); }
  std::vector<Offset> counts(Offset count) { return take(is_large_ ? others_ : integers_, count); }
  std::vector<Offset> addresses(Offset count) { return take(others_, count); }
  Offset integer() { return integers(1).front(); }
  Offset count() { return counts(1).front(); }
  Offset address() { return addresses(1).front(); }

 private:
#if MPI_VERSION >= 4
  static std::array<MPI_Count, 4> envelope(MPI_Datatype type, int& combiner) noexcept {
    std::array<MPI_Count, 4> sizes{};
    PMPI_Type_get_envelope_c(type, sizes.data(), &sizes[1], &sizes[2], &sizes[3], &combiner);
    return sizes;
  }
#else
  static std::array<int, 4> envelope(MPI_Datatype type, int& combiner) noexcept {
    std::array<int, 4> sizes{};
    PMPI_Type_get_envelope(type, sizes.data(), &sizes[1], &sizes[3], &combiner);
    return sizes;
  }
#endif
  static bool is_predefined(int combiner) noexcept {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
  }
  static std::vector<Offset> take(std::vector<Offset>& reversed, Offset count) {
    if (count > std::ssize(reversed))
      refuse(MPI_ERR_TYPE, "the host's account of the datatype is cut short");
    std::vector<Offset> taken(reversed.rbegin(), reversed.rbegin() + count);
    reversed.resize(reversed.size() - count);
    return taken;
  }

  int combiner_ = MPI_COMBINER_NAMED;
  bool is_large_ = false;
  std::vector<Offset> integers_;
  std::vector<Offset> others_;
  std::vector<MPI_Datatype> types_;
};

/// `count` copies of `typemap`, `stride` apart, from `start` on.
Typemap copies(Typemap typemap, Offset count, Offset stride, Offset start = 0) {
  typemap.repeat(count, stride);
  typemap.shift(start);
  return typemap;
}

Typemap strided(Arguments& arguments, const Decoded& old) {
  const Offset count = arguments.count();
  const Offset length = arguments.count();
  const Offset stride = arguments.combiner() == MPI_COMBINER_VECTOR ? arguments.count() * old.extent
                                                                    : arguments.address();
  return copies(copies(old.typemap, length, old.extent), count, stride);
}

/// Decodes the four indexed constructors, and a struct, which has an old type for each block. The
/// type of a struct's empty block is ignored in finding the common element type.
Typemap indexed(Arguments& arguments, std::vector<Decoded>& old_types) {
  const int combiner = arguments.combiner();
  const bool has_one_length =
      combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  const bool counts_extents =
      combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_INDEXED;
  const Offset count = arguments.count();
  const std::vector<Offset> lengths =
      has_one_length ? std::vector(count, arguments.count()) : arguments.counts(count);
  const std::vector<Offset> starts =
      counts_extents ? arguments.counts(count) : arguments.addresses(count);
  Typemap typemap;
  for (Offset block = 0; block < count; ++block) {
    if (lengths[block] == 0 && combiner == MPI_COMBINER_STRUCT) old_types[block].element = {};
    if (lengths[block] == 0) continue;
    const Decoded& old = old_types[combiner == MPI_COMBINER_STRUCT ? block : 0];
    typemap.append(copies(old.typemap, lengths[block], old.extent,
                          starts[block] * (counts_extents ? old.extent : 1)));
  }
  return typemap;
}

/// An array's dimensions, from the one whose elements lie closest together.
std::vector<Offset> fastest_first(Offset dimensions, Offset order) {
  std::vector<Offset> axes(dimensions);
  std::iota(axes.begin(), axes.end(), 0);
  if (order == MPI_ORDER_C) std::ranges::reverse(axes);
  return axes;
}

Typemap subarray(Arguments& arguments, const Decoded& old) {
  const Offset dimensions = arguments.integer();
  const std::vector<Offset> sizes = arguments.counts(dimensions);
  const std::vector<Offset> lengths = arguments.counts(dimensions);
  const std::vector<Offset> starts = arguments.counts(dimensions);
  Typemap typemap = old.typemap;
  for (Offset stride = old.extent;
       const Offset axis : fastest_first(dimensions, arguments.integer())) {
    typemap = copies(std::move(typemap), lengths[axis], stride, starts[axis] * stride);
    stride *= sizes[axis];
  }
  return typemap;
}

// Every distribution is a case of block-cyclic: on each axis a rank owns some whole blocks, and
// perhaps a short last one.
Typemap distributed(Arguments& arguments, const Decoded& old) {
  Offset ranks = arguments.integer();
  Offset rank = arguments.integer();
  const Offset dimensions = arguments.integer();
  const std::vector<Offset> sizes = arguments.counts(dimensions);
  const std::vector<Offset> distributions = arguments.integers(dimensions);
  const std::vector<Offset> lengths = arguments.integers(dimensions);
  const std::vector<Offset> grid = arguments.integers(dimensions);
  std::vector<Offset> place;
  for (const Offset across : grid) {
    ranks /= across;
    place.push_back(std::exchange(rank, rank % ranks) / ranks);
  }

  Typemap typemap = old.typemap;
  for (Offset stride = old.extent;
       const Offset axis : fastest_first(dimensions, arguments.integer())) {
    Offset length = lengths[axis];
    if (length == MPI_DISTRIBUTE_DFLT_DARG || distributions[axis] == MPI_DISTRIBUTE_NONE) {
      length = distributions[axis] == MPI_DISTRIBUTE_CYCLIC
                   ? 1
                   : (sizes[axis] + grid[axis] - 1) / grid[axis];
    }
    const Offset first = place[axis] * length;
    const Offset period = grid[axis] * length;
    const Offset whole = std::max<Offset>(sizes[axis] - first - length + period, 0) / period;
    const Offset rest = first + whole * period;
    Typemap owned = copies(copies(typemap, length, stride), whole, period * stride, first * stride);
    owned.append(copies(typemap, std::max<Offset>(sizes[axis] - rest, 0), stride, rest * stride));
    typemap = std::move(owned);
    stride *= sizes[axis];
  }
  return typemap;
}

Typemap construct(Arguments& arguments, std::vector<Decoded>& old_types) {
  switch (arguments.combiner()) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
      return old_types[0].typemap;
    case MPI_COMBINER_CONTIGUOUS:
      return copies(old_types[0].typemap, arguments.count(), old_types[0].extent);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
      return strided(arguments, old_types[0]);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
      return indexed(arguments, old_types);
    case MPI_COMBINER_SUBARRAY:
      return subarray(arguments, old_types[0]);
    case MPI_COMBINER_DARRAY:
      return distributed(arguments, old_types[0]);
    default:
      refuse(MPI_ERR_TYPE, "the datatype's constructor is not one of MPI 3.1's");
  }
}

}  // namespace

Decoded decode(MPI_Datatype type, Padding padding) {  // NOLINT(misc-no-recursion): as types nest
  MPI_Count start = 0;
  MPI_Count extent = 0;
  check_host(PMPI_Type_get_extent_x(type, &start, &extent));
  Arguments arguments(type);
  if (arguments.is_predefined()) {
    Element element = element_of_predefined(type);
    element.size = extent;
    return {typemap_of_predefined(type, padding), element, extent, true};
  }
  std::vector<Decoded> old_types;
  old_types.reserve(arguments.types().size());
  for (MPI_Datatype old : arguments.types()) old_types.push_back(decode(old, padding));
  Typemap typemap = construct(arguments, old_types);
  Element element;
  for (const Decoded& old : old_types) {
    if (old.element.type == Element::none) continue;
    const bool agrees = element.type == Element::none || element == old.element;
    element = agrees ? old.element : Element{Element::mixed};
  }
  return {std::move(typemap), element, extent};
}

}  // namespace oriel::mpi
