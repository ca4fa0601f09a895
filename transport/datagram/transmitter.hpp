// Gathers outgoing frames into bursts.
#pragma once

#include <array>
#include <oriel/counters.hpp>
#include <utility>

#include "drivers/driver.hpp"

namespace oriel::transport {

class Transmitter {
 public:
  explicit Transmitter(Counters& counters) noexcept : counters_(counters) {}

  /// With `may_wait`, the caller knows that `finish` is to come.
  void stage(drivers::Driver& driver, pools::FragmentPtr frame, bool may_wait = false) noexcept {
    // A long burst saves calls, but the peer cannot start on it until it ends.
    constexpr std::size_t burst_bytes = std::size_t{64} << 10;
    if (&driver != driver_) [[unlikely]]
      switch_to(driver);
    bytes_ += frame->mbuf.pkt_len;
    frames_[count_++] = std::move(frame);
    if (!(gathering_ || may_wait) || count_ == burst_frames_ || bytes_ >= burst_bytes) flush();
  }

  /// From here to `finish`, frames are batched. Otherwise only those that may wait are.
  void gather() noexcept { gathering_ = true; }
  void finish() noexcept {
    gathering_ = false;
    flush();
  }

 private:
  [[gnu::noinline]] void switch_to(drivers::Driver& driver) noexcept {
    flush();
    driver_ = &driver;
    burst_frames_ = driver.capabilities().burst_frames;
  }

  void flush() noexcept {
    if (count_ == 0) return;
    driver_->transmit({frames_.data(), count_});
    counters_.frames_sent += count_;
    count_ = bytes_ = 0;
  }

  Counters& counters_;
  drivers::Driver* driver_ = nullptr;
  std::size_t burst_frames_ = 0;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  bool gathering_ = false;
  std::array<pools::FragmentPtr, drivers::max_burst_size> frames_;
};

}  // namespace oriel::transport
