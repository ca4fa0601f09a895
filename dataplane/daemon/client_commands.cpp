// Checks and carries out a client's commands, any of which may be malformed.
#include "dataplane/daemon/client_session.hpp"

namespace oriel::dataplane {
namespace {

using drivers::shm::CellKind;
using transport::RelayHeader;
using transport::RelayOp;

constexpr const char* truncated = "a command is cut short";

}  // namespace

bool ClientSession::take_commands() {
  if (commands_.empty() || commands_left_ == 0) return false;
  transport_.transmitter().gather();
  for (std::size_t left = drivers::burst_size;
       left > 0 && commands_left_ != 0 && !commands_.empty(); --left) {
    --commands_left_;
    const drivers::shm::RingReader::Label label = commands_.label();
    const char* drop_reason = on_command(label);
    drop_reason == nullptr ? commands_.pop(label) : drop(drop_reason);
  }
  transport_.transmitter().finish();
  must_wake_client_ |= commands_.take_request_to_wake();
  return true;
}

const char* ClientSession::on_command(drivers::shm::RingReader::Label label) {
  if (!label.is_sound() || label.kind == CellKind::end) return "its ring is corrupt";
  const Bytes shared = commands_.frame(label);
  RelayHeader header{};
  if (shared.size() < sizeof header) return truncated;
  std::memcpy(&header, shared.data(), sizeof header);
  const Bytes rest = shared.subspan(sizeof header);
  if (header.kind == RelayOp::frame) [[likely]] {
    Peer* peer = open_peer(header);
    return peer != nullptr ? on_frame(*peer, label, rest) : nullptr;
  }
  std::array<std::byte, sizeof(transport::WindowOffload) + rma::max_name_length> body;
  if (rest.size() > body.size()) return "a command is too long";
  copy_bytes(body.data(), rest);
  return on_control(header, std::span(body).first(rest.size()));
}

// Null if the command is for a connection that has ended since.
ClientSession::Peer* ClientSession::open_peer(const RelayHeader& header) const noexcept {
  Peer* peer = header.peer < by_rank_.size() ? by_rank_[header.peer].get() : nullptr;
  const bool is_open = peer != nullptr && peer->tx_queue && peer->generation == header.generation &&
                       peers_.find(peer->rank)->error() == success;
  return is_open ? peer : nullptr;
}

// The runs are not checked here: the peer checks them, as it does any that come off a wire.
const char* ClientSession::on_frame(Peer& peer, drivers::shm::RingReader::Label label, Bytes runs) {
  Submission frame{runs};
  if (label.kind == CellKind::zero_copy) {
    frame.descriptor = &commands_.remote_buffer();
    frame.address = frame.descriptor->address.load(std::memory_order_acquire);
  }
  if (frame.address != 0) {
    const std::uint64_t offset = frame.address - 1;
    const std::uint64_t size = frame.descriptor->size.load(std::memory_order_relaxed);
    const Bytes arena = client_.arena.bytes();
    if (size > runs.size() || !lies_within(offset, size, arena.size())) {
      return "a frame refers to memory outside its arena";
    }
    frame.attached = arena.subspan(offset, size);
  }
  // NOLINTBEGIN(bugprone-unchecked-optional-access): the peer is open
  if (!peer.tx_queue->send(frame)) return "a frame is too large, or has no credit";
  // NOLINTEND(bugprone-unchecked-optional-access)
  if (!peer.credit_hook.is_linked()) awaiting_credit_.push_back(peer);
  return nullptr;
}

const char* ClientSession::on_control(const RelayHeader& header, Bytes body) {
  if (header.kind == RelayOp::echo) {
    notify({RelayOp::echo});
  } else if (header.kind == RelayOp::stop_admitting) {
    peers_.stop_admitting();
  } else if (header.kind == RelayOp::offload_window) {
    const auto* offload = take<transport::WindowOffload>(body);
    if (offload == nullptr) return truncated;
    if (!windows_.add(*offload, {reinterpret_cast<const char*>(body.data()), body.size()})) {
      return "a window lies outside its arena, or is unsound";
    }
  } else if (header.kind == RelayOp::withdraw_window) {
    const auto* key = take<transport::Le64>(body);
    if (key == nullptr) return truncated;
    windows_.withdraw(*key);
  } else if (!peers_.contains(header.peer) || !peers_.path_to(header.peer).exists()) {
    return "a command is for a rank that the dataplane does not reach";
  } else {
    return on_peer_control(header, body);
  }
  return nullptr;
}

const char* ClientSession::on_peer_control(const RelayHeader& header, Bytes body) {
  const Rank rank = header.peer;
  switch (header.kind) {
    case RelayOp::connect:
      peers_.connect(rank);
      return nullptr;
    case RelayOp::hold_rank:
      peers_.hold(rank, static_cast<transport::RankHold>(header.detail));
      return nullptr;
    case RelayOp::close:
      if (Peer* peer = open_peer(header); header.detail != 0 && peer != nullptr && peer->tx_queue) {
        peer->tx_queue->waive();
      }
      peers_.connection_to(rank).close();
      return nullptr;
    case RelayOp::fail:
      if (static_cast<Errc>(header.detail) <= Errc::timed_out) return "a failure has no cause";
      placement_.count_revocation();
      if (open_peer(header) == nullptr) return nullptr;
      placement_.forget(rank);
      peers_.connection_to(rank).fail(static_cast<Errc>(header.detail));
      return nullptr;
    case RelayOp::post_buffer: {
      const auto* posted = take<transport::PostedBuffer>(body);
      if (posted == nullptr) return truncated;
      const bool is_valid = open_peer(header) == nullptr || placement_.post(rank, *posted);
      return is_valid ? nullptr : "a buffer lies outside its arena";
    }
    case RelayOp::revoke_buffers: {
      const auto* flow = take<transport::Flow>(body);
      if (flow == nullptr) return truncated;
      placement_.count_revocation();
      placement_.forget(rank, *flow);
      return nullptr;
    }
    default:
      return "a command is unknown";
  }
}

void ClientSession::drop(const char* drop_reason) noexcept {
  drop_reason_ = drop_reason;
  commands_left_ = 0;
  stop_writing();
  ::shutdown(client_.socket.get(), SHUT_RDWR);
}

}  // namespace oriel::dataplane
