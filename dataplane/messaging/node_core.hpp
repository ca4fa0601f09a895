// A node without its public handles: the engine, what runs it, and its implementation of messaging.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "dataplane/engine/runtime.hpp"
#include "dataplane/messaging/messaging.hpp"
#include "dataplane/messaging/reported_failures.hpp"
#include "dataplane/messaging/uncollected_collectives.hpp"
#include "dataplane/progress/executor.hpp"
#include "drivers/fork.hpp"
#include "pools/mapping.hpp"
#include "telemetry/telemetry.hpp"

namespace oriel::dataplane {

struct NodeCore {
  /// Blocks until every rank of a job has arrived. Throws as `Node` does.
  explicit NodeCore(const Config& config);

  /// Stops the threads that use the engine. A derived class calls it before its members go.
  void stop() noexcept {
    publication.reset();
    executor.stop();
  }
  /// Needs the engine. See `ReportedFailures::note`.
  void note_reported(Errc cause, Rank failed_rank = any_source) {
    reported.note(cause, runtime.endpoint().peers, failed_rank);
  }

  /// In a forked child the node is its parent's, and every destructor leaves it alone.
  const drivers::ForkStamp birth;
  const transport::Role role;
  const Duration peer_timeout;
  /// Whether `messaging` is a `PlainMessaging`.
  const bool is_plain;
  /// Whether it is a rank of a job with no `while_waiting`, which could send. See `WaitMonitor`.
  const bool finds_deadlocks;
  const std::unique_ptr<Messaging> messaging;
  /// Recovery replaces it whenever a rank restarts. Then only the engine's holder may use it.
  Runtime runtime;
  collective::CollectiveRunner& world_runner;
  /// The groups whose asynchronous collectives are unfinished. Needs the engine.
  collective::BackgroundRunners background_runners;
  ReportedFailures reported;
  UncollectedCollectives uncollected_collectives;
  // Last, so that their threads run only while the other members exist.
  Executor executor;
  std::optional<telemetry::Publication> publication;
};

/// Waits until a client's connection is open. `address` is for the error.
void connect_to_server(NodeCore& node, std::string_view address);

/// Pages that the node's dataplane maps too. Throws `out_of_memory`, and says `what` failed.
std::shared_ptr<pools::Mapping> allocate_shared(NodeCore& node, std::size_t bytes,
                                                std::string_view what);

/// Runs `attempt` as a command, and if that would block, polls and runs it again. It is for the
/// calls that throw nothing, in which only a failed allocation can throw.
template <class Attempt>
Errc try_twice(Executor& executor, Attempt attempt) noexcept try {
  const Errc outcome = executor.call(attempt);
  if (outcome != Errc::would_block) return outcome;
  executor.poll();
  return executor.call(attempt);
} catch (const Error&) {
  return Errc::out_of_memory;
}

}  // namespace oriel::dataplane
