// The cost of taking fragments and objects from their pools and giving them back.
#include <benchmark/benchmark.h>

#include <array>
#include <vector>

#include "pools/fragment_pool.hpp"
#include "pools/object_pool.hpp"

namespace oriel::pools {
namespace {

constexpr std::array<std::byte, 1472> payload{};

template <FragmentPtr (*take)(FragmentPool&)>
void fragments(benchmark::State& state) {
  FragmentPool pool({});
  std::vector<FragmentPtr> held(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    for (FragmentPtr& fragment : held) fragment = take(pool);
    if (!held.back()) return state.SkipWithError("the pool ran out");
    benchmark::ClobberMemory();
    for (FragmentPtr& fragment : held) fragment.reset();
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

FragmentPtr take_max(FragmentPool& pool) { return pool.take_max(Purpose::data); }
FragmentPtr take_eager(FragmentPool& pool) { return pool.take_eager(); }
FragmentPtr take_user(FragmentPool& pool) { return pool.take_user(payload); }
FragmentPtr take_copy(FragmentPool& pool) { return pool.take_copy(payload); }

void share(benchmark::State& state) {
  FragmentPool pool({});
  const FragmentPtr fragment = pool.take_eager();
  if (!fragment) return state.SkipWithError("the pool is empty");
  for ([[maybe_unused]] auto iteration : state) {
    const FragmentPtr second = fragment->share();
    benchmark::ClobberMemory();
  }
}

void objects(benchmark::State& state) {
  using Object = std::array<std::byte, 128>;
  ObjectPool<Object> pool;
  std::vector<Object*> held(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    for (Object*& object : held) object = &pool.acquire();
    benchmark::DoNotOptimize(held.data());
    benchmark::ClobberMemory();
    for (Object* object : held) pool.release(*object);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void by_number_held(benchmark::internal::Benchmark* suite) {
  suite->ArgName("held")->Arg(1)->Arg(32)->Arg(1024);
}

BENCHMARK(fragments<take_max>)->Name("pools/max")->Apply(by_number_held);
BENCHMARK(fragments<take_eager>)->Name("pools/eager")->Apply(by_number_held);
BENCHMARK(fragments<take_user>)->Name("pools/user")->Apply(by_number_held);
BENCHMARK(fragments<take_copy>)->Name("pools/copy_1472_bytes")->Apply(by_number_held);
BENCHMARK(share)->Name("pools/share");
BENCHMARK(objects)->Name("pools/objects")->Apply(by_number_held);

}  // namespace
}  // namespace oriel::pools
