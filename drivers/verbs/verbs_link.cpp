#include "drivers/verbs/verbs_link.hpp"

#include <sodium.h>

#include <algorithm>

namespace oriel::drivers::verbs {
namespace {

using rdma::SendQueue;
using rdma::WorkRequest;
using namespace std::chrono_literals;

/// The `wr_id` of a request on a send queue.
struct WorkId {
  std::uint64_t purpose : 2;
  std::uint64_t peer : 20;
  std::uint64_t generation : 10;
  std::uint64_t number : 32;
};
constexpr std::uint32_t generation_mask = (1 << 10) - 1;
constexpr std::uint32_t peer_mask = (1 << 20) - 1;

void describe(const WorkRequest& work, std::size_t largest_inline, ibv_send_wr& request,
              ibv_sge& piece) {
  constexpr std::array opcodes{IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ,
                               IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
  piece = {reinterpret_cast<std::uintptr_t>(work.local), work.size, work.local_key};
  request.sg_list = &piece;
  request.num_sge = work.size != 0 ? 1 : 0;  // some devices read a length of 0 as 2 GiB
  request.opcode = opcodes[static_cast<std::size_t>(work.kind)];
  const bool is_inline = work.kind <= WorkRequest::Kind::send && work.size - 1 < largest_inline;
  request.send_flags =
      (work.is_signalled ? IBV_SEND_SIGNALED : 0) | (is_inline ? IBV_SEND_INLINE : 0);
  if (work.kind >= WorkRequest::Kind::fetch_add) {
    request.wr.atomic = {work.remote.address, work.operand, work.desired, work.remote.key};
  } else {
    request.wr.rdma = {work.remote.address, work.remote.key};
  }
}

}  // namespace

Rank VerbsLink::peer_of(const ibv_wc& completion) noexcept {
  return std::bit_cast<WorkId>(completion.wr_id).peer;
}

VerbsLink::VerbsLink(rdma::Device& device, LinkContext& context, Rank peer, const Address& address)
    : Link(device, peer), context_(context), address_(address) {
  mark_ready();  // so that a connection watches for the first answer, even to a window's access
  if (renew(frames_, Adapter::Role::frames)) start_requester();
}

bool VerbsLink::renew(Pair& pair, Adapter::Role role) noexcept {
  constexpr std::uint32_t packet_numbers = 1 << 24;
  pair = {};
  pair.handle = context_.adapter.make_pair(role, this);
  if (!pair.handle && device().cache().clear()) {  // its queues are pinned too
    pair.handle = context_.adapter.make_pair(role, this);
  }
  if (!pair.handle) {
    fail(errno == ENOMEM ? Errc::cannot_pin : Errc::link_failed);
    return false;
  }
  pair.end = {pair.handle->qp_num, randombytes_uniform(packet_numbers)};
  return true;
}

bool VerbsLink::connect(Pair& pair, QpEndpoint theirs) noexcept {
  pair.is_connected = context_.adapter.connect(*pair.handle, pair.end, address_, theirs);
  if (!pair.is_connected) fail(Errc::link_failed);
  return pair.is_connected;
}

void VerbsLink::start_requester() noexcept {
  ++generation_;
  waiting_since_.reset();
  context_.handshake.push_back(*this);
  if (renew(requester_, Adapter::Role::requester)) send_handshake();
}

void VerbsLink::send_handshake() noexcept {
  const bool may_listen = error() != Errc::peer_lost && error() != Errc::peer_unreachable;
  if (!route_ && may_listen) route_ = context_.adapter.make_route(address_);
  if (!route_) return;
  QpHandshake handshake{static_cast<std::uint32_t>(context_.rank),
                        qp_handshake_version,
                        static_cast<std::uint8_t>(handshake_hook.is_linked()),
                        static_cast<std::uint8_t>(error()),
                        0,
                        frames_.end,
                        requester_.end,
                        generation_,
                        responder_.end,
                        answered_,
                        {}};
  context_.authenticator.sign(QpTranscript(handshake, context_.adapter.address(), address_).bytes(),
                              handshake.proof);
  context_.adapter.send_handshake(*route_, address_, std::as_bytes(std::span(&handshake, 1)));
}

void VerbsLink::on_handshake(const QpHandshake& handshake) noexcept {
  if (handshake.ended != 0) {
    const auto cause = static_cast<Errc>(handshake.ended);
    return fail(cause == Errc::link_failed || cause == Errc::cannot_pin ? cause : Errc::peer_lost);
  }
  if (error() == success && !frames_.is_connected) connect(frames_, handshake.frames);
  if (error() == success && handshake.generation > answered_) {
    answered_ = handshake.generation;
    if (renew(responder_, Adapter::Role::responder)) connect(responder_, handshake.requester);
  }
  if (handshake_hook.is_linked() && handshake.answered == generation_ &&
      connect(requester_, handshake.responder)) {
    handshake_hook.unlink();
    if (!is_open()) mark_open(context_.adapter.places_in_order(*frames_.handle));
    memory.resume();
  }
  if (handshake.asks != 0) send_handshake();
}

// Only the first handshake times out. If the peer dies later, the frames queue pair reports it.
void VerbsLink::on_tick(Time now) noexcept {
  if (!waiting_since_) {
    waiting_since_ = now;
    retransmit_at_ = now + 2ms;
  }
  const Duration waited = now - *waiting_since_;
  if (!is_open() && waited >= context_.connect_timeout) {
    fail(context_.adapter.port().is_active() ? Errc::peer_unreachable : Errc::link_failed);
  } else if (now >= retransmit_at_) {
    send_handshake();
    retransmit_at_ = now + std::min<Duration>(waited, 250ms);
  }
}

void VerbsLink::post(SendQueue queue, std::span<const WorkRequest> chain) noexcept {
  ibv_qp* pair = (queue == SendQueue::frames ? frames_ : requester_).handle.get();
  WorkId id{
      static_cast<std::uint64_t>(queue == SendQueue::frames ? Purpose::frames : Purpose::memory) &
          3,
      static_cast<std::uint32_t>(peer()) & peer_mask, generation_ & generation_mask, 0};
  std::array<ibv_send_wr, rdma::longest_chain> requests;
  std::array<ibv_sge, rdma::longest_chain> pieces;
  while (!chain.empty() && !post_failed_hook.is_linked()) {
    const std::size_t count = std::min(chain.size(), requests.size());
    for (std::size_t i = 0; i < count; ++i) {
      id.number = chain[i].number;
      requests[i].wr_id = std::bit_cast<std::uint64_t>(id);
      requests[i].next = i + 1 < count ? &requests[i + 1] : nullptr;
      describe(chain[i], context_.adapter.caps().largest_inline, requests[i], pieces[i]);
    }
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(pair, requests.data(), &refused) != 0) context_.post_failed.push_back(*this);
    chain = chain.subspan(count);
  }
}

void VerbsLink::on_completion(const ibv_wc& completion) noexcept {
  const auto id = std::bit_cast<WorkId>(completion.wr_id);
  const bool is_of_memory = purpose_of(completion) == Purpose::memory;
  if (error() != success || (is_of_memory && id.generation != (generation_ & generation_mask))) {
    return;
  }
  if (completion.status == IBV_WC_SUCCESS) [[likely]] {
    is_of_memory ? memory.complete(id.number) : frames.complete(id.number);
  } else if (is_of_memory && completion.status == IBV_WC_REM_ACCESS_ERR) {
    memory.on_access_error(id.number);
    start_requester();
  } else {
    const bool is_silent =
        completion.status == IBV_WC_RETRY_EXC_ERR && context_.adapter.port().is_active();
    fail(is_silent ? Errc::peer_lost : Errc::link_failed);
  }
}

// Destroying the frames pair could lose the receives that it has taken from the shared queue.
void VerbsLink::shut_down() noexcept {
  handshake_hook.unlink();
  post_failed_hook.unlink();
  requester_ = {};
  responder_ = {};
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_ERR;
  if (frames_.handle) ibv_modify_qp(frames_.handle.get(), &state, IBV_QP_STATE);
  send_handshake();
}

}  // namespace oriel::drivers::verbs
