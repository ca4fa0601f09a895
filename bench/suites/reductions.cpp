// The speed of reductions, and of copies through layouts. Rates count the operands' bytes once.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "datatype/reduction.hpp"
#include "datatype/typemap.hpp"

namespace oriel::datatype {
namespace {

/// Zeros, which no reduction turns into slow subnormal numbers.
struct Arrays {
  alignas(64) std::array<std::byte, 65 << 10> target{};
  alignas(64) std::array<std::byte, 65 << 10> operands{};
};

template <class T, Reduction reduction>
void reduce_array(benchmark::State& state) {
  const auto arrays = std::make_unique<Arrays>();
  const Bytes operands = Bytes(arrays->operands).subspan(state.range(1), state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    reduce(detail::element_of<T>(), reduction, arrays->target.data(), operands);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

/// Runs each instruction set up to the CPU's widest.
void sum_by_instruction_set(benchmark::State& state) {
  const auto arrays = std::make_unique<Arrays>();
  const Bytes operands = Bytes(arrays->operands).first(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    reduce_with(InstructionSet(state.range(1)), Element::f64, Reduction::sum, arrays->target.data(),
                operands);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

template <class T>
void fetch_add(benchmark::State& state) {
  const auto arrays = std::make_unique<Arrays>();
  std::array<std::byte, sizeof(T)> before;
  for ([[maybe_unused]] auto iteration : state) {
    reduce_atomically(detail::element_of<T>(), Reduction::sum, arrays->target.data(),
                      arrays->operands.data(), sizeof(T), before.data());
    benchmark::DoNotOptimize(before);
  }
}

constexpr std::uint64_t covered = 16 << 10;

/// Every other block.
Typemap strided(std::uint64_t block) {
  return Typemap::make({{0, block}}, {{covered / block, 2 * block}}).value();
}

Typemap indexed(std::uint64_t block) {
  std::vector<Run> runs;
  for (std::uint64_t at = 0; at < covered; at += block) runs.push_back({2 * at, block});
  return Typemap::make(runs, {}).value();
}

template <Typemap (*typemap_for)(std::uint64_t), bool has_two_typemaps>
void copy(benchmark::State& state) {
  const auto arrays = std::make_unique<Arrays>();
  const Typemap typemap = typemap_for(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    copy_between(arrays->target.data(), has_two_typemaps ? &typemap : nullptr,
                 arrays->operands.data(), &typemap, covered);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * std::int64_t{covered});
}

void by_size(benchmark::internal::Benchmark* suite) {
  suite->ArgNames({"bytes", "skew"})->Args({8, 0})->Args({64, 0});
  suite->ArgsProduct({{1408, 65536}, {0, 3}});
}
void in_bulk(benchmark::internal::Benchmark* suite) {
  suite->ArgNames({"bytes", "skew"})->Args({65536, 0});
}
void by_set(benchmark::internal::Benchmark* suite) {
  suite->ArgNames({"bytes", "set"});
  for (int set = 0; set <= int(widest_instruction_set()); ++set) suite->Args({65536, set});
}
void by_block(benchmark::internal::Benchmark* suite) {
  suite->ArgName("block")->Arg(8)->Arg(64)->Arg(1024);
}

using enum Reduction;
BENCHMARK(reduce_array<double, sum>)->Name("reductions/sum_f64")->Apply(by_size);
BENCHMARK(reduce_array<std::uint64_t, sum>)->Name("reductions/sum_u64")->Apply(by_size);
BENCHMARK(sum_by_instruction_set)->Name("reductions/sum_f64")->Apply(by_set);
BENCHMARK(reduce_array<float, min>)->Name("reductions/min_f32")->Apply(in_bulk);
BENCHMARK(reduce_array<std::int8_t, product>)->Name("reductions/product_i8")->Apply(in_bulk);
BENCHMARK(reduce_array<int, logical_xor>)->Name("reductions/logical_xor_i32")->Apply(in_bulk);
BENCHMARK(reduce_array<std::complex<double>, product>)
    ->Name("reductions/product_complex_f64")
    ->Apply(in_bulk);
BENCHMARK(reduce_array<Located<double>, min_loc>)->Name("reductions/min_loc_f64")->Apply(in_bulk);
BENCHMARK(fetch_add<std::uint64_t>)->Name("reductions/atomic_sum_u64");
BENCHMARK(fetch_add<double>)->Name("reductions/atomic_sum_f64");
BENCHMARK(copy<strided, false>)->Name("layouts/gather_strided")->Apply(by_block);
BENCHMARK(copy<indexed, false>)->Name("layouts/gather_indexed")->Apply(by_block);
BENCHMARK(copy<strided, true>)->Name("layouts/strided_to_strided")->Apply(by_block);
BENCHMARK(copy<indexed, true>)->Name("layouts/indexed_to_indexed")->Apply(by_block);

}  // namespace
}  // namespace oriel::datatype
