#include "transport/transport.hpp"

#include <algorithm>

#include "transport/datagram/datagram_poller.hpp"
#include "transport/rdma/rdma_poller.hpp"
#include "transport/relay/relay_poller.hpp"

namespace oriel::transport {
namespace {

// The one place that tells the kinds of wire apart.
std::unique_ptr<Poller> make_poller(Peers& peers, const Path& path) {
  if (path.relay != nullptr) return std::make_unique<RelayPoller>(peers, *path.relay);
  if (path.device != nullptr) return std::make_unique<RdmaPoller>(peers, *path.device);
  if (path.mesh != nullptr) return std::make_unique<ShmPoller>(peers, *path.mesh);
  return std::make_unique<DatagramPoller>(peers.transport());
}

}  // namespace

Peers& Transport::add_endpoint(const EndpointParams& params, std::vector<Path> paths,
                               drivers::rdma::Device* device) {
  if (params.liveness.idle_timeout() != Duration()) {
    shortest_idle_timeout_ = std::min(shortest_idle_timeout_, params.liveness.idle_timeout());
  }
  // First contact may happen in a destructor, where growing the table could not throw.
  table_.reserve_more(paths.size());
  Peers& peers = *endpoints_.emplace_back(std::make_unique<Peers>(*this, params, std::move(paths)));
  for (Rank rank = 0; rank < peers.size(); ++rank) {
    // Nothing arrives on a loopback driver until this rank has sent to itself.
    const Path& path = peers.path_to(rank);
    const bool is_loopback = rank == peers.rank() && path.driver != nullptr;
    if (path.exists() && !is_loopback) poller_for(peers, path);
  }
  if (device != nullptr) poller_for(peers, {.device = device});
  return peers;
}

Poller& Transport::poller_for(Peers& peers, const Path& path) {
  for (const auto& poller : pollers_) {
    if (poller->adopt(peers, path)) return *poller;
  }
  shm_only_until_ = {};
  Poller& poller = *pollers_.emplace_back(make_poller(peers, path));
  poller.adopt(peers, path);
  return poller;
}

PeerId Transport::add_peer(Peers& endpoint, const EndpointParams& params, Rank rank,
                           const Path& path) {
  Poller& poller = poller_for(endpoint, path);
  return table_.add(
      [&](std::uint32_t slot) { return poller.make_connection(params, rank, path, slot); });
}

bool Transport::poll(Time now) {
  now_ = now;
  const std::uint64_t sent_before = counters_.frames_sent;
  if (now < shm_only_until_) {
    receive_from(*shm_poller_);
  } else {
    poll_all_wires();
  }
  transmit();
  return std::exchange(has_progressed_, false) || counters_.frames_sent != sent_before;
}

[[gnu::always_inline]] inline std::size_t Transport::receive_from(Poller& poller) {
  const std::size_t count = poller.poll(now_);
  if (count == 0) return 0;
  transmit();  // replies do not wait for the other pollers, or for the timers
  counters_.frames_received += count;
  has_progressed_ = true;
  return count;
}

[[gnu::always_inline]] inline void Transport::poll_all_wires() {
  for (const auto& poller : pollers_) {
    if (receive_from(*poller) != 0 && poller.get() != shm_poller_) last_network_frame_ = now_;
  }
  if (now_ >= next_tick_) tick();
  if (shm_poller_ == nullptr) return;
  if (pollers_.size() == 1) {
    shm_only_until_ = next_tick_;
  } else if (has_costly_wire_) {
    postpone_network();
  }
}

// A system call takes as long as a round trip in shared memory. So while neighbours are sending and
// the network is silent, a wire that needs one is asked less often. That adds at most an eighth of
// the silence to the next frame's delay.
void Transport::postpone_network() noexcept {
  constexpr Duration longest_gap = std::chrono::microseconds(16);
  has_local_work_ |=
      std::exchange(frames_seen_, counters_.frames_received) != counters_.frames_received;
  if (!std::exchange(has_local_work_, false)) return;
  const Duration gap = std::min((now_ - last_network_frame_) / 8, longest_gap);
  shm_only_until_ = std::min(now_ + gap, next_tick_);
}

// A connection stays linked while it is served, so that its own writes do not queue it again.
[[gnu::noinline]] void Transport::serve_ready() {
  transmitter_.gather();
  for (auto connection = ready_.begin(); connection != ready_.end();) {
    connection = connection->service() ? std::next(connection) : ready_.erase(connection);
  }
  transmitter_.finish();
}

void Transport::arm() {
  shm_only_until_ = next_tick_ = {};
  for (const auto& poller : pollers_) poller->arm();
}

// A connection that stays ready waits for something that no frame announces, such as a free buffer.
void Transport::add_wakeups(Wakeups& wakeups) const {
  for (const auto& poller : pollers_) poller->add_wakeups(wakeups);
  wakeups.needs_polling |= !ready_.empty() || reaper_.has_backlog();
  Time first = liveness_wakeup_;
  for (const Connection& connection : timed_) {
    const Time timeout = connection.next_timeout();
    if (timeout == Time()) {
      wakeups.needs_polling = true;
    } else {
      first = std::min(first, timeout);
    }
  }
  wakeups.add_deadline(std::max(first, next_tick_));
}

[[gnu::noinline]] bool Transport::is_at_frame_quota() const noexcept {
  if (!frame_quota_) return false;
  std::size_t held = 0;
  for (const Connection& connection : timed_) held += connection.stats().frames_in_flight;
  return held >= *frame_quota_;
}

[[gnu::noinline]] void Transport::tick() {
  next_tick_ = now_ + std::chrono::microseconds(25);
  reaper_.on_tick(now_);
  for (const auto& poller : pollers_) poller->on_tick(now_);
  for (auto connection = timed_.begin(); connection != timed_.end();) {
    const bool stays = connection->on_tick(now_) || connection->ready_hook.is_linked();
    connection = stays ? std::next(connection) : timed_.erase(connection);
  }
  if (now_ >= next_liveness_check_) check_liveness();
}

// Peers are checked in batches, so that the cost of a poll does not grow with their number. A round
// of all of them takes a sixteenth of the idle timeout at most.
//
// Waking for a check is most of what an idle rank costs. So if one batch covers every peer and no
// frame has moved since the last check, a sleeper may be late for the next.
void Transport::check_liveness() noexcept {
  constexpr std::size_t batch = 16;
  const auto count = static_cast<Duration::rep>(std::max(table_.size(), batch));
  const auto after = [&](int milliseconds) {
    return now_ + std::min<Duration>(std::chrono::milliseconds(milliseconds),
                                     shortest_idle_timeout_ / count);
  };
  const std::uint64_t frames = counters_.frames_sent + counters_.frames_received;
  const bool is_quiet = std::exchange(frames_at_liveness_check_, frames) == frames;
  next_liveness_check_ = after(100);
  liveness_wakeup_ = after(is_quiet && table_.size() <= batch ? 250 : 100);
  for (std::size_t left = table_.slot_count(), checked = 0; left > 0 && checked < batch; --left) {
    Connection* connection = table_.at(next_to_check_++ % table_.slot_count());
    if (connection == nullptr) continue;
    checked += connection->error() == success ? 1 : 0;
    connection->check_liveness();
  }
  last_liveness_check_ = now_;
}

}  // namespace oriel::transport
