// Measures how soon a sleeping rank answers, and what an idle one costs:
//
//   oriel run -n 2 --wire WIRE -- waking ADDRESS
//
// Rank 0 is the server. ADDRESS is an IPv4 address of its host, at which it also serves TCP, for
// comparison.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <oriel/oriel.hpp>
#include <system_error>
#include <thread>

#include "base/descriptor.hpp"
#include "bench/distribution.hpp"

namespace oriel::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Word = std::array<char, 8>;

/// Round trips that each follow a pause.
struct Series {
  std::chrono::microseconds pause;
  int trips;
};
constexpr std::array all_series{Series{0us, 2000}, Series{2ms, 200}, Series{20ms, 30}};

int checked(long result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "TCP");
  return static_cast<int>(result);
}

base::Descriptor connect_by_tcp(Group& world, const char* ip) {
  sockaddr_in server{AF_INET, 0, {::inet_addr(ip)}, {}};
  auto* address = reinterpret_cast<sockaddr*>(&server);
  socklen_t size = sizeof server;
  base::Descriptor socket(checked(::socket(AF_INET, SOCK_STREAM, 0)));
  if (world.rank() == 0) {
    checked(::bind(socket.get(), address, size));
    checked(::listen(socket.get(), 1));
    checked(::getsockname(socket.get(), address, &size));
    world.send(1, 0, std::span(&server.sin_port, 1));
    socket = base::Descriptor(checked(::accept(socket.get(), nullptr, nullptr)));
  } else {
    world.receive(0, 0, std::span(&server.sin_port, 1));
    checked(::connect(socket.get(), address, size));
  }
  const int on = 1;
  checked(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
  return socket;
}

void await(int descriptor) {
  pollfd watched{descriptor, POLLIN, 0};
  ::poll(&watched, 1, -1);
}

/// Rank 1 times `ask`, and rank 0 runs `answer` as often.
void measure(Group& world, const char* name, Series series, auto ask, auto answer) {
  world.barrier();
  std::vector<Seconds> samples;
  for (int trip = 0; trip < series.trips; ++trip) {
    if (world.rank() == 0) {
      answer();
      continue;
    }
    std::this_thread::sleep_for(series.pause);
    const auto start = Clock::now();
    ask();
    samples.emplace_back(Clock::now() - start);
  }
  if (world.rank() == 0) return;
  fmt::print("{:<26} after {:>5} us: {:7.1f} us\n", name, series.pause.count(),
             Microseconds(Distribution(std::move(samples)).median()).count());
}

void measure_event_loops(Node& node, int tcp, Series series) {
  Group& world = node.world();
  Word word{};
  const auto send = [&] { checked(::send(tcp, word.data(), word.size(), 0)); };
  const auto receive = [&] { checked(::recv(tcp, word.data(), word.size(), MSG_WAITALL)); };
  measure(
      world, "TCP, event loop", series, [&] { send(), receive(); },
      [&] { await(tcp), receive(), send(); });

  const auto ask = [&] { world.send(0, 1, word), world.receive(0, 1, word); };
  CompletionQueue queue(node);
  const int descriptor = queue.descriptor();
  measure(world, "Oriel, event loop", series, ask, [&] {
    std::array<Completed, 1> completed;
    queue.add(world.receive_async(1, 1, word), 0);
    while (queue.poll(completed) == 0) await(descriptor);
    world.send(1, 1, word);
  });
  measure(world, "Oriel, blocking receive", series, ask,
          [&] { world.receive(1, 1, word), world.send(1, 1, word); });
}

// The target calls nothing until the last put has arrived.
void measure_busy_target(Group& world) {
  constexpr Series series{5ms, 100};
  std::array<int, 1> memory{};
  auto window = Window<int>::create(world, memory);
  int count = 0;
  measure(
      world, "lock + put, target busy", series,
      [&] { window.lock(0, Lock::shared).put(0, ++count); },
      [&] {
        while (std::atomic_ref(memory[0]).load() != series.trips) {
        }
      });
}

/// Rank 0's share of a core, with all its threads, while it runs `rest` for a few seconds.
void measure_idle(Group& world, const char* name, auto rest) {
  constexpr Seconds time = 3s;
  world.barrier();
  Seconds used{};
  {
    const std::jthread meter([&] {
      std::this_thread::sleep_for(500ms);
      const std::clock_t before = std::clock();
      std::this_thread::sleep_for(time);
      used = Seconds(double(std::clock() - before) / CLOCKS_PER_SEC);
    });
    world.rank() == 0 ? rest(time + 600ms) : std::this_thread::sleep_for(time + 600ms);
    world.barrier();
  }
  if (world.rank() == 0) fmt::print("{:<42} {:7.3f} % of a core\n", name, 100 * (used / time));
}

}  // namespace
}  // namespace oriel::bench

int main(int argc, char** argv) try {
  using namespace oriel::bench;
  oriel::Node node;
  oriel::Group& world = node.world();
  if (argc != 2 || world.size() != 2) {
    fmt::print(stderr, "usage: oriel run -n 2 --wire WIRE -- waking ADDRESS\n");
    return 2;
  }
  const oriel::base::Descriptor tcp = connect_by_tcp(world, argv[1]);
  for (const Series series : all_series) measure_event_loops(node, tcp.get(), series);
  measure_busy_target(world);
  std::fflush(stdout);
  measure_idle(world, "idle, outside Oriel",
               [](Seconds time) { std::this_thread::sleep_for(time); });
  measure_idle(world, "idle, in a barrier", [](Seconds /*time*/) {});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
