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
  end_of_runs_ = queued_.empty() ? connection_.admit_frame() : nullptr;
  is_admitted_ = end_of_runs_ != nullptr;
  if (!is_admitted_) [[unlikely]] {
    if (if_full == IfFull::refuse) return false;
    end_of_runs_ = queued_.emplace_back(capacity).data();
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
  if (!attachment.bytes.empty()) {
    auto* last_run = reinterpret_cast<RunHeader*>(end_of_runs_);
    close_run();
    last_run->size += static_cast<std::uint16_t>(attachment.bytes.size());
  }
  finish_frame(attachment);
}

void Outbox::finish_frame(const Attachment& attachment) noexcept {
  close_run();
  const std::size_t size = end_of_runs_ - start_;
  start_ = end_of_runs_ = nullptr;
  capacity_ = 0;
  if (std::exchange(is_admitted_, false)) [[likely]] {
    connection_.send_frame(size, attachment);
  } else {
    queued_.back().resize(size);
  }
}

void Outbox::drain() noexcept {
  while (!queued_.empty()) {
    std::byte* frame = connection_.admit_frame();
    if (frame == nullptr) return;
    if (queued_.size() == 1) seal();
    copy_bytes(frame, queued_.front());
    connection_.send_frame(queued_.front().size(), {});
    queued_.pop_front();
  }
}

void Outbox::clear() noexcept {
  close_run();
  start_ = end_of_runs_ = nullptr;
  capacity_ = 0;
  is_admitted_ = false;
  queued_.clear();
}

}  // namespace oriel::transport
