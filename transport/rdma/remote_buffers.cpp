#include "transport/rdma/remote_buffers.hpp"

#include <algorithm>

namespace oriel::transport {

using Use = pools::RegistrationCache::Use;

std::size_t RemoteBufferTable::prepare(Bytes rest) {
  // The frames behind a loan wait until it has been read.
  if (!forwardings_pin_) {
    forwardings_pin_ =
        device_.pin(std::as_bytes(std::span(forwardings_)), drivers::rdma::Rights::buffer);
  }
  const Bytes piece = rest.first(std::min(rest.size(), max_rdma_remote_buffer));
  prepared_ = forwardings_pin_ ? device_.cache().lease(piece, Use::read) : nullptr;
  return prepared_ ? piece.size() : 0;
}

RemoteBufferDescriptor RemoteBufferTable::lend(Sequence sequence,
                                               const ZeroCopySegment& loan) noexcept {
  Forwarding& forwarding = forwardings_[loans_made_++ % most_loans] = {};
  lent_.push_back({sequence, loan, &forwarding, std::move(prepared_)});
  return {WirePlace::of(lent_.back().pin->place_of(loan.bytes.data())),
          static_cast<std::uint32_t>(loan.bytes.size()),
          WirePlace::of(forwardings_pin_->place_of(&forwarding))};
}

bool RemoteBufferTable::take_back(Sequence acknowledged) noexcept {
  const std::size_t before = lent_.size();
  while (!is_released(acknowledged - 1)) lent_.erase(lent_.begin());
  return lent_.size() != before;
}

const std::byte* RemoteBufferTable::first_attached(const void* owner) const noexcept {
  const auto found =
      std::ranges::find(lent_, owner, [](const Lent& lent) { return lent.loan.owner; });
  return found != lent_.end() ? found->loan.bytes.data() : nullptr;
}

bool RemoteBufferTable::move(const void* owner, const std::byte* from,
                             const std::byte* to) noexcept {
  for (Lent& lent : lent_) {
    if (lent.loan.owner != owner) continue;
    Bytes& bytes = lent.loan.bytes;
    bytes = {to + (bytes.data() - from), bytes.size()};
    lent.first_pin = std::exchange(lent.pin, device_.cache().lease(bytes, Use::read));
    if (!lent.pin) return false;
    lent.forwarding->bytes = WirePlace::of(lent.pin->place_of(bytes.data()));
    __sync_synchronize();
    lent.forwarding->has_moved = 1;
    __sync_synchronize();
  }
  return true;
}

bool RemoteBufferReader::take(const RemoteBufferDescriptor& note, MutableBytes to) {
  const bool is_there = stage_ == Stage::done && to.data() == to_.data() && to.size() == to_.size();
  recall();
  if (is_there || to.empty()) return true;
  stage_ = Stage::reading;
  note_ = note;
  to_ = to;
  pin_ = link_.device().cache().lease(to, Use::write);
  asked_ = 0;
  has_followed_ = false;
  advance();
  return false;
}

// Returns whether all have come, and there is room to ask for more.
bool RemoteBufferReader::ask_for_bytes() noexcept {
  while (asked_ < to_.size()) {
    const std::size_t size = link_.memory.read_some(note_.bytes.place() + asked_,
                                                    to_.subspan(asked_), pin_.get(), receipt_);
    if (size == 0) return false;
    asked_ += size;
  }
  return receipt_.pending == 0 && link_.memory.has_room();
}

// The forwarding is read once more after it is seen to be set, as that read may have been torn.
bool RemoteBufferReader::advance() noexcept {
  if (receipt_.was_refused) link_.fail(Errc::peer_lost);  // a lender revokes only as it ends
  if (link_.error() != success) recall();
  const auto read_forwarding = [this](Stage next) {
    link_.memory.read(note_.forwarding.place(), &forwarding_, sizeof forwarding_, receipt_);
    stage_ = next;
  };
  if (stage_ == Stage::checking && receipt_.pending == 0) {
    if (forwarding_.has_moved == 0 || has_followed_) {
      stage_ = Stage::done;
    } else if (link_.memory.has_room()) {
      read_forwarding(Stage::following);
    }
  } else if (stage_ == Stage::following && receipt_.pending == 0) {
    note_.bytes = forwarding_.bytes;
    has_followed_ = true;
    asked_ = 0;
    stage_ = Stage::reading;
  }
  if (stage_ == Stage::reading && ask_for_bytes()) read_forwarding(Stage::checking);
  // Even a recalled read needs the lender's pin, so the loan cannot be returned before it ends.
  return receipt_.pending != 0 || (stage_ != Stage::idle && stage_ != Stage::done);
}

void RemoteBufferReader::recall() noexcept {
  link_.memory.recall(receipt_);
  pin_.reset();
  stage_ = Stage::idle;
}

}  // namespace oriel::transport
