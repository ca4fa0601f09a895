#include "rma/hardware/region_mirror.hpp"

#include <algorithm>

namespace oriel::rma {

using drivers::rdma::MemoryQueue;

Errc RegionMirror::advance(MemoryQueue& queue) {
  if (stage_ == Stage::head && completions_.was_refused) stage_ = Stage::gone;
  if (stage_ == Stage::gone) return Errc::window_freed;
  if (completions_.pending != 0 || !queue.has_room()) return success;

  if (stage_ == Stage::idle) {
    if (wanted_ == started_) return success;
    ++started_;
    read_head(queue);
  } else if (std::exchange(completions_.was_refused, false) || head_.check != head_.sum()) {
    read_head(queue);  // the log has been replaced, or the head was changing
  } else {
    read_entries(queue);
  }
  return success;
}

void RegionMirror::read_head(MemoryQueue& queue) noexcept {
  arriving_.clear();
  queue.read(head_address_, &head_, sizeof head_, completions_);
  stage_ = Stage::head;
}

void RegionMirror::read_entries(MemoryQueue& queue) {
  if (std::exchange(log_address_, head_.address) != head_.address) {
    regions_.clear();
    entries_read_ = 0;
    finished_ = 0;
  }
  for (const LogEntry& entry : arriving_) {
    entry.size != 0 ? void(regions_[entry.offset] = entry) : void(regions_.erase(entry.offset));
  }
  entries_read_ += arriving_.size();
  arriving_.resize(
      std::min(head_.length - entries_read_, MemoryQueue::largest_staged / sizeof(LogEntry)));
  if (arriving_.empty()) {
    finished_ = started_;
    stage_ = Stage::idle;
    return;
  }
  const RemoteAddress log{head_.address, static_cast<std::uint32_t>(head_.key)};
  queue.read(log + entries_read_ * sizeof(LogEntry), arriving_.data(),
             std::span(arriving_).size_bytes(), completions_);
  stage_ = Stage::entries;
}

std::optional<RemoteAddress> RegionMirror::find(std::uint64_t offset,
                                                std::uint64_t size) const noexcept {
  const auto after = regions_.upper_bound(offset);
  if (after == regions_.begin()) return std::nullopt;
  const LogEntry& region = std::prev(after)->second;
  const std::uint64_t within = offset - region.offset;
  if (!lies_within(within, size, region.size)) return std::nullopt;
  return RemoteAddress{region.address + within, static_cast<std::uint32_t>(region.key)};
}

}  // namespace oriel::rma
