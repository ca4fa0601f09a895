// Turns what arrives from a client's peers into completions, and applies backpressure.
#include "dataplane/daemon/client_session.hpp"
#include "match/records.hpp"
#include "transport/rdma/rdma_format.hpp"

namespace oriel::dataplane {

using transport::Backpressure;
using transport::Connection;
using transport::RelayHeader;
using transport::RelayOp;
using transport::RunHeader;

constexpr std::size_t backlog_to_slow = std::size_t{1} << 20;
constexpr std::size_t backlog_to_stop = std::size_t{8} << 20;

void ClientSession::on_opened(Connection& connection) {
  std::unique_ptr<Peer>& peer = by_rank_[connection.peer()];
  if (!peer) peer = std::make_unique<Peer>();
  peer->rank = connection.peer();
  peer->tx_queue.emplace(connection);
  ++peer->generation;
  notify(peer->header(RelayOp::opened),
         transport::Le16(static_cast<std::uint16_t>(connection.max_payload())));
  apply_backpressure(connection, *peer);
}

void ClientSession::on_lost(Rank rank, Errc cause) {
  if (Peer* peer = by_rank_[rank].get()) {
    peers_.find(rank)->bulk().cancel_fetch();
    report_delivery(*peer);
    peer->tx_queue.reset();
    peer->fetch_buffer = std::vector<std::byte>();
    peer->credit_hook.unlink();
  }
  placement_.forget(rank);
  // Releasing the peer's locks would reveal its loss to their waiters, so that is hidden too. A
  // server must release them regardless, since the rank may pass to a new client.
  const bool admits_clients = peers_.role() == transport::Role::server && !peers_.is_closing();
  if (!hides_losses_ || admits_clients) windows_.on_lost(rank);
  if (hides_losses_) return;
  if (peers_.find(rank)->has_peer_left())
    notify({RelayOp::left, 0, static_cast<std::uint16_t>(rank)});
  notify({RelayOp::lost, static_cast<std::uint8_t>(cause), static_cast<std::uint16_t>(rank)});
}

bool ClientSession::on_run(Connection& from, const RunHeader& run, Bytes records,
                           pools::Fragment* /*frame*/) {
  const OffloadedWindows::Served served = windows_.serve(from, run, records);
  if (served != OffloadedWindows::Served::no) return served == OffloadedWindows::Served::yes;
  if (!is_client_reading_) return true;
  return from.bulk().remote_buffer_size() == 0 ? forward(from, run, records)
                                               : forward_remote_buffer(from, run, records);
}

// The run has been acknowledged, so if the ring is full it must wait on the heap.
bool ClientSession::forward(Connection& from, RunHeader run, Bytes records) {
  Peer& peer = *by_rank_[from.peer()];
  const std::size_t before = completions_.waiting_bytes();
  bool is_valid = true;
  completions_.write(sizeof(RelayHeader) + sizeof run + records.size(), [&](std::byte* at) {
    at = transport::write(at, peer.header(RelayOp::run));
    std::byte* const end = placement_.forward(peer.rank, run, records, at + sizeof run);
    is_valid = end != nullptr;
    if (!is_valid) return at;
    run.size = static_cast<std::uint16_t>(end - at - sizeof run);
    transport::write(at, run);
    return end;
  });
  must_wake_client_ = true;
  if (completions_.waiting_bytes() >= backlog_to_slow) [[unlikely]] {
    peer.backlog += completions_.waiting_bytes() - before;
    if (!peer.throttled_hook.is_linked()) throttled_.push_back(peer);
    apply_backpressure(from, peer);
  }
  return is_valid;
}

// Backpressure also stops a peer's use of the windows, so one that has added little is exempt.
void ClientSession::apply_backpressure(Connection& from, const Peer& peer) const noexcept {
  constexpr std::size_t exempt_bytes = 16 << 10;
  if (peer.backlog < exempt_bytes) return;
  from.set_backpressure(completions_.waiting_bytes() >= backlog_to_stop ? Backpressure::stop
                                                                        : Backpressure::slow);
}

// Fetches rendezvous data by RDMA read, and forwards it in pieces. The read goes to the heap,
// because a device cannot be stopped midway if the client revokes its buffer.
bool ClientSession::forward_remote_buffer(Connection& from, const RunHeader& run, Bytes records) {
  constexpr std::size_t largest_piece = 8 << 10;
  std::optional<match::DataChunk> chunk;
  transport::for_each<transport::RecordHeader>(records, [&](const auto& header, Bytes body) {
    chunk = match::decode_data(header, body);
    return false;  // the remote buffer belongs to the first record
  });
  if (!chunk || run.service != transport::Service::message_data ||
      from.bulk().remote_buffer_size() > transport::max_rdma_remote_buffer) {
    return false;
  }
  std::vector<std::byte>& fetch_buffer = by_rank_[from.peer()]->fetch_buffer;
  if (fetch_buffer.empty()) fetch_buffer.swap(spare_fetch_buffer_);
  fetch_buffer.resize(std::max(fetch_buffer.size(), from.bulk().remote_buffer_size()));
  const MutableBytes bytes = std::span(fetch_buffer).first(from.bulk().remote_buffer_size());
  if (!from.bulk().fetch(bytes)) return true;

  std::array<std::byte, match::data_header_size + largest_piece> record;
  for (Bytes rest = bytes; !rest.empty();) {
    const Bytes piece = rest.first(std::min(rest.size(), largest_piece));
    std::byte* at = match::write_data_header(record.data(), chunk->id, piece.size());
    copy_bytes(at, piece);
    forward(from, run, {record.data(), at + piece.size()});
    rest = rest.subspan(piece.size());
  }
  spare_fetch_buffer_ = std::exchange(fetch_buffer, {});
  return true;
}

void ClientSession::report_delivery(Peer& peer) {
  if (const auto delivery = peer.tx_queue ? peer.tx_queue->take_delivered() : std::nullopt) {
    notify(peer.header(RelayOp::delivered), *delivery);
  }
}

// If this process dies, these reports tell the client which of its messages arrived. They also let
// its gets follow the path.
void ClientSession::report_deliveries() {
  next_report_ = transport_.now() + std::chrono::milliseconds(50);
  for (const auto& peer : by_rank_) {
    if (peer) report_delivery(*peer);
  }
}

// Returns credit, moves the backlog into the ring, and wakes the client. Backpressure on peers does
// not limit the session's own notices, so those have a separate limit.
bool ClientSession::flush_completions() {
  constexpr std::size_t most_unread_notices = std::size_t{32} << 20;
  for (auto peer = awaiting_credit_.begin(); peer != awaiting_credit_.end();) {
    TxQueue& tx_queue = *peer->tx_queue;  // NOLINT(bugprone-unchecked-optional-access): it is open
    if (const std::uint8_t credit = tx_queue.take_credit(); credit != 0) {
      notify(peer->header(RelayOp::credit, credit),
             transport::Le16(static_cast<std::uint16_t>(tx_queue.frame_size())));
    }
    peer = tx_queue.may_owe_credit() ? std::next(peer) : awaiting_credit_.erase(peer);
  }
  must_wake_client_ |= completions_.drain();
  if (unread_notices_ != 0 && is_client_reading_) [[unlikely]] {
    unread_notices_ = std::min(unread_notices_, completions_.waiting_bytes());
    if (unread_notices_ > most_unread_notices) drop("it does not read its completions");
  }
  if (!throttled_.empty() && (completions_.waiting_bytes() == 0 || !is_client_reading_))
      [[unlikely]] {
    throttled_.clear_and_dispose([this](Peer* peer) {
      peer->backlog = 0;
      peers_.connection_to(peer->rank).set_backpressure(Backpressure::none);
    });
  }
  if (must_wake_client_) segment_.client_doorbell.ring(client_.socket);
  return std::exchange(must_wake_client_, false);
}

}  // namespace oriel::dataplane
