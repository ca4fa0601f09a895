#include "drivers/rdma/frame_queue.hpp"

#include "drivers/rdma/device.hpp"

namespace oriel::drivers::rdma {

void FrameQueue::push(WorkRequest::Kind kind, pools::FragmentPtr frame, RemoteAddress to) noexcept {
  if (link_.error() != success) return;
  WorkRequest& request = chain_[chained_++] = {.kind = kind, .number = next_, .remote = to};
  if (frame) {
    request.local = frame->data();
    request.size = static_cast<std::uint32_t>(frame->size());
    request.local_key = link_.device().caps().frame_key;
  }
  wants_signal_ |= ++unsignalled_ >= signal_interval || !frame || request.size > small_frame;
  held_[next_++ % send_queue_depth] = std::move(frame);
  chained_ == longest_chain ? post() : link_.note_unposted();
}

// The device has copied an inline frame by the time that it is posted.
void FrameQueue::post() noexcept {
  if (chained_ == 0) return;
  const std::span chain(chain_.data(), std::exchange(chained_, 0));
  if (std::exchange(wants_signal_, false)) {
    chain.back().is_signalled = true;
    unsignalled_ = 0;
  }
  link_.post(SendQueue::frames, chain);
  for (const WorkRequest& request : chain) {
    if (request.size <= link_.device().caps().largest_inline)
      held_[request.number % send_queue_depth].reset();
  }
}

void FrameQueue::complete(std::uint32_t number) noexcept {
  while (oldest_ != number + 1) held_[oldest_++ % send_queue_depth].reset();
}

void FrameQueue::clear() noexcept {
  chained_ = 0;
  complete(next_ - 1);
}

}  // namespace oriel::drivers::rdma
