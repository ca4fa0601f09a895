// Joining and leaving a job or a service.
#include <atomic>

#include "api/state.hpp"
#include "base/call_system.hpp"
#include "base/own_threads.hpp"

namespace oriel {
namespace {

detail::GroupState world_of(detail::NodeState& node) {
  if (!node.warden) return {node, node.runtime.endpoint().world};
  recovery::LoggedGroup& world = node.warden->attach(node.runtime);
  return {node, world, &world};
}

void publish(detail::NodeState& node, const dataplane::Config& config) {
  static std::atomic<unsigned> nodes_made;
  telemetry::start_telemetry(*config.telemetry);
  const telemetry::Labels labels{{"node", std::to_string(++nodes_made)},
                                 {"rank", std::to_string(config.rank)}};
  node.publication.emplace([&node, labels](const telemetry::Report& report) {
    node.executor.call([&] { node.runtime.describe({report.rows, labels}); });
  });
}

dataplane::Config service_config(const Options& options, transport::Role role,
                                 std::string_view address) {
  return base::call_system([&] { return dataplane::Config::from(options, role, address); });
}

std::unique_ptr<detail::NodeState> make_state(const dataplane::Config& config,
                                              const detail::NodeState::Handler& handler) {
  return base::call_system([&] { return std::make_unique<detail::NodeState>(config, handler); });
}

std::unique_ptr<detail::NodeState> join_job(const Options& options) {
  return base::call_system([&] {
    const base::ThreadAdoption adoption;
    auto state = make_state(dataplane::Config::from(options), options.failure_handler);
    if (!options.gather) adoption.finish();  // the callback may have started threads too
    return state;
  });
}

}  // namespace

void detail::refuse_collective_in_service() {
  throw Error(Errc::invalid_argument,
              "a server and its clients have no collectives; use messages and named windows");
}

detail::NodeState::NodeState(const dataplane::Config& config, Handler handler)
    : warden(RecoveryManager::make(config)),
      runtime(warden ? warden->meet() : dataplane::Runtime(config)),
      windows(config.window),
      world_state(world_of(*this)),
      peer_timeout(config.liveness.timeout),
      has_plain_waits(config.role == transport::Role::rank && !warden && !config.while_waiting),
      failure_handler(std::move(handler), config.role),
      executor(runtime, config) {
  if (config.telemetry) publish(*this, config);
  if (warden) warden->start(runtime, executor);
}

Node::Node(std::unique_ptr<detail::NodeState> state) noexcept : state_(std::move(state)) {
  dataplane::record_joining();
}

Node Node::listen(std::string_view address, const Options& options) {
  return Node(make_state(service_config(options, transport::Role::server, address),
                         options.failure_handler));
}

Node Node::connect(std::string_view address, const Options& options) {
  return detail::connect(service_config(options, transport::Role::client, address),
                         options.failure_handler);
}

Node detail::connect(const dataplane::Config& config, const NodeState::Handler& handler) {
  auto state = make_state(config, handler);
  const Errc outcome = state->executor.run({}, [&peers = state->runtime.endpoint().peers] {
    const transport::Connection& server = peers.connect(transport::server_rank);
    return server.error() != success || server.has_opened() ? server.error() : Errc::would_block;
  });
  if (outcome == success) return Handles::node(std::move(state));
  const std::string what = fmt::format("connecting to '{}'", config.address);
  if (outcome != Errc::peer_unreachable) detail::raise(outcome, what);
  throw Error(outcome, what + ": no server answered; check that one listens there");
}

Node::Node(const Options& options) : Node(join_job(options)) {}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept { return state_->executor.poll() && !state_->warden; }

Counters Node::counters() const noexcept {
  return state_->executor.call([&runtime = state_->runtime] { return runtime.counters(); });
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
