// What a desk does with all that comes from its program's peers.
#include "dataplane/daemon/client_session.hpp"
#include "match/records.hpp"

namespace oriel::dataplane {

using transport::Backpressure;
using transport::Connection;
using transport::RelayHeader;
using transport::RelayOp;
using transport::RunHeader;

constexpr std::size_t backlog_to_slow = std::size_t{1} << 20;
constexpr std::size_t backlog_to_shut = std::size_t{8} << 20;

void ClientSession::on_opened(Connection& connection) {
  std::unique_ptr<Peer>& peer = by_rank_[connection.peer()];
  if (!peer) peer = std::make_unique<Peer>();
  peer->rank = connection.peer();
  peer->dispatch.emplace(connection);
  tell({RelayOp::opened, 0, static_cast<std::uint16_t>(peer->rank), ++peer->generation},
       transport::Le16(static_cast<std::uint16_t>(connection.max_payload())));
  hold_back_if_due(connection, *peer);
}

void ClientSession::on_lost(Rank rank, Errc cause) {
  if (Peer* peer = by_rank_[rank].get()) {
    peers_.find(rank)->bulk().cancel_fetch();
    report_delivery(*peer);
    peer->dispatch.reset();
    peer->loan = std::vector<std::byte>();
    peer->owed_hook.unlink();
  }
  landings_.forget(rank);
  // A lock would tell its waiters that its holder has gone. A server's ranks pass to new clients.
  const bool admits_clients = peers_.role() == transport::Role::server && !peers_.is_closing();
  if (!hides_losses_ || admits_clients) lodgings_.on_lost(rank);
  if (hides_losses_) return;
  if (peers_.find(rank)->has_peer_left())
    tell({RelayOp::left, 0, static_cast<std::uint16_t>(rank)});
  tell({RelayOp::lost, static_cast<std::uint8_t>(cause), static_cast<std::uint16_t>(rank)});
}

bool ClientSession::on_run(Connection& from, const RunHeader& run, Bytes records,
                           pools::Fragment* /*frame*/) {
  const OffloadedWindows::Served served = lodgings_.serve(from, run, records);
  if (served != OffloadedWindows::Served::no) return served == OffloadedWindows::Served::yes;
  if (!is_heard_) return true;
  return from.bulk().remote_buffer_size() == 0 ? pass_on(from, run, records)
                                               : pass_on_loan(from, run, records);
}

// The run has been acknowledged, so it waits on the heap for as long as the program does not read.
bool ClientSession::pass_on(Connection& from, RunHeader run, Bytes records) {
  Peer& peer = *by_rank_[from.peer()];
  const std::size_t before = out_.waiting_bytes();
  bool is_sound = true;
  out_.write(sizeof(RelayHeader) + sizeof run + records.size(), [&](std::byte* at) {
    at = transport::write(
        at, RelayHeader{RelayOp::run, 0, static_cast<std::uint16_t>(peer.rank), peer.generation});
    std::byte* const end = landings_.pass_on(peer.rank, run, records, at + sizeof run);
    is_sound = end != nullptr;
    if (!is_sound) return at;
    run.size = static_cast<std::uint16_t>(end - at - sizeof run);
    transport::write(at, run);
    return end;
  });
  has_news_ = true;
  if (out_.waiting_bytes() >= backlog_to_slow) [[unlikely]] {
    peer.backlog += out_.waiting_bytes() - before;
    if (!peer.held_back_hook.is_linked()) held_back_.push_back(peer);
    hold_back_if_due(from, peer);
  }
  return is_sound;
}

// That stops a peer's use of the windows too, so one that has added little is spared.
void ClientSession::hold_back_if_due(Connection& from, const Peer& peer) const noexcept {
  constexpr std::size_t little = 16 << 10;
  if (peer.backlog < little) return;
  from.set_backpressure(out_.waiting_bytes() >= backlog_to_shut ? Backpressure::stop
                                                                : Backpressure::slow);
}

// A device cannot be stopped in the middle of a read, as a recall needs, so it reads to the heap.
bool ClientSession::pass_on_loan(Connection& from, const RunHeader& run, Bytes records) {
  using transport::Le32;
  constexpr std::size_t largest_piece = 8 << 10;
  const auto* id =
      take<transport::RecordHeader>(records) != nullptr ? take<Le32>(records) : nullptr;
  if (id == nullptr || run.service != transport::Service::message_data ||
      from.bulk().remote_buffer_size() > transport::max_rdma_remote_buffer) {
    return false;
  }
  std::vector<std::byte>& loan = by_rank_[from.peer()]->loan;
  if (loan.empty()) loan.swap(spare_loan_);
  loan.resize(std::max(loan.size(), from.bulk().remote_buffer_size()));
  const MutableBytes bytes = std::span(loan).first(from.bulk().remote_buffer_size());
  if (!from.bulk().fetch(bytes)) return true;

  std::array<std::byte, sizeof(transport::RecordHeader) + sizeof(Le32) + largest_piece> record;
  for (Bytes rest = bytes; !rest.empty();) {
    const Bytes piece = rest.first(std::min(rest.size(), largest_piece));
    std::byte* at =
        transport::write_header(record.data(), match::DataRecord::piece, sizeof *id + piece.size());
    copy_bytes(at = transport::write(at, *id), piece);
    pass_on(from, run, {record.data(), at + piece.size()});
    rest = rest.subspan(piece.size());
  }
  spare_loan_ = std::exchange(loan, {});
  return true;
}

void ClientSession::report_delivery(Peer& peer) {
  if (const auto count = peer.dispatch ? peer.dispatch->take_delivered() : std::nullopt) {
    tell({RelayOp::delivered, 0, static_cast<std::uint16_t>(peer.rank), peer.generation},
         transport::Le64(*count));
  }
}

// Should this process die, the program knows which of its messages are safe.
void ClientSession::report_deliveries() {
  next_report_ = transport_.now() + std::chrono::milliseconds(50);
  for (const auto& peer : by_rank_) {
    if (peer) report_delivery(*peer);
  }
}

// No peer can be held back for the notes, so they have a limit of their own.
bool ClientSession::settle() {
  constexpr std::size_t most_unread_notes = std::size_t{32} << 20;
  for (auto peer = owed_.begin(); peer != owed_.end();) {
    TxQueue& dispatch = *peer->dispatch;  // NOLINT(bugprone-unchecked-optional-access): it is open
    if (const std::uint8_t credit = dispatch.take_credit(); credit != 0) {
      tell({RelayOp::credit, credit, static_cast<std::uint16_t>(peer->rank), peer->generation});
    }
    peer = dispatch.may_owe_credit() ? std::next(peer) : owed_.erase(peer);
  }
  has_news_ |= out_.drain();
  if (unread_notes_ != 0 && is_heard_) [[unlikely]] {
    unread_notes_ = std::min(unread_notes_, out_.waiting_bytes());
    if (unread_notes_ > most_unread_notes) drop("it does not read its completions");
  }
  if (!held_back_.empty() && (out_.waiting_bytes() == 0 || !is_heard_)) [[unlikely]] {
    held_back_.clear_and_dispose([this](Peer* peer) {
      peer->backlog = 0;
      peers_.find(peer->rank)->set_backpressure(Backpressure::none);
    });
  }
  if (has_news_) line_.client_doorbell.ring();
  return std::exchange(has_news_, false);
}

}  // namespace oriel::dataplane
