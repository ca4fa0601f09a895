// A process's membership of a job, or its side of a service.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <oriel/allocation.hpp>
#include <oriel/counters.hpp>
#include <oriel/error.hpp>
#include <oriel/group.hpp>
#include <oriel/registration.hpp>
#include <oriel/types.hpp>
#include <oriel/window_options.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace oriel {

/// A collective of the program's own, such as `MPI_Allgather`: it fills `all` with each rank's
/// `mine`, in rank order. All ranks give the same size. What it throws is passed on.
using Gather = std::function<void(std::span<const std::byte> mine, std::span<std::byte> all)>;

/// How a node joins its job. A field left unset takes the environment variable named beside it,
/// and failing that its default.
struct Options {
  /// `ORIEL_WIRE`: `auto` (default) or `shm`; `verbs[:DEVICE]`; or a datagram wire: `memif`,
  /// `af_xdp:IFACE`, `af_packet:IFACE` or `pci:ADDRESS,ip=CIDR`. Options follow as `,key=value`.
  /// With `shm+` before it, a wire serves only the ranks that `shm` does not reach.
  std::optional<std::string> wire{};
  /// `ORIEL_PROGRESS`: `caller` (default); `caller,standby=off` to start no standby thread;
  /// `pinned:CORES`, such as `pinned:2-5,8`, to run the engine on a thread pinned to one of those;
  /// or `dataplane[:SOCKET]`, to use the wire of an `oriel dataplane` process in place of `wire`.
  std::optional<std::string> progress{};
  /// `ORIEL_FAULTS`, such as `drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1`. They need
  /// a datagram wire, so with them `auto` means `memif`.
  std::optional<std::string> faults{};
  /// `ORIEL_RANK` and `ORIEL_SIZE`. Without a size, the node joins the job of the `mpirun` or
  /// `srun` that started it, or else is a job of one.
  std::optional<Rank> rank{};
  std::optional<int> size{};
  /// `ORIEL_KEY_FILE`: a file of 16 to 4,096 secret bytes, the same for all ranks, or for a
  /// server and its clients.
  std::optional<std::string> key_file{};
  /// `ORIEL_JOB_DIR`: a directory that all ranks share, where they leave their addresses.
  std::optional<std::string> job_directory{};
  /// `ORIEL_JOIN_TIMEOUT_MS`: how long a rank may take to appear or to first answer. Default 60 s.
  std::optional<std::chrono::milliseconds> join_timeout{};
  /// `ORIEL_UNEXPECTED_LIMIT`: bytes for messages that wait for a receive. Default 32 MiB.
  std::optional<std::size_t> unexpected_limit{};
  /// `ORIEL_POOL_FRAMES`: frame buffers, from 256 to 1,048,576. Default 2,048.
  std::optional<std::size_t> pool_frames{};
  /// `ORIEL_WINDOW`, such as `no_locks=on,coalescing_size=512`: the defaults of all windows.
  WindowOptions window{};
  /// `ORIEL_MAX_CLIENTS`: how many clients a server takes at once, from 1 to 4,095. Default 256.
  std::optional<int> max_clients{};
  /// `ORIEL_TELEMETRY`: `on` lets `oriel stat` read the counters, and a directory's path also puts
  /// the socket there. Default `on`, or with `standby=off` it is `off`, which starts no thread.
  std::optional<std::string> telemetry{};
  /// `ORIEL_PEER_TIMEOUT_MS`: a peer on another host that is silent for this long is lost. At least
  /// 250 ms, or 0 for never. Default 10 s for a server or a client, and never in a job.
  std::optional<std::chrono::milliseconds> peer_timeout{};
  /// How the ranks meet where no launcher has arranged that, and share a key unless they have one.
  /// It needs `rank` and `size`, and is called only while the node is being made.
  Gather gather{};
  /// Called again and again by any thread of the program's that has waited in this node for a few
  /// microseconds, so that another library can make progress. Such a thread yields, but never
  /// sleeps. It must not throw or wait.
  std::function<void()> while_waiting{};
};

/// Joins the job when made, and leaves it when destroyed. Any thread may call a node, its groups
/// and its windows. Everything that came from a node must be destroyed before it.
///
/// Each node has an engine of its own, and a process may have several. All ranks make a job's nodes
/// in the same order, one at a time.
class ORIEL_API Node {
 public:
  /// Blocks until every rank has arrived. Throws `bad_option`, `wire_unavailable`,
  /// `permission_denied`, `out_of_memory`, `cannot_pin`, `peer_unreachable` or `peer_lost`.
  explicit Node(const Options& options = {});

  /// A server, whose clients come and go. `address` is `IP:PORT`, or on one host a socket's path or
  /// `@NAME`; if empty, it is `ORIEL_LISTEN`. The server is rank 0 of its world, and gives each
  /// client one of the other ranks. That world has messages, but no collectives.
  [[nodiscard]] static Node listen(std::string_view address = {}, const Options& options = {});
  /// A client of that server, with a world of two: the server is rank 0. Blocks until the server
  /// has answered, and may also throw `wrong_key` or `too_many_clients`.
  [[nodiscard]] static Node connect(std::string_view address, const Options& options = {});

  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Waits until every rank is leaving, serving them meanwhile. While an exception unwinds it only
  /// delivers what was sent, and the other ranks' calls on this one fail with `peer_lost`. A server
  /// or a client always leaves in that way.
  ~Node();

  /// All ranks of the job.
  [[nodiscard]] Group& world() noexcept;

  /// A group of the `size` ranks that call this with one `gather`, in its order. No other rank
  /// takes part, and threads may make several groups at once. Throws `invalid_argument`.
  [[nodiscard]] Group make_group(int size, const Gather& gather);

  /// Receives and sends one burst of frames without blocking. Returns whether any moved: in the
  /// `pinned` seat, since the last call. Under recovery it always says no.
  bool poll() noexcept;

  /// Pins `memory` for the `verbs` or `pci` wire's device, so that large transfers use it with no
  /// copy and no further system call. No call needs this, and on other wires it does nothing.
  /// Throws `cannot_pin`.
  [[nodiscard]] Registration register_memory(Buffer memory);

  /// Memory that a dataplane process reads and writes in place, where it would stage other buffers.
  /// In the other seats it is ordinary memory. Throws `out_of_memory`.
  [[nodiscard]] Allocation allocate(std::size_t bytes);

  [[nodiscard]] Counters counters() const noexcept;

  /// Under `oriel run --recover`, returns the state in this rank's latest checkpoint, if it has
  /// one. The program must then go on from where it took that. Call this once, before any
  /// checkpoint and with no receive open, or it throws `invalid_argument`. What comes before the
  /// call is replayed after every restart, so that is where lasting groups are made.
  [[nodiscard]] std::optional<std::vector<std::byte>> restore();
  /// Copies `state` into a new checkpoint, which replaces the last at once. It involves no other
  /// rank, and without `--recover` does nothing. Throws `invalid_argument` while a receive, a
  /// synchronous send, a matched message or a group from after `restore` is open. After
  /// `log_failed` for a full disk, the last checkpoint still stands.
  void checkpoint(ConstBuffer state);

 private:
  friend struct detail::Handles;

  explicit Node(std::unique_ptr<detail::NodeState> state) noexcept;

  std::unique_ptr<detail::NodeState> state_;
};

/// The library's release, as `major.minor.patch`.
ORIEL_API const char* version() noexcept;

}  // namespace oriel
