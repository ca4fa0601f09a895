// A model of a bulk TCP flow with CUBIC, as a rival for a switch's port.
#pragma once

#include <cmath>
#include <cstring>
#include <queue>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {

/// It grows its window with each ACK and is not paced, like Linux's by default. It is an ideal one:
/// it never takes reordering for loss, learns of each loss from the next segment that arrives, and
/// needs no timeout to go on. It shares no code with Oriel's own CUBIC.
class TcpFlow {
 public:
  /// Sends through the port of rank `to`, and meets the plan's latency, jitter and loss.
  TcpFlow(Network& network, Rank to, const Plan& plan)
      : network_(network), to_(to), round_trip_(2 * plan.latency), loss_(plan.faults.drop) {
    network.on_cross_traffic = [this, jitter = plan.jitter](const Frame& frame, Time left_switch) {
      if (loss_(random_)) return;
      const auto draw = [&] { return Duration(random_() % (jitter.count() + 1)); };
      acks_.push(left_switch + round_trip_ + draw() + draw());
      arrived_.push(word_at(frame.bytes, 0));
    };
  }
  TcpFlow(const TcpFlow&) = delete;
  ~TcpFlow() { network_.on_cross_traffic = nullptr; }

  /// Call it after each step of the network.
  void advance() {
    for (; !acks_.empty() && acks_.top() <= network_.now(); acks_.pop(), arrived_.pop()) {
      on_ack(arrived_.front());
    }
    if (network_.now() > heard_at_ + std::chrono::milliseconds(200)) {  // the whole tail is lost
      heard_at_ = network_.now();
      oldest_ = next_;
    }
    for (; static_cast<double>(next_ - oldest_ + 1) <= window_; ++next_) {
      Data bytes(1472);
      std::memcpy(bytes.data(), &next_, sizeof next_);
      network_.inject({Network::outsider, to_, std::move(bytes)});
    }
  }

  std::size_t bytes_delivered = 0;

 private:
  void on_ack(std::uint64_t segment) {
    bytes_delivered += 1448;
    heard_at_ = network_.now();
    if (segment > oldest_ && oldest_ >= recovered_) {
      recovered_ = next_;
      plateau_ = window_ < plateau_ ? 0.85 * window_ : window_;
      reno_ = window_ = std::max(2.0, 0.7 * window_);
      lost_at_ = network_.now();
      to_plateau_ = std::cbrt((plateau_ - window_) / 0.4);
    }
    oldest_ = std::max(oldest_, segment + 1);
    if (segment < recovered_) return;
    if (plateau_ == 0) {
      ++window_;
      return;
    }
    const std::chrono::duration<double> since = network_.now() + round_trip_ - lost_at_;
    reno_ += 0.53 / window_;
    const double target =
        std::max(reno_, plateau_ + 0.4 * std::pow(since.count() - to_plateau_, 3));
    window_ += std::clamp(target - window_, 0.0, window_ / 2) / window_;
  }

  Network& network_;
  Rank to_;
  Duration round_trip_;
  std::bernoulli_distribution loss_;
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a run must repeat
  std::priority_queue<Time, std::vector<Time>, std::greater<>> acks_;  // with jitter
  std::queue<std::uint64_t> arrived_;  // the segments that they report, without
  Time heard_at_ = network_.now();
  std::uint64_t oldest_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t recovered_ = 0;  // losses before this segment have had their decrease
  double window_ = 10;
  double plateau_ = 0;
  double reno_ = 0;
  double to_plateau_ = 0;  // seconds
  Time lost_at_;
};

}  // namespace oriel::simulation
