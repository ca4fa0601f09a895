// Window operations on the software path, each timed until it is complete at the target.
#include <vector>

#include "bench/suites/loopback_job.hpp"
#include "rma/origin/epoch.hpp"

namespace oriel::bench {
namespace {

using Kind = rma::Operation::Kind;
using Word = std::uint64_t;

constexpr bool reads(Kind kind) { return kind == Kind::get || kind == Kind::get_accumulate; }

/// The target's window, with buffers of the same size at the origin. Every word starts as 1.
class Window : public LoopbackJob {
 public:
  explicit Window(std::size_t bytes)
      : memory_(bytes / sizeof(Word), 1), operands_(memory_), results_(memory_) {
    region_.memory = std::as_writable_bytes(std::span(memory_));
    target().target_side.expose(region_);
    view_.parts = {{}, {target_rank, region_.key, bytes, sizeof(Word)}};
    epoch_.prepare(origin().origin_side, view_.parts.size());
  }
  ~Window() { target().target_side.withdraw(region_); }

  /// The request for the lock leaves with the first operation.
  void lock() { epoch_.begin(view_, rma::LockKind::exclusive); }

  /// Starts an operation on the whole window.
  bool start(Kind kind) {
    const bool writes = kind != Kind::get;
    const rma::Operation operation{.kind = kind,
                                   .element = detail::Element::u64,
                                   .reduction = Reduction::sum,
                                   .bytes = region_.memory.size(),
                                   .operand = writes ? operands_.data() : nullptr,
                                   .result = reads(kind) ? results_.data() : nullptr};
    rma::Epoch::Started started;
    return wait([&] { return epoch_.start(target_rank, operation, {}, this, false, started); });
  }

  bool await_results() {
    return wait([&] { return access().locally_complete(); });
  }
  bool flush() {
    const std::uint64_t ticket = access().flush();
    return wait([&] { return access().flushed(ticket); });
  }
  bool unlock() {
    epoch_.unlock();
    const bool unlocked = wait([&] { return access().unlocked(); });
    epoch_.end();
    return unlocked;
  }

 private:
  rma::OriginEpoch& access() { return *epoch_.origin_epoch_at(target_rank); }

  std::vector<Word> memory_;
  std::vector<Word> operands_;
  std::vector<Word> results_;
  rma::TargetRegion region_;
  rma::Window view_;
  rma::Epoch epoch_;
};

template <Kind kind>
void transfer(benchmark::State& state) {
  Window window(state.range(0));
  window.lock();
  window.measure(state, [&] {
    return window.start(kind) && (reads(kind) ? window.await_results() : window.flush());
  });
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

void many_puts(benchmark::State& state) {
  Window window(sizeof(Word));
  window.lock();
  const std::int64_t puts = state.range(0);
  window.measure(state, [&] {
    for (std::int64_t put = 0; put < puts; ++put) {
      if (!window.start(Kind::put)) return false;
    }
    return window.flush();
  });
  state.SetItemsProcessed(state.iterations() * puts);
}

void lock_put_unlock(benchmark::State& state) {
  Window window(sizeof(Word));
  window.measure(state, [&] {
    window.lock();
    return window.start(Kind::put) && window.unlock();
  });
}

void by_size(benchmark::internal::Benchmark* suite) {
  suite->ArgName("bytes")->Range(sizeof(Word), 2 << 20);
}

BENCHMARK(transfer<Kind::put>)->Name("windows/put_flush")->Apply(by_size);
BENCHMARK(transfer<Kind::accumulate>)->Name("windows/accumulate_flush")->Apply(by_size);
BENCHMARK(transfer<Kind::get>)->Name("windows/get")->Apply(by_size);
BENCHMARK(transfer<Kind::get_accumulate>)
    ->Name("windows/fetch_add")
    ->ArgName("bytes")
    ->Arg(sizeof(Word));
BENCHMARK(many_puts)->Name("windows/put_rate")->ArgName("puts")->Arg(64)->Arg(4096);
BENCHMARK(lock_put_unlock)->Name("windows/lock_put_unlock");

}  // namespace
}  // namespace oriel::bench
