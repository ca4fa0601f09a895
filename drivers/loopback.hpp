// The wire from a rank to itself.
#pragma once

#include "drivers/driver.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers {

class Loopback final : public Driver {
 public:
  explicit Loopback(pools::FragmentPool& pool) noexcept : pool_(pool) {}

  [[nodiscard]] Capabilities capabilities() const noexcept override {
    // Frames in flight come out of the pool's reserve, so they are few.
    return {.max_payload = 2048, .receive_frames = burst_size, .attaches_user_memory = true};
  }

  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    std::size_t count = 0;
    while (count < frames.size() && !queue_.empty()) frames[count++] = queue_.pop_front();
    return count;
  }

  [[nodiscard]] bool needs_polling() const noexcept override { return !queue_.empty(); }

  void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
    for (pools::FragmentPtr& frame : frames) {
      // A copy, because the sender keeps the original for retransmission.
      if (auto copy = pool_.take_copy(frame->bytes(), frame->tail())) {
        queue_.push_back(std::move(copy));
      }
      frame.reset();
    }
  }

 private:
  pools::FragmentPool& pool_;
  pools::FragmentQueue queue_;
};

}  // namespace oriel::drivers
