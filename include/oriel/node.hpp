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
/// `mine`, in rank order, and borrows both until it returns. All ranks give the same size. What it
/// throws is passed on.
using Gather = std::function<void(std::span<const std::byte> mine, std::span<std::byte> all)>;

/// How a node joins its job. A field left unset takes the environment variable named beside it,
/// and failing that its default.
struct Options {
  /// `ORIEL_WIRE`: `auto` (default), which is `shm` on this host and `udp` to the rest; `shm`;
  /// `verbs[:DEVICE]`; or a datagram wire: `udp[:IFACE|:CIDR]`, `memif`, `af_xdp:IFACE`,
  /// `af_packet:IFACE` or `pci:ADDRESS,ip=CIDR`. Options follow as `,key=value`. With `shm+` before
  /// it, a wire serves only the ranks that `shm` does not reach.
  std::optional<std::string> wire{};
  /// `ORIEL_PROGRESS`: `caller` (default); `caller,standby=off` to start no standby thread;
  /// `pinned:CORES`, such as `pinned:2-5,8`, to run the engine on a thread pinned to one of those;
  /// or `dataplane[:SOCKET]`, to use the wire of an `oriel dataplane` process in place of `wire`.
  /// After any, `,spin=on` keeps waiting threads and a pinned engine from yielding or sleeping.
  std::optional<std::string> progress{};
  /// `ORIEL_FAULTS`, such as `drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1`. They need
  /// a datagram wire, so with them `auto` means `memif` in a job.
  std::optional<std::string> faults{};
  /// `ORIEL_RANK` and `ORIEL_SIZE`. Without a size, the node joins the job of the `mpirun`,
  /// `mpiexec` or `srun` that started it, or else is a job of one. A launcher of several processes
  /// that cannot be joined gives `bad_option`.
  std::optional<Rank> rank{};
  std::optional<int> size{};
  /// `ORIEL_KEY_FILE`: a file of 16 to 4,096 secret bytes, the same for all ranks, or for a
  /// server and its clients. Only its owner and its group may read or write it.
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
  /// `ORIEL_PEER_TIMEOUT_MS`: a peer on another host that is silent for this long is lost, even if
  /// it is only stopped. At least 250 ms, or 0 for never. Default 10 s for a server or a client. A
  /// job that sets none loses a rank within 30 s once its host is silent too, and so waits for one
  /// that a debugger holds.
  std::optional<std::chrono::milliseconds> peer_timeout{};
  /// How the ranks meet where no launcher has arranged that, and share a key unless they have one.
  /// It needs `rank` and `size`, and is called only while the node is being made. No timeout bounds
  /// it, so a rank whose node cannot be made must end the job, or the others may wait for ever.
  Gather gather{};
  /// Called again and again by any thread of the program's that has waited in this node for a few
  /// microseconds, so that another library can make progress. Such a thread yields, and does
  /// not sleep until a frame comes. It must not throw or wait.
  std::function<void()> while_waiting{};
  /// Gets a failure that no call has collected, from the destructor of a `Window` or of the node:
  /// that of an epoch's destructor, messages that may not have arrived, or collectives that
  /// differed. It is not called while an exception unwinds, nor for a cause that a call has
  /// reported. It must not throw. By default the failure is printed and the process ends with
  /// status 1, except that a server goes on if a client was the cause.
  std::function<void(const Error&)> failure_handler{};
  /// `ORIEL_ROOT`: a `HOST:PORT` at which rank 0 listens on TCP while the job forms, and the others
  /// find it. With `rank`, `size` and `key_file`, it needs no launcher and no `job_directory`.
  std::optional<std::string> root{};
};

/// Joins the job when made, and leaves it when destroyed. Any thread may call a node, its groups
/// and its windows. Everything that came from a node, but for an `Allocation`, must be destroyed
/// before it. A call waits for other ranks, or fails, only where it says so.
///
/// Each node has an engine of its own, and a process may have several. All ranks make a job's nodes
/// in the same order, one at a time. Under recovery, making one can throw `log_failed`, and a
/// second node, a server or a client throws `not_recoverable`.
///
/// A server is rank 0 of its world, and gives each client one of the other ranks. That world has
/// messages, but no collectives.
class ORIEL_API Node {
 public:
  /// Blocks until every rank has arrived, within `join_timeout`, and copies what it needs of
  /// `options`. Throws `bad_option`, `wire_unavailable`, `permission_denied`, `out_of_memory`,
  /// `cannot_pin`, `wrong_key`, a peer error (see `Errc`), or `too_many_clients` from a full
  /// dataplane.
  explicit Node(const Options& options = {});

