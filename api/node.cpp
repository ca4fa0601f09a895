// Joining and leaving a job or a service.
#include <atomic>
#include <cstdio>
#include <exception>

#include "api/state.hpp"

namespace oriel {
namespace {

detail::GroupState world_of(detail::NodeState& node) {
  if (!node.warden) return {node, node.member.endpoint().world};
  recovery::Circle& world = node.warden->attach(node.member);
  return {node, world, &world};
}

void publish(detail::NodeState& node, const dataplane::Config& config) {
  static std::atomic<unsigned> nodes_made;
  pools::start_telemetry(*config.telemetry);
  const pools::Labels labels{{"node", std::to_string(++nodes_made)},
                             {"rank", std::to_string(config.rank)}};
  node.publication.emplace([&node, labels](const pools::Report& report) {
    node.seat.call([&] { node.member.describe({report.rows, labels}); });
  });
}

Errc await_other_ranks(detail::NodeState& node, std::optional<Deadline> deadline) {
  if (node.warden) return node.warden->leave(node.member, node.seat, deadline);
  const bool is_in_job = node.member.role() == transport::Role::rank;
  return deadline && is_in_job ? try_barrier(node.world_state, *deadline) : success;
}

}  // namespace

void detail::refuse_collective_in_service() {
  throw Error(Errc::invalid_argument,
              "a server and its clients have no collectives; use messages and named windows");
}

detail::NodeState::NodeState(const dataplane::Config& config)
    : warden(Warden::make(config)),
      member(warden ? warden->meet() : dataplane::Member(config)),
      windows(config.window),
      world_state(world_of(*this)),
      seat(member, config) {
  if (config.telemetry) publish(*this, config);
  if (warden) warden->start(member, seat);
}

Node::Node(std::unique_ptr<detail::NodeState> state) noexcept : state_(std::move(state)) {}

Node Node::listen(std::string_view address, const Options& options) {
  return Node(std::make_unique<detail::NodeState>(
      dataplane::Config::from(options, transport::Role::server, address)));
}

Node Node::connect(std::string_view address, const Options& options) {
  return detail::connect(dataplane::Config::from(options, transport::Role::client, address));
}

Node detail::connect(const dataplane::Config& config) {
  auto state = std::make_unique<NodeState>(config);
  const Errc outcome = state->seat.run({}, [&peers = state->member.endpoint().peers] {
    const transport::Connection& server = peers.connect(transport::server_rank);
    return server.error() != success || server.has_opened() ? server.error() : Errc::would_block;
  });
  if (outcome == success) return Handles::node(std::move(state));
  const std::string what = fmt::format("connecting to '{}'", config.address);
  if (outcome != Errc::peer_unreachable) detail::raise(outcome, what);
  throw Error(outcome, what + ": no server answered; check that one listens there");
}

Node::Node(const Options& options)
    : state_(std::make_unique<detail::NodeState>(dataplane::Config::from(options))) {}

// After the barrier nobody needs anything but the frames and works in flight. A peer that does not
// acknowledge them within the linger has gone without its farewell getting through.
Errc detail::leave(NodeState& node, std::optional<Deadline> deadline) {
  constexpr std::chrono::seconds linger(5);
  if (std::exchange(node.has_left, true)) return success;
  const std::string left_open = node.seat.call([&node] {
    Handles::release(node.world);
    return node.windows.abandon_open();
  });
  if (!left_open.empty()) std::fprintf(stderr, "oriel: %s\n", left_open.c_str());
  const Errc outcome = await_other_ranks(node, deadline);
  transport::Peers& peers = node.member.endpoint().peers;
  const rma::Guest& guest = node.member.endpoint().guest;
  node.seat.run(linger, [&guest] { return guest.is_busy() ? Errc::would_block : success; });
  node.seat.call([&node, &peers] {
    node.windows.close_all();
    peers.close();
  });
  node.seat.run(linger, [&peers] { return peers.is_closed() ? success : Errc::would_block; });
  return outcome;
}

Node::~Node() {
  const bool waits = std::uncaught_exceptions() <= state_->exceptions_at_start;
  detail::leave(*state_, waits ? std::optional(Deadline()) : std::nullopt);
}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept { return state_->seat.poll() && !state_->warden; }

Counters Node::counters() const noexcept {
  return state_->seat.call([&member = state_->member] { return member.counters(); });
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
