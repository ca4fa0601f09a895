// One bulk flow, over Oriel or over the kernel's TCP with CUBIC, for scripts/paths. The receiver
// prints the flow's name and its goodput in Mbit/s, leaving out the first quarter of the time.
//
// Usage: bulk_flow SECONDS oriel                    as two ranks; rank 0 sends
//        bulk_flow SECONDS tcp-send|tcp-receive IP  the receiver's address
#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include <chrono>
#include <deque>
#include <oriel/oriel.hpp>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using oriel::base::Descriptor;

constexpr std::size_t chunk = 256 << 10;

class Meter {
 public:
  explicit Meter(Seconds length) : length_(length) {}

  [[nodiscard]] bool is_running() const { return Clock::now() - start_ < length_; }
  void count(std::size_t bytes) {
    if (Clock::now() - start_ >= length_ / 4 && is_running()) bytes_ += bytes;
  }
  void report(const char* name) const {
    fmt::print("{} {:.1f}\n", name, 8e-6 * static_cast<double>(bytes_) / (0.75 * length_.count()));
  }

 private:
  Seconds length_;
  Clock::time_point start_ = Clock::now();
  std::size_t bytes_ = 0;
};

// Enough messages are under way that their rendezvous never leaves the path idle. Empty ones end
// the flow.
void run_oriel(Seconds length) {
  constexpr std::size_t under_way = 64;
  oriel::Node node;
  oriel::Group& world = node.world();
  std::vector<std::vector<std::byte>> buffers(under_way, std::vector<std::byte>(chunk));
  std::deque<oriel::Request> requests;
  world.barrier();
  Meter meter(length);
  if (world.rank() == 0) {
    while (meter.is_running()) {
      requests.push_back(world.send_async(1, 0, buffers[0]));
      if (requests.size() < under_way) continue;
      requests.front().wait();
      requests.pop_front();
    }
    for (std::size_t left = under_way; left > 0; --left) world.send(1, 0, std::span<std::byte>());
    for (oriel::Request& request : requests) request.wait();
  } else {
    for (auto& buffer : buffers) requests.push_back(world.receive_async(0, 0, buffer));
    for (std::size_t turn = 0; !requests.empty(); ++turn, requests.pop_front()) {
      if (requests.front().wait().bytes == 0) continue;
      meter.count(chunk);
      requests.push_back(world.receive_async(0, 0, buffers[turn % under_way]));
    }
    meter.report("oriel");
  }
  world.barrier();
}

int checked(long result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return static_cast<int>(result);
}

void run_tcp(Seconds length, bool sends, const char* ip) {
  const sockaddr_in address{AF_INET, htons(5201), {::inet_addr(ip)}, {}};
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  const Descriptor own(checked(::socket(AF_INET, SOCK_STREAM, 0), "socket"));
  checked(::setsockopt(own.get(), IPPROTO_TCP, TCP_CONGESTION, "cubic", 5), "choosing CUBIC");
  std::vector<std::byte> buffer(chunk);
  if (sends) {
    for (int left = 100; ::connect(own.get(), name, sizeof address) != 0; --left) {
      if (left == 0) checked(-1, "connect");
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    while (::send(own.get(), buffer.data(), chunk, MSG_NOSIGNAL) > 0) continue;
    return;
  }
  checked(::bind(own.get(), name, sizeof address), "bind");
  checked(::listen(own.get(), 1), "listen");
  const Descriptor peer(checked(::accept(own.get(), nullptr, nullptr), "accept"));
  Meter meter(length);
  while (meter.is_running()) meter.count(checked(::read(peer.get(), buffer.data(), chunk), "read"));
  meter.report("tcp");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string role = argc > 2 ? argv[2] : "";
  if (argc == 3 && role == "oriel") {
    run_oriel(Seconds(std::stod(argv[1])));
  } else if (argc == 4 && (role == "tcp-send" || role == "tcp-receive")) {
    run_tcp(Seconds(std::stod(argv[1])), role == "tcp-send", argv[3]);
  } else {
    fmt::print(stderr, "usage: bulk_flow SECONDS oriel | tcp-send IP | tcp-receive IP\n");
    return 2;
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "bulk_flow: {}\n", error.what());
  return 1;
}