  /// A server, whose clients come and go. `address` is `HOST:PORT`, with a name or an IP address,
  /// or on one host a socket's path or `@NAME`; if empty, it is `ORIEL_LISTEN`. It copies its
  /// arguments, waits for no client, and throws as the constructor does. A missing address or key,
  /// or a name that does not resolve, is `bad_option`.
  [[nodiscard]] static Node listen(std::string_view address = {}, const Options& options = {});
  /// A client of that server, with a world of two: the server is rank 0. Blocks until the server
  /// has answered. Throws as `listen` does, or `wrong_key`, `too_many_clients`, or
  /// `peer_unreachable` if nothing answers.
  [[nodiscard]] static Node connect(std::string_view address, const Options& options = {});

  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Does what `close` does, with no deadline, unless that has been called. A failure goes to
  /// `Options::failure_handler`. While an exception unwinds it waits for no rank, gives what was
  /// sent a few seconds to arrive, and reports nothing.
  ~Node();

  /// Leaves. In a job it first waits until the other ranks are leaving or lost, and serves their
  /// accesses meanwhile; their receives, collectives and fences that need this rank fail with
  /// `peer_lost`. It then waits until what was sent has arrived, for as long as `peer_timeout`
  /// allows, and for 5 s even if `deadline` is sooner. Throws `timed_out`, or what would have gone
  /// to `Options::failure_handler`. Afterwards, whatever it throws, the node and all that came from
  /// it can only be destroyed, and a second call does nothing. But with an epoch open it throws
  /// `epoch_open`, and changes nothing.
  void close(Deadline deadline = {});

  /// All ranks of the job. The node owns the group, which lasts as long as it does.
  [[nodiscard]] Group& world() noexcept;

  /// A new group of the `size` ranks that call this with one `gather`, in its order. It waits for
  /// those alone, in `gather`, and threads may make several at once. Throws `out_of_memory`,
  /// `invalid_argument` (bad size or gather; a service), or under recovery `not_recoverable`.
  [[nodiscard]] Group make_group(int size, const Gather& gather);

  /// Receives and sends one burst of frames without blocking. Returns whether any moved: in the
  /// `pinned` mode, since the last call. Under recovery it always says no.
  bool poll() noexcept;

  /// Pins `memory` for the `verbs` or `pci` wire's device until the result is destroyed, so that
  /// large transfers use it with no copy and no further system call. No call needs this, and on
  /// other wires it does nothing. Throws `cannot_pin`.
  [[nodiscard]] Registration register_memory(Buffer memory);

  /// Memory that a dataplane process reads and writes in place, where it would stage other buffers.
  /// In the other progress modes it is ordinary memory. Throws `out_of_memory`. With its share used
  /// up, it first waits for the dataplane, and may throw `dataplane_lost` or `timed_out`.
  [[nodiscard]] Allocation allocate(std::size_t bytes);

  /// A copy of the totals so far.
  [[nodiscard]] Counters counters() const noexcept;

  /// Under `oriel run --recover`, a copy of the state in this rank's latest checkpoint, if any: go
  /// on from there. What comes before is replayed after every restart, so make lasting groups
  /// there. Throws `invalid_argument` if called twice, or as `checkpoint` does for what is open.
  [[nodiscard]] std::optional<std::vector<std::byte>> restore();
  /// Under `--recover`, copies `state` to disk in place of the last checkpoint, which stands after
  /// `log_failed` for a full disk. Throws `invalid_argument` before `restore`, or under `--recover`
  /// while a receive, a synchronous send, a `Message` or a group from after `restore` is open.
  void checkpoint(ConstBuffer state);

 private:
  friend struct detail::Handles;

  explicit Node(std::unique_ptr<detail::NodeState> state) noexcept;

  std::unique_ptr<detail::NodeState> state_;
};

/// The library's release, as `major.minor.patch`. The text lasts for ever. Never blocks.
ORIEL_API const char* version() noexcept;

}  // namespace oriel
