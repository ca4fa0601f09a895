#include "drivers/verbs/adapter.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <sys/resource.h>

#include <algorithm>

namespace oriel::drivers::verbs {
namespace {

using rdma::Rights;

constexpr std::uint32_t handshake_key = 0x4f52'4c31;  // a set top bit would need privilege
constexpr std::uint32_t handshake_depth = 64;
constexpr int most_reads = 16;

struct Region : pools::MemoryRegion {
  std::shared_ptr<ibv_pd> domain;
  Handle<ibv_mr> handle;
};

std::string memlock_remedy() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return fmt::format("; the memlock limit is {} KiB, so raise it with 'ulimit -l'",
                     limit.rlim_cur / 1024);
}

// A device's queues are pinned too, so the memlock limit shows as a lack of memory.
void require(bool is_made, const Port& port, std::string_view what) {
  if (is_made) return;
  const int cause = errno;
  const std::string remedy = cause == ENOMEM || cause == EPERM ? memlock_remedy() : "";
  throw Error(remedy.empty() ? Errc::wire_unavailable : Errc::cannot_pin,
              fmt::format("{} refused {}: {}{}", port.name, what,
                          std::generic_category().message(cause), remedy));
}

unsigned access_for(Rights rights, bool has_atomics) {
  switch (rights) {
    case Rights::local:
      return IBV_ACCESS_LOCAL_WRITE;
    case Rights::read_only:
      return IBV_ACCESS_REMOTE_READ;
    case Rights::buffer:
      return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
    case Rights::window:
      break;
  }
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
         (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

void set_nonblocking(int descriptor) noexcept {
  ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

constexpr int tries = 7;

// The ACK timeout is 4.096 µs times a power of two. All tries together take at most half of
// `timeout`.
std::uint8_t exponent_for(Duration timeout) {
  constexpr std::chrono::nanoseconds unit(4096);
  if (timeout == Duration()) timeout = std::chrono::seconds(4);
  const auto units = static_cast<std::uint64_t>(timeout / (2 * tries * unit));
  return static_cast<std::uint8_t>(std::min<std::uint64_t>(std::bit_width(units) - 1, 31));
}

}  // namespace

Adapter::Adapter(const Options& options, pools::FragmentPool& pool, const OpenParams& owner)
    : options_(options),
      timeout_exponent_(exponent_for(owner.peer_timeout)),
      pool_(pool),
      port_(Port::choose(options)) {
  ibv_context* context = port_.context.get();
  const ibv_device_attr& limits = port_.limits;
  set_nonblocking(context->async_fd);
  caps_.ring_count = options.ring_count;
  caps_.largest_request = port_.attributes.max_msg_sz;
  caps_.has_atomics = options.uses_atomics && limits.atomic_cap != IBV_ATOMIC_NONE;

  ibv_pd* domain = ibv_alloc_pd(context);
  require(domain != nullptr, port_, "a protection domain");
  domain_ = {domain, [context = port_.context](ibv_pd* gone) { Release()(gone); }};
  frames_ = pin(pool.frame_memory(), Rights::local);
  require(frames_ != nullptr, port_,
          fmt::format("to pin {} KiB of frames", pool.frame_memory().size() / 1024));
  caps_.frame_key = frames_->local_key;

  channel_.reset(ibv_create_comp_channel(context));
  require(channel_ != nullptr, port_, "a completion channel");
  set_nonblocking(channel_->fd);

  // A queue pair in error flushes every request that it holds, signalled or not.
  missing_receives_ = std::min<std::size_t>(rdma::receive_depth, limits.max_srq_wr);
  const std::size_t most_completions = missing_receives_ + handshake_depth +
                                       std::size_t{2} * rdma::send_queue_depth * owner.job_size;
  completions_.reset(ibv_create_cq(
      context, static_cast<int>(std::min<std::size_t>(most_completions, limits.max_cqe)), nullptr,
      channel_.get(), 0));
  require(completions_ != nullptr, port_, "a completion queue");
  ibv_srq_init_attr receives{nullptr, {static_cast<std::uint32_t>(missing_receives_), 1, 0}};
  receives_.reset(ibv_create_srq(domain, &receives));
  require(receives_ != nullptr, port_, "a shared receive queue");
  post_receives();

  // No call reports a device's inline limit. It refuses a pair that asks for more, or grants less.
  caps_.largest_inline = rdma::FrameQueue::small_frame;
  while (!make_pair(Role::frames, nullptr)) {
    require(caps_.largest_inline != 0, port_, "a reliable queue pair");
    caps_.largest_inline = (caps_.largest_inline - 1) / 32 * 32;
  }
  make_handshake_pair();

  std::ranges::copy(port_.gid.gid.raw, address_.gid.begin());
  randombytes_buf(address_.nonce.data(), address_.nonce.size());
  address_.handshake_pair = handshakes_->qp_num;
  address_.lid = port_.attributes.lid;
  address_.mtu = static_cast<std::uint8_t>(std::min<int>(
      port_.attributes.active_mtu, IBV_MTU_256 + std::countr_zero(options.mtu / 256)));
  address_.reads_served = static_cast<std::uint8_t>(std::min(most_reads, limits.max_qp_rd_atom));
}

void Adapter::make_handshake_pair() {
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = completions_.get();
  attributes.srq = receives_.get();
  attributes.cap.max_send_wr = handshake_depth;
  attributes.cap.max_send_sge = 1;
  attributes.qp_type = IBV_QPT_UD;
  attributes.sq_sig_all = 1;
  handshakes_.reset(ibv_create_qp(domain_.get(), &attributes));

  ibv_qp_attr state{};
  state.port_num = port_.number;
  state.pkey_index = port_.partition;
  state.qkey = handshake_key;
  const auto enter = [&](ibv_qp_state next, int fields) {
    state.qp_state = next;
    return ibv_modify_qp(handshakes_.get(), &state, IBV_QP_STATE | fields) == 0;
  };
  require(handshakes_ && enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) &&
              enter(IBV_QPS_RTR, 0) && enter(IBV_QPS_RTS, IBV_QP_SQ_PSN),
          port_, "a datagram queue pair");
}

// Devices reuse keys, so a window's address is what makes sure that a stale access is refused. It
// keeps the memory's offset within a hugepage, which lets the device use large pages.
rdma::Pin Adapter::pin(Bytes memory, Rights rights) {
  constexpr std::uint64_t hugepage = rdma::window_spacing;
  std::uint64_t address = reinterpret_cast<std::uintptr_t>(memory.data());
  if (rights == Rights::window) {
    address = next_window_address_ + hugepage + address % hugepage;
  }
  auto region = std::make_shared<Region>();
  region->handle.reset(ibv_reg_mr_iova2(domain_.get(), const_cast<std::byte*>(memory.data()),
                                        memory.size(), address,
                                        access_for(rights, caps_.has_atomics)));
  if (!region->handle) return nullptr;
  if (rights == Rights::window) {
    next_window_address_ = (address + memory.size()) / hugepage * hugepage;
  }
  region->domain = domain_;
  region->memory = memory;
  region->place = {address, region->handle->rkey};
  region->local_key = region->handle->lkey;
  return region;
}

Handle<ibv_qp> Adapter::make_pair(Role role, void* owner) noexcept {
  ibv_qp_init_attr attributes{};
  attributes.qp_context = owner;
  attributes.send_cq = attributes.recv_cq = completions_.get();
  attributes.srq = role == Role::frames ? receives_.get() : nullptr;
  attributes.cap = {1, 1, 1, 1, 0};
  if (role != Role::responder) {
    attributes.cap.max_send_wr = rdma::send_queue_depth;
    attributes.cap.max_inline_data = static_cast<std::uint32_t>(caps_.largest_inline);
  }
  attributes.qp_type = IBV_QPT_RC;
  Handle<ibv_qp> pair(ibv_create_qp(domain_.get(), &attributes));
  if (pair && role != Role::responder) {
    caps_.largest_inline =
        std::min<std::size_t>(caps_.largest_inline, attributes.cap.max_inline_data);
  }
  return pair;
}

ibv_ah_attr Adapter::path_to(const Address& peer) const noexcept {
  constexpr std::size_t subnet_prefix = 8;
  ibv_ah_attr path{};
  path.dlid = peer.lid;
  path.sl = options_.service_level;
  path.port_num = port_.number;
  if (port_.attributes.link_layer == IBV_LINK_LAYER_ETHERNET ||
      (port_.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0 ||
      std::memcmp(peer.gid.data(), address_.gid.data(), subnet_prefix) != 0) {
    path.is_global = 1;
    std::ranges::copy(peer.gid, path.grh.dgid.raw);
    path.grh.sgid_index = static_cast<std::uint8_t>(port_.gid.gid_index);
    path.grh.hop_limit = 64;
    path.grh.traffic_class = options_.traffic_class;
  }
  return path;
}

bool Adapter::connect(ibv_qp& pair, QpEndpoint own, const Address& peer,
                      QpEndpoint theirs) const noexcept {
  ibv_qp_attr state{};
  state.port_num = port_.number;
  state.pkey_index = port_.partition;
  state.qp_access_flags = access_for(Rights::window, caps_.has_atomics) & ~IBV_ACCESS_LOCAL_WRITE;
  state.ah_attr = path_to(peer);
  state.path_mtu = static_cast<ibv_mtu>(std::min(address_.mtu, peer.mtu));
  state.dest_qp_num = theirs.pair;
  state.rq_psn = theirs.first_packet;
  state.sq_psn = own.first_packet;
  state.max_dest_rd_atomic = address_.reads_served;
  state.max_rd_atomic =
      static_cast<std::uint8_t>(std::min<int>(peer.reads_served, port_.limits.max_qp_init_rd_atom));
  // An RNR NAK only means that the peer is computing, so it is retried every 0.64 ms without limit.
  state.timeout = timeout_exponent_;
  state.retry_cnt = tries - 1;  // Soft-RoCE takes 7 to mean for ever
  state.min_rnr_timer = 12;
  state.rnr_retry = 7;
  const auto enter = [&](ibv_qp_state next, int fields) {
    state.qp_state = next;
    return ibv_modify_qp(&pair, &state, IBV_QP_STATE | fields) == 0;
  };
  return enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) &&
         enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
         enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                                IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

Handle<ibv_ah> Adapter::make_route(const Address& peer) const noexcept {
  ibv_ah_attr path = path_to(peer);
  return Handle<ibv_ah>(ibv_create_ah(domain_.get(), &path));
}

bool Adapter::places_in_order(ibv_qp& pair) const noexcept {
  if (options_.places_in_order) return *options_.places_in_order;
  return ibv_query_qp_data_in_order(&pair, IBV_WR_RDMA_WRITE, 0) == 1;
}

void Adapter::send_handshake(ibv_ah& route, const Address& peer, Bytes handshake) noexcept {
  pools::FragmentPtr frame =
      handshakes_out_ < handshake_depth ? pool_.take_copy(handshake) : nullptr;
  if (!frame) return;
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(frame->data()),
                static_cast<std::uint32_t>(frame->size()), caps_.frame_key};
  ibv_send_wr request{};
  request.wr_id = reinterpret_cast<std::uintptr_t>(frame.get()) | std::uint64_t(Purpose::handshake);
  request.sg_list = &piece;
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND;
  request.wr.ud = {&route, peer.handshake_pair, handshake_key};
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(handshakes_.get(), &request, &refused) != 0) return;
  static_cast<void>(frame.release());  // until `reclaim`
  ++handshakes_out_;
}

// Refills the shared receive queue in bursts, so that they share a doorbell.
void Adapter::post_receives() noexcept {
  constexpr std::size_t burst = receive_burst;
  while (missing_receives_ >= burst) {
    std::array<pools::FragmentPtr, burst> frames;
    std::array<ibv_sge, burst> pieces{};
    std::array<ibv_recv_wr, burst> requests{};
    for (std::size_t i = 0; i < burst; ++i) {
      frames[i] = pool_.take_max(pools::Purpose::control);
      if (!frames[i]) return;
      pieces[i] = {reinterpret_cast<std::uintptr_t>(frames[i]->data()), rdma::largest_frame,
                   caps_.frame_key};
      requests[i] = {reinterpret_cast<std::uintptr_t>(frames[i].get()),
                     i + 1 < burst ? &requests[i + 1] : nullptr, &pieces[i], 1};
    }
    ibv_recv_wr* refused = nullptr;
    const bool took_all = ibv_post_srq_recv(receives_.get(), requests.data(), &refused) == 0;
    const std::size_t taken = took_all ? burst : refused - requests.data();
    for (pools::FragmentPtr& frame : std::span(frames).first(taken)) {
      static_cast<void>(frame.release());  // until `reclaim`
    }
    missing_receives_ -= taken;
    if (!took_all) return;
  }
}

std::optional<std::span<ibv_wc>> Adapter::poll(std::span<ibv_wc> completions) noexcept {
  const int count =
      ibv_poll_cq(completions_.get(), static_cast<int>(completions.size()), completions.data());
  if (count < 0) return std::nullopt;
  post_receives();
  return completions.first(count);
}

// An event that is not acknowledged would make the queue's destruction wait for ever.
bool Adapter::request_event() noexcept {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (ibv_get_cq_event(channel_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  return ibv_req_notify_cq(completions_.get(), /*solicited_only=*/0) == 0;
}

pools::FragmentPtr Adapter::reclaim(const ibv_wc& completion) noexcept {
  const Purpose purpose = purpose_of(completion);
  purpose == Purpose::receive ? ++missing_receives_ : --handshakes_out_;
  return pools::FragmentPtr(
      reinterpret_cast<pools::Fragment*>(completion.wr_id - std::uint64_t(purpose)));
}

}  // namespace oriel::drivers::verbs
