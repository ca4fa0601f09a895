#include "transport/relay/relay.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <thread>

#include "drivers/local_socket.hpp"
#include "transport/relay/relay_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

Relay::Relay(Resources attached)
    : attached_(std::move(attached)),
      line_(*reinterpret_cast<RelaySegment*>(attached_.line.bytes().data())),
      out_(line_.commands),
      in_(line_.completions) {}

std::size_t Relay::receive() {
  if (error_ != success) return 0;
  if (out_.drain()) wake_dataplane();
  std::size_t count = 0;
  for (; count < drivers::burst_size && !in_.empty(); ++count) {
    const drivers::shm::RingReader::Label label = in_.label();
    on_completion(in_.frame(label));
    in_.pop(label);
  }
  if (count != 0 && in_.take_request_to_wake()) wake_dataplane();
  return count;
}

void Relay::on_completion(Bytes note) {
  const RelayHeader& header = *take<RelayHeader>(note);
  if (header.kind == RelayOp::echo) {
    ++echoes_;
    while (!kept_.empty() && has_echoed(kept_.front().first)) kept_.pop_front();
  } else {
    static_cast<RelayConnection&>(peers_->connection_to(header.peer)).on_note(header, note);
  }
}

// What the dataplane wrote before it went is delivered first.
void Relay::on_tick(Time now) {
  if (now < next_check_ || error_ != success) return;
  next_check_ = now + std::chrono::milliseconds(50);
  if (drivers::has_hung_up(attached_.socket) && in_.empty()) give_up();
}

void Relay::give_up() {
  error_ = Errc::dataplane_lost;
  hang_up();
  kept_.clear();
  for (Rank rank = 0; rank < peers_->size(); ++rank) {
    Connection* connection = peers_->find(rank);
    if (connection != nullptr && peers_->path_to(rank).relay != nullptr) connection->fail(error_);
  }
  peers_->receiver().on_disconnected(error_);
  peers_->transport().note_progress();
}

// A dataplane that was only stopped may wake up later, and must then find nothing to read or write
// that the program has other uses for.
void Relay::hang_up() noexcept {
  take_back_if([](const Lent&) { return true; });
  line_.revocations.fetch_add(1);
  arena().stop_reusing();
  ::shutdown(attached_.socket.get(), SHUT_RDWR);
}

void Relay::wake_dataplane() noexcept {
  std::atomic<std::uint32_t>& is_asleep = line_.is_dataplane_asleep;
  if (is_asleep.load(std::memory_order_relaxed) != 0 && is_asleep.exchange(0) != 0) [[unlikely]]
    ::eventfd_write(attached_.bell.get(), 1);
}

bool Relay::has_room() noexcept {
  if (out_.is_clear()) [[likely]]
    return true;
  out_.ring().await_reader();
  return false;
}

// Other memory than the arena's is staged in the ring.
void Relay::send_frame(RelayHeader header, Bytes runs, const ZeroCopySegment& segment) {
  const Bytes attached = segment.bytes;
  const std::size_t size = sizeof header + runs.size() + attached.size();
  const auto write_runs = [&](std::byte* at) {
    at = write(at, header);
    copy_bytes(at, runs);
    return at + runs.size();
  };
  const auto offset =
      !attached.empty() && out_.is_clear() ? arena().offset_of(attached) : std::nullopt;
  if (offset) {
    if (lent_.full()) forget_returned_loans();
    lent_.push_back({next_ticket(), header.peer, segment, write_runs(out_.ring().frame())});
    out_.ring().publish(size, *offset + 1, attached.size());
    ++peers_->transport().counters().frames_attached;
  } else {
    out_.write(size, [&](std::byte* start) {
      copy_bytes(write_runs(start), attached);
      return start + size;
    });
  }
  wake_dataplane();
}

void Relay::forget_returned_loans() noexcept {
  while (!lent_.empty() && out_.ring().is_read(lent_.front().ticket)) lent_.pop_front();
}

bool Relay::is_released(Ticket ticket) noexcept {
  forget_returned_loans();
  if (lent_.empty() || ticket < lent_.front().ticket) {
    peers_->transport().note_progress();
    return true;
  }
  out_.ring().await_reader();
  return false;
}

// The dataplane looks at the address again after its copy, and starts over if that has gone.
template <class Chosen>
void Relay::take_back_if(Chosen is_chosen) noexcept {
  forget_returned_loans();
  const auto is_taken = [&](const Lent& lent) {
    if (!is_chosen(lent)) return false;
    copy_bytes(lent.room, lent.segment.bytes);
    out_.ring().move_remote_buffer(lent.ticket, nullptr);
    return true;
  };
  lent_.erase(std::remove_if(lent_.begin(), lent_.end(), is_taken), lent_.end());
}

void Relay::take_back(const void* owner) noexcept {
  take_back_if([owner](const Lent& lent) { return lent.segment.owner == owner; });
}

void Relay::take_back_from(Rank peer) noexcept {
  take_back_if([peer](const Lent& lent) { return lent.peer == peer; });
}

void Relay::forget_loans_to(Rank peer) noexcept {
  const auto is_void = [peer](const Lent& lent) { return lent.peer == peer; };
  lent_.erase(std::remove_if(lent_.begin(), lent_.end(), is_void), lent_.end());
}

// The wait is for one frame's copy, unless the dataplane stops in the middle of it.
void Relay::begin_recall() noexcept {
  if (error_ != success) return;
  line_.revocations.fetch_add(1);
  if (line_.is_placing.load() == 0) return;
  const Time deadline = Clock::now() + timeout();
  while (line_.is_placing.load() != 0 && !drivers::has_hung_up(attached_.socket)) {
    if (Clock::now() >= deadline) return hang_up();
    std::this_thread::yield();
  }
}

}  // namespace oriel::transport
