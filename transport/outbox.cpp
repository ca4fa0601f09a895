#include "transport/outbox.hpp"

#include "transport/connection.hpp"

namespace oriel::transport {
namespace {

// Larger records may fill the whole frame, whatever the coalescing size.
constexpr std::size_t small_record = 128;

}  // namespace

bool Channel::open_run(std::size_t size, IfFull if_full) {
  return connection_->outbox().open_run(*this, size, if_full);
}

void Channel::close_run() noexcept {
  if (cursor_ != nullptr) connection_->outbox().close_run();
}

bool Outbox::open_run(Channel& channel, std::size_t size, IfFull if_full) {
  if (if_full == IfFull::refuse && !queued_.empty()) return false;
  close_run();
  const std::size_t needed = sizeof(RunHeader) + size;
  const std::size_t fill =
      size <= small_record ? std::max<std::size_t>(channel.coalescing_size_, needed) : 0xffff;
  if (end_of_runs_ - start_ + needed > std::min(fill, capacity_)) {
    seal();
    if (!start_frame(if_full)) return false;
  }
  channel.cursor_ = write(end_of_runs_, RunHeader{channel.service_, 0, 0, channel.id_});
  channel.limit_ = start_ + std::min(fill, capacity_);
  open_channel_ = &channel;
  return true;
}

bool Outbox::start_frame(IfFull if_full) {
  const std::size_t capacity = connection_.max_payload() - sizeof(FrameHeader);
  if (queued_.empty()) frame_ = connection_.admit_frame();
  if (frame_) {
    end_of_runs_ = frame_->data() + sizeof(FrameHeader);
  } else if (if_full == IfFull::queue) {
    end_of_runs_ = queued_.emplace_back(capacity).data();
  } else {
    return false;
  }
  start_ = end_of_runs_;
  capacity_ = capacity;
  connection_.wake();
  return true;
}

void Outbox::close_run() noexcept {
  if (open_channel_ == nullptr) return;
  std::byte* end = open_channel_->cursor_;
  reinterpret_cast<RunHeader*>(end_of_runs_)->size =
      static_cast<std::uint16_t>(end - end_of_runs_ - sizeof(RunHeader));
  end_of_runs_ = end;
  open_channel_->cursor_ = open_channel_->limit_ = nullptr;
  open_channel_ = nullptr;
}

void Outbox::seal(const Attachment& attachment) noexcept {
  if (end_of_runs_ == nullptr) return;
  auto* last_run = reinterpret_cast<RunHeader*>(end_of_runs_);
  close_run();
  if (!attachment.bytes.empty())
    last_run->size += static_cast<std::uint16_t>(attachment.bytes.size());
  const std::byte* end = std::exchange(end_of_runs_, nullptr);
  start_ = nullptr;
  capacity_ = 0;
  if (frame_) {
    frame_->resize(end - frame_->data());
    connection_.send_frame(std::move(frame_), attachment);
  } else {
    queued_.back().resize(end - queued_.back().data());
  }
}

void Outbox::drain() noexcept {
  while (!queued_.empty()) {
    pools::FragmentPtr frame = connection_.admit_frame();
    if (!frame) return;
    if (queued_.size() == 1) seal();
    copy_bytes(frame->data() + sizeof(FrameHeader), queued_.front());
    frame->resize(sizeof(FrameHeader) + queued_.front().size());
    queued_.pop_front();
    connection_.send_frame(std::move(frame), {});
  }
}

void Outbox::clear() noexcept {
  close_run();
  start_ = end_of_runs_ = nullptr;
  capacity_ = 0;
  frame_.reset();
  queued_.clear();
}

}  // namespace oriel::transport
