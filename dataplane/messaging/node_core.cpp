#include "dataplane/messaging/node_core.hpp"

#include <fmt/core.h>

#include <atomic>

#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/plain_messaging.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {
namespace {

std::unique_ptr<Messaging> choose_messaging(NodeCore& node, const Config& config) {
  if (node.is_plain) return std::make_unique<PlainMessaging>(node);
  return LoggedMessaging::make(node, config);
}

void publish_counters(NodeCore& node, const Config& config) {
  static std::atomic<unsigned> nodes_made;
  telemetry::start_telemetry(*config.telemetry);
  const telemetry::Labels labels{{"node", std::to_string(++nodes_made)},
                                 {"rank", std::to_string(config.rank)}};
  node.publication.emplace([&node, labels](const telemetry::Report& report) {
    node.executor.call([&] { node.runtime.describe({report.rows, labels}); });
  });
}

}  // namespace

NodeCore::NodeCore(const Config& config)
    : role(config.role),
      peer_timeout(config.liveness.timeout),
      is_plain(config.recovery_directory.empty()),
      finds_deadlocks(role == transport::Role::rank && !config.while_waiting),
      messaging(choose_messaging(*this, config)),
      runtime(messaging->join(config)),
      world_runner(messaging->open_world()),
      executor(runtime, config) {
  if (config.telemetry) publish_counters(*this, config);
}

void connect_to_server(NodeCore& node, std::string_view address) {
  const Errc outcome = node.executor.run({}, [&peers = node.runtime.endpoint().peers] {
    const transport::Connection& server = peers.connect(transport::server_rank);
    return server.error() != success || server.has_opened() ? server.error() : Errc::would_block;
  });
  if (outcome == success) return;
  const std::string what = fmt::format("connecting to '{}'", address);
  if (outcome != Errc::peer_unreachable) raise(outcome, what);
  throw Error(outcome, what + ": no server answered; check that one listens there");
}

// A freed window's memory returns to the arena only once the dataplane has released it. So before
// giving up, this waits for an echo, which the dataplane answers after all earlier commands.
std::shared_ptr<pools::Mapping> allocate_shared(NodeCore& node, std::size_t bytes,
                                                std::string_view what) {
  transport::Relay& relay = *node.runtime.relay();
  if (auto pages = relay.arena().allocate(bytes)) return pages;
  const std::uint64_t ticket = node.executor.call([&] { return relay.echo(); });
  const Errc outcome = node.executor.run(relay.timeout(), [&] {
    return relay.has_echoed(ticket) || relay.error() != success ? relay.error() : Errc::would_block;
  });
  if (outcome != success) raise(outcome, what);
  if (auto pages = relay.arena().allocate(bytes)) return pages;
  throw Error(
      Errc::out_of_memory,
      fmt::format("{}: a program shares at most {} MiB with this dataplane, in {} pieces; free "
                  "some, or raise the dataplane's client_memory_mib",
                  what, relay.arena().size() >> 20, pools::Arena::most_pieces));
}

}  // namespace oriel::dataplane
