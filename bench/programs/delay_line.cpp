// An emulated link between two TAP interfaces, for scripts/paths. It does what netem and tbf would,
// on any kernel. Each direction has a drop-tail queue, a rate, a delay, jitter and random loss.
//
// Usage: delay_line TAP0 TAP1 MBIT_PER_S QUEUE_MS ROUND_TRIP_MS JITTER_MS LOSS
// It makes the interfaces, prints a line once they exist, and runs until it is ended.
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "base/descriptor.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Instant = std::chrono::time_point<Clock, Seconds>;

struct Link {
  double bits_per_second;
  Seconds queue;
  Seconds delay;
  Seconds jitter;  ///< Each frame takes up to this much longer, so frames overtake each other.
  double loss;
};

oriel::base::Descriptor make_tap(const std::string& name) {
  oriel::base::Descriptor tap(::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC));
  ifreq request{};
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  if (!tap || ::ioctl(tap.get(), TUNSETIFF, &request) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + name);
  }
  return tap;
}

class Direction {
 public:
  Direction(const Link& link, int from, int to) : link_(link), from_(from), to_(to), random_(to) {}

  /// Moves what is ready, and returns when a frame is next due.
  Instant advance() {
    take_frames();
    while (!under_way_.empty() && under_way_.begin()->first <= Clock::now()) {
      const std::vector<char>& frame = under_way_.begin()->second;
      // It fails only while the interface is down, which loses the frame as a cable would.
      [[maybe_unused]] const ssize_t written = ::write(to_, frame.data(), frame.size());
      under_way_.erase(under_way_.begin());
    }
    return under_way_.empty() ? Instant::max() : under_way_.begin()->first;
  }

 private:
  void take_frames() {
    for (int left = 64; left > 0; --left) {
      const ssize_t size = ::read(from_, buffer_.data(), buffer_.size());
      if (size <= 0) return;
      const Instant now = Clock::now();
      if (busy_until_ - now > link_.queue || chance_(random_) < link_.loss) continue;
      busy_until_ = std::max(busy_until_, now) +
                    Seconds(8 * static_cast<double>(size) / link_.bits_per_second);
      under_way_.emplace(busy_until_ + link_.delay + link_.jitter * chance_(random_),
                         std::vector(buffer_.begin(), buffer_.begin() + size));
    }
  }

  Link link_;
  int from_;
  int to_;
  std::minstd_rand random_;
  std::uniform_real_distribution<> chance_;
  std::array<char, 16384> buffer_{};
  Instant busy_until_;
  std::multimap<Instant, std::vector<char>> under_way_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 8) {
    fmt::print(stderr, "usage: delay_line TAP0 TAP1 MBIT_PER_S QUEUE_MS RTT_MS JITTER_MS LOSS\n");
    return 2;
  }
  const auto milliseconds = [&](int index) { return Seconds(std::stod(argv[index]) / 1000); };
  const Link link{1e6 * std::stod(argv[3]), milliseconds(4), milliseconds(5) / 2, milliseconds(6),
                  std::stod(argv[7])};
  const std::array taps{make_tap(argv[1]), make_tap(argv[2])};
  Direction forth(link, taps[0].get(), taps[1].get());
  Direction back(link, taps[1].get(), taps[0].get());
  ::prctl(PR_SET_TIMERSLACK, 10'000);
  fmt::print("ready\n");
  std::fflush(stdout);

  std::array<pollfd, 2> watched{{{taps[0].get(), POLLIN, 0}, {taps[1].get(), POLLIN, 0}}};
  while (((watched[0].revents | watched[1].revents) & POLLERR) == 0) {
    const Instant due = std::min(forth.advance(), back.advance());
    const Seconds wait = std::clamp<Seconds>(due - Clock::now(), Seconds(0), Seconds(0.5));
    const timespec timeout{0, static_cast<long>(1e9 * wait.count())};
    ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "delay_line: {}\n", error.what());
  return 1;
}
