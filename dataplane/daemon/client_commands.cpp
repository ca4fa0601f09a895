// What a desk does with its program's commands, any of which may be nonsense.
#include "dataplane/daemon/client_session.hpp"

namespace oriel::dataplane {
namespace {

using drivers::shm::CellKind;
using transport::RelayHeader;
using transport::RelayOp;

constexpr const char* cut_short = "a command is cut short";

}  // namespace

bool ClientSession::take_commands() {
  if (in_.empty() || commands_left_ == 0) return false;
  transport_.transmitter().gather();
  for (std::size_t left = drivers::burst_size; left > 0 && commands_left_ != 0 && !in_.empty();
       --left) {
    --commands_left_;
    const drivers::shm::RingReader::Label label = in_.label();
    const char* complaint = on_command(label);
    complaint == nullptr ? in_.pop(label) : drop(complaint);
  }
  transport_.transmitter().finish();
  has_news_ |= in_.take_request_to_wake();
  return true;
}

const char* ClientSession::on_command(drivers::shm::RingReader::Label label) {
  if (!label.is_sound() || label.kind == CellKind::end) return "its ring is corrupt";
  const Bytes shared = in_.frame(label);
  RelayHeader header{};
  if (shared.size() < sizeof header) return cut_short;
  std::memcpy(&header, shared.data(), sizeof header);
  const Bytes rest = shared.subspan(sizeof header);
  if (header.kind == RelayOp::frame) [[likely]] {
    Peer* peer = open_peer(header);
    return peer != nullptr ? on_frame(*peer, label, rest) : nullptr;
  }
  std::array<std::byte, sizeof(transport::WindowOffload) + rma::max_name_length> body;
  if (rest.size() > body.size()) return "a command is too long";
  copy_bytes(body.data(), rest);
  return on_note(header, std::span(body).first(rest.size()));
}

// Null if the command is for a connection that has ended since.
ClientSession::Peer* ClientSession::open_peer(const RelayHeader& header) const noexcept {
  Peer* peer = header.peer < by_rank_.size() ? by_rank_[header.peer].get() : nullptr;
  const bool is_open = peer != nullptr && peer->dispatch && peer->generation == header.generation &&
                       peers_.find(peer->rank)->error() == success;
  return is_open ? peer : nullptr;
}

// The runs are the peer's to check, as any that come off a wire.
const char* ClientSession::on_frame(Peer& peer, drivers::shm::RingReader::Label label, Bytes runs) {
  Submission frame{runs};
  if (label.kind == CellKind::zero_copy) {
    frame.loan = &in_.remote_buffer();
    frame.address = frame.loan->address.load(std::memory_order_acquire);
  }
  if (frame.address != 0) {
    const std::uint64_t offset = frame.address - 1;
    const std::uint64_t size = frame.loan->size.load(std::memory_order_relaxed);
    const Bytes arena = program_.arena;
    if (size > runs.size() || !lies_within(offset, size, arena.size())) {
      return "a frame refers to memory outside its arena";
    }
    frame.lent = arena.subspan(offset, size);
  }
  // NOLINTBEGIN(bugprone-unchecked-optional-access): the peer is open
  if (!peer.dispatch->send(frame)) return "a frame is too large, or has no credit";
  // NOLINTEND(bugprone-unchecked-optional-access)
  if (!peer.owed_hook.is_linked()) owed_.push_back(peer);
  return nullptr;
}

const char* ClientSession::on_note(const RelayHeader& header, Bytes body) {
  if (header.kind == RelayOp::echo) {
    tell({RelayOp::echo});
  } else if (header.kind == RelayOp::offload_window) {
    const auto* lodging = take<transport::WindowOffload>(body);
    if (lodging == nullptr) return cut_short;
    if (!lodgings_.lodge(*lodging, {reinterpret_cast<const char*>(body.data()), body.size()})) {
      return "a window lies outside its arena, or is unsound";
    }
  } else if (header.kind == RelayOp::withdraw_window) {
    const auto* key = take<transport::Le64>(body);
    if (key == nullptr) return cut_short;
    lodgings_.withdraw(*key);
  } else if (!peers_.contains(header.peer) || !peers_.path_to(header.peer).exists()) {
    return "a command is for a rank that the dataplane does not reach";
  } else {
    return on_peers_note(header, body);
  }
  return nullptr;
}

const char* ClientSession::on_peers_note(const RelayHeader& header, Bytes body) {
  const Rank rank = header.peer;
  switch (header.kind) {
    case RelayOp::connect:
      peers_.connect(rank);
      return nullptr;
    case RelayOp::hold_rank:
      peers_.hold(rank, static_cast<transport::RankHold>(header.detail));
      return nullptr;
    case RelayOp::close:
      if (Peer* peer = open_peer(header); header.detail != 0 && peer != nullptr && peer->dispatch) {
        peer->dispatch->waive();
      }
      peers_.connection_to(rank).close();
      return nullptr;
    case RelayOp::fail:
      if (static_cast<Errc>(header.detail) <= Errc::timed_out) return "a failure has no cause";
      landings_.count_recall();
      if (open_peer(header) == nullptr) return nullptr;
      landings_.forget(rank);
      peers_.connection_to(rank).fail(static_cast<Errc>(header.detail));
      return nullptr;
    case RelayOp::post_buffer: {
      const auto* expectation = take<transport::PostedBuffer>(body);
      if (expectation == nullptr) return cut_short;
      const bool is_sound = open_peer(header) == nullptr || landings_.expect(rank, *expectation);
      return is_sound ? nullptr : "a buffer lies outside its arena";
    }
    case RelayOp::revoke_buffers: {
      const auto* flow = take<transport::Flow>(body);
      if (flow == nullptr) return cut_short;
      landings_.count_recall();
      landings_.forget(rank, *flow);
      return nullptr;
    }
    default:
      return "a command is unknown";
  }
}

void ClientSession::drop(const char* complaint) noexcept {
  complaint_ = complaint;
  commands_left_ = 0;
  stop_writing();
  ::shutdown(program_.socket.get(), SHUT_RDWR);
}

}  // namespace oriel::dataplane
