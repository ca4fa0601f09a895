// Joining a job or a service, and the node's other calls.
#include "api/state.hpp"
#include "base/call_system.hpp"
#include "base/own_threads.hpp"

namespace oriel {
namespace {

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

detail::NodeState::NodeState(const dataplane::Config& config, Handler handler)
    : NodeCore(config), windows(config.window), failure_handler(std::move(handler), config.role) {
  messaging->start();
}

Node::Node(std::unique_ptr<detail::NodeState> state) noexcept : state_(std::move(state)) {
  dataplane::record_joining();
}

Node Node::listen(std::string_view address, const Options& options) {
  return Node(make_state(service_config(options, transport::Role::server, address),
                         options.failure_handler));
}

Node Node::connect(std::string_view address, const Options& options) {
  const dataplane::Config config = service_config(options, transport::Role::client, address);
  auto state = make_state(config, options.failure_handler);
  connect_to_server(*state, config.address);
  return Node(std::move(state));
}

Node::Node(const Options& options) : Node(join_job(options)) {}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept {
  return with_messaging(*state_, [](auto& messaging) { return messaging.poll(); });
}

Counters Node::counters() const noexcept {
  return state_->executor.call([&runtime = state_->runtime] { return runtime.counters(); });
}

std::optional<std::vector<std::byte>> Node::restore() {
  if (state_->has_restored) {
    throw Error(Errc::invalid_argument, "restore has been called already; call it once");
  }
  auto saved = state_->messaging->restore();
  state_->has_restored = true;
  return saved;
}

void Node::checkpoint(ConstBuffer state) {
  if (!state_->has_restored) {
    throw Error(
        Errc::invalid_argument,
        "a checkpoint before restore; call restore where a restart is to take up the state");
  }
  state_->messaging->checkpoint(state.bytes());
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
