#include "transport/outbox.hpp"

#include "transport/connection.hpp"

namespace oriel::transport {
namespace {

// Larger records may fill the whole frame, whatever the coalescing size.
constexpr std::size_t small_record = 128;

}  // namespace

Channel::Channel(Connection& connection, Service service, std::uint32_t id) noexcept
    : connection_(&connection),
      id_(id),
      service_(service),
      importance_(importance_of(service, id)) {
  connection.channels_.push_back(*this);
}

// Most runs begin a frame, on a connection that has room.
[[gnu::noinline]] bool Channel::open_run(std::size_t size, IfFull if_full) {
  Outbox& outbox = connection_->outbox();
  if (!outbox.empty() || !outbox.reserve_frame()) return outbox.open_run(*this, size, if_full);
  outbox.begin_run(*this, size);
  return true;
}

void Channel::close_run() noexcept {
  if (cursor_ != nullptr) connection_->outbox().close_run();
}

[[gnu::noinline]] bool Outbox::open_run(Channel& channel, std::size_t size, IfFull if_full) {
  if (if_full == IfFull::refuse && !queued_.empty()) return false;
  close_run();
  if (end_of_runs_ - start_ + sizeof(RunHeader) + size > fill_for(channel, size)) {
    seal();
    if (!queued_.empty() || !reserve_frame()) [[unlikely]] {
      if (if_full == IfFull::refuse) return false;
      start_frame(queued_.emplace_back(connection_.frame_size() - sizeof(FrameHeader)).data());
    }
  }
  begin_run(channel, size);
  return true;
}

inline std::size_t Outbox::fill_for(const Channel& channel, std::size_t size) const noexcept {
  if (size > small_record) return capacity_;
  return std::min(std::max<std::size_t>(channel.coalescing_size_, sizeof(RunHeader) + size),
                  capacity_);
}

inline void Outbox::begin_run(Channel& channel, std::size_t size) noexcept {
  channel.limit_ = start_ + fill_for(channel, size);
  open_channel_ = &channel;
  last_frame_of(channel.importance_) = frames_begun_;
  channel.cursor_ = write(end_of_runs_, channel.run_header(0));
}

inline bool Outbox::reserve_frame() noexcept {
  std::byte* frame = connection_.reserve_frame();
  if (frame == nullptr) return false;
  is_reserved_ = true;
  start_frame(frame);
  return true;
}

inline void Outbox::start_frame(std::byte* frame) noexcept {
  ++frames_begun_;
  start_ = end_of_runs_ = frame;
  capacity_ = connection_.frame_size() - sizeof(FrameHeader);
  connection_.wake();
}

void Outbox::close_run() noexcept {
  if (open_channel_ == nullptr) return;
  std::byte* end = open_channel_->cursor_;
  reinterpret_cast<RunHeader*>(end_of_runs_)->size =
      static_cast<std::uint16_t>(end - end_of_runs_ - sizeof(RunHeader));
  end_of_runs_ = end;
  open_channel_->cursor_ = open_channel_->limit_ = open_channel_->growable_end_ = nullptr;
  open_channel_ = nullptr;
}

void Outbox::seal(const ZeroCopySegment& segment) noexcept {
  if (end_of_runs_ == nullptr) return;
  if (!segment.bytes.empty()) {
    auto* last_run = reinterpret_cast<RunHeader*>(end_of_runs_);
    close_run();
    last_run->size += static_cast<std::uint16_t>(segment.bytes.size());
  }
  finish_frame(segment);
}

std::size_t Outbox::end_frame() noexcept {
  close_run();
  const std::size_t size = end_of_runs_ - start_;
  start_ = end_of_runs_ = nullptr;
  capacity_ = 0;
  is_reserved_ = false;
  return size;
}

void Outbox::finish_frame(const ZeroCopySegment& segment) noexcept {
  const bool was_reserved = is_reserved_;
  const std::size_t size = end_frame();
  if (was_reserved) [[likely]] {
    connection_.send_frame(size, segment);
  } else {
    queued_.back().resize(size);
  }
}

void Outbox::drain() noexcept {
  while (!queued_.empty()) {
    std::byte* frame = connection_.reserve_frame();
    if (frame == nullptr) return;
    if (queued_.size() == 1) seal();
    copy_bytes(frame, queued_.front());
    connection_.send_frame(queued_.front().size(), {});
    queued_.pop_front();
  }
}

void Outbox::clear() noexcept {
  end_frame();
  queued_.clear();
  waive();
}

std::uint64_t Outbox::undelivered_frames(Importance least,
                                         std::uint64_t unconfirmed) const noexcept {
  const std::uint64_t sent = frames_begun_ - queued_.size() - (is_reserved_ ? 1 : 0);
  const std::uint64_t confirmed = sent - std::min(sent, unconfirmed);
  const std::uint64_t last =
      *std::max_element(last_frames_.begin() + static_cast<int>(least), last_frames_.end());
  return last - std::min(last, confirmed);
}

}  // namespace oriel::transport
