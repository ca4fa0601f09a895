// The transport's costs: its checksum and cipher, and records, frames and streams carried as
// messages.
#include <algorithm>
#include <vector>

#include "bench/suites/loopback_job.hpp"
#include "transport/auth/aead.hpp"
#include "transport/datagram/checksum.hpp"

namespace oriel::bench {
namespace {

constexpr Tag tag = 1;
constexpr Rank origin = LoopbackJob::origin_rank;
constexpr Rank target = LoopbackJob::target_rank;

class Messages : public LoopbackJob {
 public:
  explicit Messages(std::size_t size) : sent_(size, std::byte{1}), received_(size) {}

  match::Receive& expect(Rank from, Rank at) { return matcher(at).receive(from, tag, received_); }

  bool send_eagerly(Rank from, Rank to) {
    return wait(
        [&] { return matcher(from).send_now(to, tag, sent_) ? success : Errc::would_block; });
  }
  match::Send& start_send(Rank from, Rank to) { return matcher(from).send(to, tag, sent_, false); }

  bool finish(match::Request& request) {
    if (!wait([&] { return request.done ? request.error : Errc::would_block; })) return false;
    request.matcher().release(request);
    return true;
  }

 private:
  match::Matcher& matcher(Rank rank) {
    return (rank == origin_rank ? origin() : target()).world.messages();
  }

  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
};

void crc(benchmark::State& state) {
  std::vector<std::byte> frame(state.range(0), std::byte{1});
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(frame.data());
    benchmark::DoNotOptimize(
        transport::frame_crc({}, Bytes(frame).subspan(sizeof(transport::FrameHeader))));
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

void seal(benchmark::State& state) {
  std::vector<std::byte> frame(state.range(0), std::byte{1});
  const MutableBytes body = std::span(frame).subspan(sizeof(transport::FrameHeader));
  transport::FrameHeader header{};
  transport::Aead::load();
  transport::Aead cipher;
  if (!cipher.set_key(std::array<std::uint8_t, 32>{})) return state.SkipWithError("out of memory");
  for ([[maybe_unused]] auto iteration : state) {
    cipher.seal({}, transport::authenticated_part(header), body, {}, body.data(), header.tag);
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

// Records written between two polls share frames, as the `frames` counter shows.
void coalescing(benchmark::State& state) {
  Messages job(8);
  std::vector<match::Receive*> receives(state.range(0));
  job.measure(state, [&] {
    for (match::Receive*& receive : receives) {
      receive = &job.expect(origin, target);
      if (!job.send_eagerly(origin, target)) return false;
    }
    return std::ranges::all_of(receives, [&](auto* receive) { return job.finish(*receive); });
  });
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void round_trip(benchmark::State& state) {
  Messages job(state.range(0));
  const auto pass = [&](Rank from, Rank to) {
    match::Receive& receive = job.expect(from, to);
    return job.send_eagerly(from, to) && job.finish(receive);
  };
  job.measure(state, [&] { return pass(origin, target) && pass(target, origin); });
}

void stream(benchmark::State& state) {
  Messages job(state.range(0));
  job.measure(state, [&] {
    match::Receive& receive = job.expect(origin, target);
    return job.finish(job.start_send(origin, target)) && job.finish(receive);
  });
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

BENCHMARK(crc)
    ->Name("transport/crc")
    ->ArgName("bytes")
    ->ArgsProduct({{48, 192, 256, 1472, 4054, 8972}});
BENCHMARK(seal)->Name("transport/seal")->ArgName("bytes")->ArgsProduct({{88, 1472, 8972}});
BENCHMARK(coalescing)->Name("transport/coalescing")->ArgName("records")->Range(1, 512);
BENCHMARK(round_trip)->Name("transport/round_trip")->ArgName("bytes")->Arg(8)->Arg(1024);
BENCHMARK(stream)->Name("transport/stream")->ArgName("bytes")->Range(32 << 10, 16 << 20);

}  // namespace
}  // namespace oriel::bench
