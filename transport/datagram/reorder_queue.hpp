// Buffers the frames that arrive out of order, until the gap before them is filled.
#pragma once

#include <algorithm>
#include <array>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <deque>
#include <memory>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// The body of a bare ACK.
using Sack = boost::container::static_vector<SackBlock, SackBlock::most_in_ack>;

/// Each operation takes constant time, however many frames wait. Without a gap it holds no memory.
class ReorderQueue {
 public:
  /// The cumulative ACK: every frame before this one has been delivered.
  [[nodiscard]] Sequence expected() const noexcept { return expected_; }
  [[nodiscard]] bool empty() const noexcept { return buffer_ == nullptr; }

  /// Buffers a frame that follows `expected()`, within the credit. Returns false for a duplicate.
  bool insert(Sequence sequence, pools::FragmentPtr frame) {
    if (empty()) buffer_ = std::make_unique<Buffer>();
    const std::size_t index = index_of(sequence);
    while (buffer_->blocks.size() <= index) buffer_->blocks.emplace_back();
    move_to_front(SackBlock::start_of(sequence));

    Block& block = buffer_->blocks[index];
    pools::FragmentPtr& slot = block.frames[sequence % SackBlock::frames];
    if (slot) return false;
    slot = std::move(frame);
    block.arrived |= std::uint64_t{1} << sequence % SackBlock::frames;
    ++buffer_->count;
    return true;
  }

  /// Counts the expected frame as delivered, and returns its successor if that is buffered.
  pools::FragmentPtr advance() noexcept {
    ++expected_;
    return empty() ? nullptr : take_expected();
  }

  /// The blocks in which frames have arrived most lately. Each is thus reported in several ACKs, in
  /// case some are lost.
  [[nodiscard]] Sack sack() const noexcept {
    Sack sack;
    if (empty()) return sack;
    for (const Sequence first : buffer_->recent) {
      if (precedes(first, SackBlock::start_of(expected_))) continue;
      sack.push_back({first, buffer_->blocks[index_of(first)].arrived});
    }
    return sack;
  }

  void drop_buffered() noexcept { buffer_.reset(); }
  void reset() noexcept {
    drop_buffered();
    expected_ = first_sequence;
  }

 private:
  struct Block {
    std::uint64_t arrived = 0;
    std::array<pools::FragmentPtr, SackBlock::frames> frames;
  };
  struct Buffer {
    std::deque<Block> blocks;  // from the one that holds `expected_`
    boost::container::static_vector<Sequence, SackBlock::most_in_ack> recent;  // latest first
    std::size_t count = 0;
  };

  [[nodiscard]] std::size_t index_of(Sequence sequence) const noexcept {
    return (sequence - SackBlock::start_of(expected_)) / SackBlock::frames;
  }
  void move_to_front(Sequence first) noexcept {
    auto& recent = buffer_->recent;
    auto place = std::find(recent.begin(), recent.end(), first);
    if (place == recent.end()) {
      if (recent.size() < SackBlock::most_in_ack) recent.emplace_back();
      place = recent.end() - 1;
    }
    std::move_backward(recent.begin(), place, place + 1);
    recent.front() = first;
  }
  [[gnu::noinline]] pools::FragmentPtr take_expected() noexcept {
    const std::size_t place = expected_ % SackBlock::frames;
    if (place == 0) buffer_->blocks.pop_front();
    pools::FragmentPtr frame = std::move(buffer_->blocks.front().frames[place]);
    if (frame && --buffer_->count == 0) buffer_.reset();
    return frame;
  }

  std::unique_ptr<Buffer> buffer_;
  Sequence expected_ = first_sequence;
};

}  // namespace oriel::transport
