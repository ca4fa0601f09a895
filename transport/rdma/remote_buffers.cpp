#include "transport/rdma/remote_buffers.hpp"

#include <algorithm>

namespace oriel::transport {

using Use = pools::RegistrationCache::Use;

std::size_t RemoteBufferTable::prepare(Bytes rest) {
  if (!forwardings_pin_) {
    forwardings_pin_ =
        device_.pin(std::as_bytes(std::span(forwardings_)), drivers::rdma::Rights::buffer);
  }
  const Bytes piece = rest.first(std::min(rest.size(), max_rdma_remote_buffer));
  prepared_ = forwardings_pin_ ? device_.cache().lease(piece, Use::read) : nullptr;
  return prepared_ ? piece.size() : 0;
}

RemoteBufferDescriptor RemoteBufferTable::offer(Sequence sequence,
                                                const ZeroCopySegment& segment) noexcept {
  Forwarding& forwarding = forwardings_[offers_made_++ % max_offered] = {};
  offered_.push_back({sequence, segment, &forwarding, std::move(prepared_)});
  return {WirePlace::of(offered_.back().pin->place_of(segment.bytes.data())),
          static_cast<std::uint32_t>(segment.bytes.size()),
          WirePlace::of(forwardings_pin_->place_of(&forwarding))};
}

bool RemoteBufferTable::release(Sequence acknowledged) noexcept {
  const std::size_t before = offered_.size();
  while (!is_released(acknowledged - 1)) offered_.erase(offered_.begin());
  return offered_.size() != before;
}

bool RemoteBufferTable::relocate(const void* owner, Relocation& relocation) noexcept {
  for (Offered& offered : offered_) {
    if (offered.segment.owner != owner) continue;
    Bytes& bytes = offered.segment.bytes;
    bytes = {relocation.move(bytes.data()), bytes.size()};
    offered.first_pin = std::exchange(offered.pin, device_.cache().lease(bytes, Use::read));
    if (!offered.pin) return false;
    offered.forwarding->bytes = WirePlace::of(offered.pin->place_of(bytes.data()));
    __sync_synchronize();
    offered.forwarding->has_moved = 1;
    __sync_synchronize();
  }
  return true;
}

bool RemoteBufferReader::fetch(const RemoteBufferDescriptor& descriptor, MutableBytes to) {
  const bool is_there = stage_ == Stage::done && to.data() == to_.data() && to.size() == to_.size();
  cancel();
  if (is_there || to.empty()) return true;
  stage_ = Stage::reading;
  descriptor_ = descriptor;
  to_ = to;
  pin_ = link_.device().cache().lease(to, Use::write);
  requested_ = 0;
  has_followed_ = false;
  advance();
  return false;
}

// Returns whether all reads have completed, and the queue has room for another.
bool RemoteBufferReader::post_reads() noexcept {
  while (requested_ < to_.size()) {
    const std::size_t size = link_.memory.read_some(descriptor_.bytes.place() + requested_,
                                                    to_.subspan(requested_), pin_.get(), reads_);
    if (size == 0) return false;
    requested_ += size;
  }
  return reads_.pending == 0 && link_.memory.has_room();
}

// The forwarding is read once more after it is seen to be set, as that read may have been torn.
bool RemoteBufferReader::advance() noexcept {
  if (reads_.was_refused)
    link_.fail(Errc::peer_lost);  // the sender revokes its key only as it ends
  if (link_.error() != success) cancel();
  const auto read_forwarding = [this](Stage next) {
    link_.memory.read(descriptor_.forwarding.place(), &forwarding_, sizeof forwarding_, reads_);
    stage_ = next;
  };
  if (stage_ == Stage::checking && reads_.pending == 0) {
    if (forwarding_.has_moved == 0 || has_followed_) {
      stage_ = Stage::done;
    } else if (link_.memory.has_room()) {
      read_forwarding(Stage::following);
    }
  } else if (stage_ == Stage::following && reads_.pending == 0) {
    descriptor_.bytes = forwarding_.bytes;
    has_followed_ = true;
    requested_ = 0;
    stage_ = Stage::reading;
  }
  if (stage_ == Stage::reading && post_reads()) read_forwarding(Stage::checking);
  // Even a cancelled read needs the sender's pin, so the frame is not acknowledged before it ends.
  return reads_.pending != 0 || (stage_ != Stage::idle && stage_ != Stage::done);
}

void RemoteBufferReader::cancel() noexcept {
  link_.memory.recall(reads_);
  pin_.reset();
  stage_ = Stage::idle;
}

}  // namespace oriel::transport
