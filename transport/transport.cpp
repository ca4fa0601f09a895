#include "transport/transport.hpp"

#include <algorithm>

#include "transport/checksum.hpp"

namespace oriel::transport {
namespace {

constexpr Duration tick_interval = std::chrono::microseconds(25);
constexpr Duration liveness_interval = std::chrono::milliseconds(100);

[[gnu::cold]] void drop(std::uint64_t& count_for_cause) { ++count_for_cause; }

}  // namespace

Peers& Transport::add_endpoint(const Party& party, std::vector<Path> paths) {
  for (const Path& path : paths) {
    if (std::find(drivers_.begin(), drivers_.end(), path.driver) == drivers_.end()) {
      drivers_.push_back(path.driver);
    }
  }
  return *endpoints_.emplace_back(std::make_unique<Peers>(*this, party, std::move(paths)));
}

Connection& Transport::add_connection(const Party& party, Rank peer, Path path) {
  const auto index = static_cast<std::uint32_t>(connections_.size());
  return *connections_.emplace_back(std::make_unique<Connection>(*this, party, index, peer, path));
}

bool Transport::poll(Time now) {
  now_ = now;
  if (unstamped_ != nullptr) std::exchange(unstamped_, nullptr)->start_measuring(now);
  const std::uint64_t sent_before = counters_.frames_sent;

  std::size_t received = 0;
  for (drivers::Driver* driver : drivers_) {
    const std::size_t count = driver->receive(arrivals_);
    if (count == 0) continue;
    transmitter_.gather();
    for (std::size_t i = 0; i < count; ++i) on_frame(std::move(arrivals_[i]));
    transmit();  // replies do not wait for the other drivers, or for the timers
    received += count;
    counters_.frames_received += count;
  }

  if (now >= next_tick_) {
    tick();
    if (received == 0 && now >= next_liveness_check_) check_liveness();
  }
  if (!ready_.empty()) transmit();
  return received != 0 || counters_.frames_sent != sent_before;
}

// A connection stays linked while it is served, so that its own writes do not queue it again.
void Transport::transmit() {
  transmitter_.gather();
  for (auto connection = ready_.begin(); connection != ready_.end();) {
    connection = connection->service() ? std::next(connection) : ready_.erase(connection);
  }
  transmitter_.finish();
}

void Transport::on_frame(pools::FragmentPtr frame) {
  Bytes body = frame->bytes();
  const auto* header = take<FrameHeader>(body);
  if (header == nullptr) return drop(counters_.dropped_malformed);
  if (header->crc != frame_crc(frame->bytes())) return drop(counters_.dropped_corrupt);
  if (header->version != wire_version) return drop(counters_.dropped_foreign);
  if (header->kind > FrameKind::closed) return drop(counters_.dropped_malformed);
  if (header->kind == FrameKind::hello) [[unlikely]]
    return on_hello(body);

  const std::size_t index = header->token & token_index_mask;
  if (index >= connections_.size() || !connections_[index]->accepts(header->token)) {
    return drop(counters_.dropped_wrong_key);
  }
  connections_[index]->on_frame(std::move(frame));
}

void Transport::on_hello(Bytes body) {
  const auto* hello = take<Hello>(body);
  if (hello == nullptr) {
    ++counters_.dropped_malformed;
  } else if (std::none_of(endpoints_.begin(), endpoints_.end(),
                          [&](const auto& peers) { return peers->on_hello(*hello); })) {
    ++counters_.dropped_wrong_key;
  }
}

void Transport::tick() {
  next_tick_ = now_ + tick_interval;
  for (auto connection = timed_.begin(); connection != timed_.end();) {
    const bool stays = connection->on_tick(now_) || connection->ready_hook.is_linked();
    connection = stays ? std::next(connection) : timed_.erase(connection);
  }
}

// A few at a time, so that the cost does not grow with the number of peers.
void Transport::check_liveness() noexcept {
  next_liveness_check_ = now_ + liveness_interval;
  for (std::size_t left = std::min<std::size_t>(connections_.size(), 16); left > 0; --left) {
    connections_[next_to_check_++ % connections_.size()]->check_liveness();
  }
}

}  // namespace oriel::transport
