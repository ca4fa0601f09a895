#include "transport/relay/relay.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <thread>

#include "drivers/local_socket.hpp"

namespace oriel::transport {

Relay::Relay(Resources resources)
    : resources_(std::move(resources)),
      shared_(*reinterpret_cast<RelaySegment*>(resources_.segment.bytes().data())),
      out_(shared_.commands),
      in_(shared_.completions) {}

void Relay::on_echo() noexcept {
  ++echoes_;
  while (!retained_.empty() && has_echoed(retained_.front().first)) retained_.pop_front();
}

bool Relay::detect_loss() {
  if (error_ != success || !drivers::has_hung_up(socket()) || !in_.empty()) return false;
  error_ = Errc::dataplane_lost;
  hang_up();
  retained_.clear();
  return true;
}

// A dataplane that was only stopped may wake up later, and must then neither read nor write memory
// that the program has reused.
void Relay::hang_up() noexcept {
  copy_in_segments_if([](const Unread&) { return true; });
  shared_.revocations.fetch_add(1);
  arena().stop_reusing();
  ::shutdown(socket().get(), SHUT_RDWR);
}

void Relay::wake_dataplane() noexcept {
  std::atomic<std::uint32_t>& is_asleep = shared_.is_dataplane_asleep;
  if (is_asleep.load(std::memory_order_relaxed) != 0 && is_asleep.exchange(0) != 0) [[unlikely]]
    ::eventfd_write(resources_.eventfd.get(), 1);
}

bool Relay::has_room() noexcept {
  if (out_.is_clear()) [[likely]]
    return true;
  out_.ring().await_reader();
  return false;
}

// The dataplane can read only the arena, so other memory is copied into the ring.
bool Relay::send_frame(RelayHeader header, Bytes runs, const ZeroCopySegment& segment) {
  const Bytes tail = segment.bytes;
  const std::size_t size = sizeof header + runs.size() + tail.size();
  const auto write_runs = [&](std::byte* at) {
    at = write(at, header);
    copy_bytes(at, runs);
    return at + runs.size();
  };
  const auto offset = !tail.empty() && out_.is_clear() ? arena().offset_of(tail) : std::nullopt;
  if (offset) {
    if (unread_.full()) drop_read_segments();
    unread_.push_back({next_ticket(), header.peer, segment, write_runs(out_.ring().frame())});
    out_.ring().publish(size, *offset + 1, tail.size());
  } else {
    out_.write(size, [&](std::byte* start) {
      copy_bytes(write_runs(start), tail);
      return start + size;
    });
  }
  wake_dataplane();
  return offset.has_value();
}

void Relay::drop_read_segments() noexcept {
  while (!unread_.empty() && out_.ring().is_read(unread_.front().ticket)) unread_.pop_front();
}

bool Relay::is_released(Ticket ticket) noexcept {
  drop_read_segments();
  if (unread_.empty() || ticket < unread_.front().ticket) return true;
  out_.ring().await_reader();
  return false;
}

// The dataplane reads the address again after its copy, and if it has been cleared, copies from the
// ring instead.
template <class Predicate>
void Relay::copy_in_segments_if(Predicate is_chosen) noexcept {
  drop_read_segments();
  const auto copy_in = [&](const Unread& frame) {
    if (!is_chosen(frame)) return false;
    copy_bytes(frame.reserved, frame.segment.bytes);
    out_.ring().move_remote_buffer(frame.ticket, nullptr);
    return true;
  };
  unread_.erase(std::remove_if(unread_.begin(), unread_.end(), copy_in), unread_.end());
}

void Relay::copy_in_segments_of(const void* owner) noexcept {
  copy_in_segments_if([owner](const Unread& frame) { return frame.segment.owner == owner; });
}

void Relay::copy_in_segments_for(Rank peer) noexcept {
  copy_in_segments_if([peer](const Unread& frame) { return frame.peer == peer; });
}

void Relay::drop_segments_for(Rank peer) noexcept {
  const auto is_dropped = [peer](const Unread& frame) { return frame.peer == peer; };
  unread_.erase(std::remove_if(unread_.begin(), unread_.end(), is_dropped), unread_.end());
}

// This waits for the copy of one frame at most, unless the dataplane is stopped in the middle of
// it.
void Relay::begin_revocation() noexcept {
  if (error_ != success) return;
  shared_.revocations.fetch_add(1);
  if (shared_.is_placing.load() == 0) return;
  const Time deadline = Clock::now() + timeout();
  while (shared_.is_placing.load() != 0 && !drivers::has_hung_up(socket())) {
    if (Clock::now() >= deadline) return hang_up();
    std::this_thread::yield();
  }
}

}  // namespace oriel::transport
