// A session's start, its poll and its shutdown.
#include "dataplane/daemon/client_session.hpp"

#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {
namespace {

transport::EndpointParams params_of(const AttachRequest& request, transport::Receiver& receiver) {
  const Config& config = request.config;
  return {{config.secret(), config.rank, request.generation, transport::Identity::random_nonce()},
          receiver,
          config.join_timeout,
          config.role,
          rma::MemoryQuota::limit,
          config.liveness};
}

}  // namespace

ClientSession::ClientSession(Client client, drivers::dpdk::Switch& core_switch)
    : client_(std::move(client)),
      segment_(*reinterpret_cast<transport::RelaySegment*>(client_.rings.bytes().data())),
      commands_(segment_.commands),
      completions_(segment_.completions),
      drivers_(client_.port, core_switch),
      transport_(client_.port.pool(), client_.port.counters),
      peers_(transport_.add_endpoint(params_of(client_.request, *this), drivers_.paths,
                                     client_.port.device())),
      by_rank_(peers_.size()),
      placement_(segment_, client_.arena.bytes(), peers_.size()),
      windows_(peers_, client_.arena.bytes()) {}

// The windows are withdrawn first. The client may still rely on its locks, so none may pass to a
// waiter whose writes are parked.
ClientSession::~ClientSession() {
  windows_.withdraw_all();
  for (const auto& peer : by_rank_) {
    if (!peer) continue;
    peers_.connection_to(peer->rank).bulk().cancel_fetch();
    windows_.on_lost(peer->rank);
  }
}

Engine::Activity ClientSession::poll(Time now) {
  bool has_worked = take_commands();
  const bool has_moved = transport_.poll(now);
  if ((client_.arena.has_faulted() || client_.rings.has_faulted()) && drop_reason_ == nullptr)
      [[unlikely]] {
    drop("memory that it shares is not committed, and the host is at its commit limit");
    abort();
  }
  if (now >= next_report_) [[unlikely]]
    report_deliveries();
  has_worked |= flush_completions();
  if (!has_worked && !has_moved) return Engine::Activity::none;

  const std::uint64_t frames =
      transport_.counters().frames_sent + transport_.counters().frames_received;
  const std::uint64_t keepalives = transport_.keepalives();
  const std::uint64_t new_frames = frames - std::exchange(frames_seen_, frames);
  const std::uint64_t new_keepalives = keepalives - std::exchange(keepalives_seen_, keepalives);
  has_worked |= new_keepalives == 0 || new_frames != new_keepalives;
  return has_worked ? Engine::Activity::work : Engine::Activity::keepalives;
}

void ClientSession::arm() {
  is_newly_armed_ = segment_.is_dataplane_asleep.exchange(1) == 0;
  transport_.arm();
}

void ClientSession::add_wakeups(transport::Wakeups& wakeups) const {
  transport_.add_wakeups(wakeups);
  if (is_newly_armed_) wakeups.add_second_look(transport_.now());
  wakeups.needs_polling |= !awaiting_credit_.empty() ||
                           (is_client_reading_ && completions_.waiting_bytes() != 0) ||
                           (commands_left_ != 0 && !commands_.empty());
}

bool ClientSession::is_quiesced() noexcept {
  if (commands_.empty()) commands_left_ = 0;
  return commands_left_ == 0;
}

bool ClientSession::is_drained() {
  if (!is_quiesced()) return false;
  for (Rank rank = 0; rank < peers_.size(); ++rank) {
    const transport::Connection* connection = peers_.find(rank);
    if (connection != nullptr && connection->error() == success &&
        (connection->has_unsent() || connection->stats().frames_in_flight != 0)) {
      return false;
    }
  }
  report_deliveries();
  return !is_client_reading_ || completions_.waiting_bytes() == 0;
}

void ClientSession::close() noexcept {
  commands_left_ = 0;
  peers_.close();
}

void ClientSession::abort() {
  for (Rank rank = 0; rank < peers_.size(); ++rank) {
    if (transport::Connection* connection = peers_.find(rank))
      connection->fail(Errc::dataplane_lost);
  }
  transport_.poll(transport_.now());
}

void ClientSession::describe(const telemetry::Report& report) const {
  telemetry::Report own{report.rows, report.owner};
  own.owner.insert(own.owner.end(), client_.labels.begin(), client_.labels.end());
  own.add({"client",
           {},
           {{"commands_total", commands_.read()},
            {"completions_total", completions_.written()},
            {"bytes_placed_total", placement_.bytes_placed()},
            {"backlog_bytes", completions_.waiting_bytes()},
            {"steered", client_.port.is_steered() ? 1 : 0}}});
  own.add(
      transport::port_row(client_.request.config.wire, transport_.counters(), transport_.pool()));
  transport::describe_peers(peers_, own);
  windows_.describe(own);
}

}  // namespace oriel::dataplane
