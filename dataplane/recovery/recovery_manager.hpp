// Keeps a node in a job whose ranks may restart.
#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "dataplane/messaging/node_core.hpp"
#include "recovery/incarnation.hpp"

namespace oriel::dataplane {

/// When a rank restarts, the launcher advances the job's generation in the control page. This
/// object's thread then destroys the node's runtime and joins the job again with a new one, in
/// place and within one command. So every wire can take a restarted rank without knowing of
/// restarts. This is the only class that knows how ranks reconnect.
class RecoveryManager {
 public:
  /// Reads the rank's logs. Throws `log_failed`. The node is still under construction.
  RecoveryManager(NodeCore& node, const Config& config);

  // Start-up, in this order.

  /// Joins the job's current generation, and tries again if a rank dies meanwhile.
  Runtime join();
  /// Connects the incarnation to the node's runtime, and returns the world.
  recovery::LoggedGroup& attach();
  void start();

  /// Serves the other ranks until all have finished, unless there is no deadline. After this, no
  /// rank can restart.
  Errc leave(std::optional<Deadline> deadline) noexcept;

  /// Only the engine's holder may use it.
  recovery::Incarnation& incarnation() noexcept { return incarnation_; }

 private:
  void watch();
  void rejoin() noexcept;
  void make_final() noexcept;
  /// Whether a newer generation has begun, or the job has become final.
  [[nodiscard]] bool is_superseded() const noexcept;
  /// Gives the launcher time to notice a death and announce it.
  [[nodiscard]] bool await_superseded() const noexcept;

  NodeCore& node_;
  Config config_;
  RejoinState rejoin_state_;
  recovery::JobControlPage control_page_;
  std::unique_ptr<recovery::EventLogger> logger_;
  recovery::Incarnation incarnation_;
  std::thread thread_;
};

}  // namespace oriel::dataplane
