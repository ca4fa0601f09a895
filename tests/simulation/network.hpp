// Real engines in one process, on a virtual clock, joined by a wire that a test controls.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dataplane/engine/engine.hpp"
#include "drivers/fault_injector.hpp"
#include "drivers/loopback.hpp"
#include "tests/simulation/fabric.hpp"
#include "tests/simulation/nonce_audit.hpp"

namespace oriel::simulation {

/// Bytes that differ from place to place, and from seed to seed.
Data pattern(std::size_t size, std::uint64_t seed = 0);

enum class Fate { deliver, drop, hold };

struct Plan {
  int ranks = 2;
  int started = ranks;  ///< The rest wait for `restart`.
  std::size_t pool_frames = 512;
  std::size_t window_bytes = 4096;
  std::size_t unexpected_limit = std::size_t{64} << 20;
  Duration latency = std::chrono::microseconds(5);
  Duration jitter{};  ///< The most that a frame may take beyond the latency.
  bool attaches_user_memory = false;
  bool is_shared = true;
  drivers::Faults faults{};
  std::optional<Links> links{};  ///< Without them, the wire carries any amount at once.
  Duration connect_timeout = std::chrono::milliseconds(200);
  std::map<Rank, std::size_t> max_payloads{};  ///< Of the ranks that differ from the rest.
  std::map<Rank, std::string> keys{};          ///< Likewise.
  std::set<Rank> in_the_clear{};               ///< The ranks with `encrypt=off`.
  int rails = 1;
  transport::LivenessConfig liveness{};
  transport::Responder responder = transport::Responder::engine;  ///< For every rank.
  Duration step = std::chrono::microseconds(5);
  /// How many frames may wait for a rank's poll. More are dropped.
  std::size_t receive_ring = ~std::size_t{0};
};

class Network;

/// One incarnation of a rank, with one zeroed window.
class SimulatedNode {
 public:
  SimulatedNode(Network& network, const Plan& plan, Rank rank, std::uint64_t incarnation);

  dataplane::Endpoint& endpoint() { return *endpoint_; }
  match::Matcher& messages() { return endpoint_->world.messages(); }

  // Each member may refer to those above it, and so is destroyed before them.
  Counters counters;
  pools::FragmentPool pool;
  Data window;
  rma::TargetRegion region;

  bool is_away = false;         ///< If so, it is not polled.
  bool answers_probes = false;  ///< Its host does, even while it is away.
  drivers::PathInfo way;        ///< To every peer.
  std::optional<drivers::PortUnreachable> port_unreachable;
  std::size_t ring_overflows = 0;

 private:
  friend class Network;

  /// The engine's end of one rail.
  struct Port final : drivers::Driver {
    Port(SimulatedNode& owner, transport::Rail number) noexcept : node(owner), rail(number) {}

    [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
      return node.wire_;
    }
    [[nodiscard]] drivers::PathInfo path_info(drivers::Route /*route*/) const noexcept override {
      return node.way;
    }
    std::optional<drivers::PortUnreachable> take_port_unreachable(
        drivers::Route /*route*/) noexcept override {
      return std::exchange(node.port_unreachable, std::nullopt);
    }
    void probe_host(drivers::Route route) noexcept override;
    bool take_probe_reply(drivers::Route route) noexcept override {
      return hosts_heard.erase(route) != 0;
    }
    std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
    void transmit(std::span<pools::FragmentPtr> frames) noexcept override;

    SimulatedNode& node;
    transport::Rail rail;
    std::multimap<Time, Frame> arriving;
    std::set<drivers::Route> hosts_heard;
  };

  Network& network_;
  Rank rank_;
  drivers::Capabilities wire_;
  std::array<Port, 2> ports_{Port(*this, 0), Port(*this, 1)};
  std::list<drivers::FaultInjector> faults_;
  std::list<NonceAudit> audits_;
  drivers::Loopback loopback_{pool};
  dataplane::Engine engine_{pool, counters};
  dataplane::Endpoint* endpoint_ = nullptr;
};

class Network {
 public:
  explicit Network(Plan plan = {});

  SimulatedNode& operator[](Rank rank) { return *nodes_.at(rank); }
  [[nodiscard]] Time now() const { return now_; }

  /// Advances the clock a little, and polls each rank once.
  void step();
  void run_for(Duration duration);
  /// False if `reached` is still false after two million steps.
  [[nodiscard]] bool run_until(const std::function<bool()>& reached);
  /// Runs long enough for a wire without faults to fall silent.
  void settle() {
    run_for(std::chrono::microseconds(200) + 8 * std::max(plan_.latency, plan_.step));
  }
  /// Completes the handshake between two ranks.
  void connect(Rank from = 0, Rank to = 1);
  /// Replaces a rank with a new incarnation, which remembers nothing.
  void restart(Rank rank);
  void remove(Rank rank) { nodes_.erase(rank); }
  [[nodiscard]] const Fabric& fabric() const { return fabrics_[0]; }

  /// Puts a frame on the wire, past the hook.
  void inject(Frame frame);
  /// Has the hook drop one frame: the first after `skipped` others of those that `chosen` accepts.
  void drop_one(const std::function<bool(const Frame&)>& chosen, int skipped = 0);

  /// Asks for the lock on `to`'s window.
  rma::OriginEpoch& lock(Rank from, Rank to, rma::LockKind kind = rma::LockKind::shared);
  /// Each runs the network until the target answers. `would_block` means that it never did.
  Errc flush(rma::OriginEpoch& access);
  Errc unlock(rma::OriginEpoch& access);
  /// Runs the network only if the access has no room. The operation's buffers stay borrowed.
  Errc start(rma::OriginEpoch& access, const rma::Operation& operation, std::uint64_t offset);
  /// Runs the network until the request is done, and gives its outcome.
  Errc wait(const base::Completion& request);

  /// Sees each frame that a rank sends.
  std::function<Fate(const Frame&)> hook;
  std::vector<Frame> held;
  /// Frames injected from here share a rank's port, and end at `on_cross_traffic`.
  static constexpr Rank outsider = -2;
  std::function<void(const Frame&, Time left_switch)> on_cross_traffic;

 private:
  friend class SimulatedNode;

  void carry(Frame frame);
  void arrive(Frame frame, Time sent);
  Errc outcome_of(const std::function<Errc()>& attempt);

  Plan plan_;
  Time now_{std::chrono::seconds(1)};
  std::uint64_t incarnations_ = 0;
  std::vector<Fabric> fabrics_;  // by rail
  std::mt19937_64 random_;
  PacketNumbers packet_numbers_;
  std::map<Rank, std::unique_ptr<SimulatedNode>> nodes_;
};

rma::Operation put(Bytes data);
rma::Operation get(MutableBytes result);
/// Adds one to a 64-bit word.
rma::Operation increment(std::uint64_t& before);

std::uint64_t word_at(const Data& memory, std::size_t offset);

}  // namespace oriel::simulation
