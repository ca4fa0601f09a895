// A desk's life: its start, its polls and its end.
#include "dataplane/daemon/client_session.hpp"

#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {
namespace {

transport::EndpointParams params_of(const AttachRequest& application,
                                    transport::Receiver& receiver) {
  const Config& config = application.config;
  return {{config.secret(), config.rank, application.meeting, transport::Identity::random_nonce()},
          receiver,
          config.join_timeout,
          config.role,
          rma::MemoryQuota::limit,
          config.liveness};
}

}  // namespace

ClientSession::ClientSession(Program program, drivers::dpdk::Switch& lines)
    : program_(std::move(program)),
      line_(program_.line),
      in_(line_.commands),
      out_(line_.completions),
      plug_(program_.outlet, lines),
      transport_(program_.outlet.pool(), program_.outlet.counters),
      peers_(transport_.add_endpoint(params_of(program_.application, *this), plug_.paths,
                                     program_.outlet.device())),
      by_rank_(peers_.size()),
      landings_(line_, program_.arena, peers_.size()),
      lodgings_(peers_, program_.arena) {}

// The program may still count on its locks, so none passes to a waiter whose writes are parked.
ClientSession::~ClientSession() {
  lodgings_.withdraw_all();
  for (const auto& peer : by_rank_) {
    if (!peer) continue;
    peers_.find(peer->rank)->bulk().cancel_fetch();
    lodgings_.on_lost(peer->rank);
  }
}

bool ClientSession::poll(Time now) {
  bool moved = take_commands();
  moved |= transport_.poll(now);
  if (now >= next_report_) [[unlikely]]
    report_deliveries();
  return settle() || moved;
}

bool ClientSession::has_wound_down() noexcept {
  if (in_.empty()) commands_left_ = 0;
  return commands_left_ == 0;
}

bool ClientSession::is_drained() {
  if (!has_wound_down()) return false;
  for (Rank rank = 0; rank < peers_.size(); ++rank) {
    const transport::Connection* connection = peers_.find(rank);
    if (connection != nullptr && connection->error() == success &&
        (connection->has_unsent() || connection->stats().frames_in_flight != 0)) {
      return false;
    }
  }
  report_deliveries();
  return !is_heard_ || out_.waiting_bytes() == 0;
}

void ClientSession::close() noexcept {
  commands_left_ = 0;
  peers_.close();
}

void ClientSession::cut_off() {
  for (Rank rank = 0; rank < peers_.size(); ++rank) {
    if (transport::Connection* connection = peers_.find(rank))
      connection->fail(Errc::dataplane_lost);
  }
  transport_.poll(transport_.now());
}

void ClientSession::describe(const telemetry::Report& report) const {
  telemetry::Report own{report.rows, report.owner};
  own.owner.insert(own.owner.end(), program_.labels.begin(), program_.labels.end());
  own.add({"client",
           {},
           {{"commands_total", in_.read()},
            {"completions_total", out_.written()},
            {"bytes_placed_total", landings_.bytes_placed()},
            {"backlog_bytes", out_.waiting_bytes()},
            {"steered", program_.outlet.is_steered() ? 1 : 0}}});
  own.add(transport::port_row(program_.application.config.wire, transport_.counters(),
                              transport_.pool()));
  transport::describe_peers(peers_, own);
  lodgings_.describe(own);
}

}  // namespace oriel::dataplane
