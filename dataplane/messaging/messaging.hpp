// The interface through which `api/` sends, receives, waits and runs collectives.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <oriel/completion_queue.hpp>
#include <oriel/request.hpp>
#include <span>
#include <vector>

#include "base/completion.hpp"
#include "collective/collective_runner.hpp"
#include "dataplane/engine/runtime.hpp"
#include "datatype/typemap.hpp"

namespace oriel::dataplane {

class CompletionList;
struct NodeCore;

/// What becomes of the requests that are unfinished at a deadline.
enum class AtDeadline { keep, give_up };

/// A node chooses one implementation when it is made. `PlainMessaging` calls matching directly.
/// `LoggedMessaging` logs every message and every outcome that timing decides, so that a rank that
/// restarts can replay them. Calls that move data go through `with_messaging`, which spares the
/// plain one a virtual call.
///
/// Arguments have been checked, and a group is one that this object gave out. Unless noted, a call
/// takes the engine itself, and behaves as the public call of the same name. A null completion is a
/// send that was complete at once. What is defined here is what plain messaging does.
class Messaging {
 public:
  using Completion = base::Completion;
  using Runner = collective::CollectiveRunner;
  using SharedTypemap = std::shared_ptr<const datatype::Typemap>;
  enum class SendMode {
    blocking,      ///< The caller will wait straight away, so the frame is transmitted at once.
    asynchronous,  ///< The frame stays open for more.
    synchronous,   ///< As `MPI_Ssend`: it completes only once a receive has matched it.
  };
  /// What an implementation may lack.
  enum class Feature { windows, gathered_groups, queue_descriptors };

  Messaging(const Messaging&) = delete;
  Messaging& operator=(const Messaging&) = delete;
  virtual ~Messaging() = default;

  // Start-up, in this order. The node's executor exists only by the time of `start`.

  virtual Runtime join(const Config& config) = 0;
  virtual Runner& open_world() = 0;
  virtual void start() {}

  // Leaving.

  /// Serves the other ranks until all have left too. With no deadline it does not wait.
  virtual Errc await_other_ranks(std::optional<Deadline> deadline) = 0;
  /// The failure of a send that nothing waited for, unless the program knows. Needs the engine.
  [[nodiscard]] virtual std::optional<Error> lost_message() const { return std::nullopt; }

  // The node.

  /// Throws `not_recoverable` if the feature is lacking.
  virtual void require(Feature /*feature*/) const {}
  virtual bool poll() noexcept = 0;
  /// Null if the memory is not pinned.
  virtual std::shared_ptr<void> pin(MutableBytes /*memory*/) { return nullptr; }
  /// Whether allocations should come from memory that the node's dataplane process maps too.
  [[nodiscard]] virtual bool shares_allocations() const { return false; }
  virtual std::optional<std::vector<std::byte>> restore() { return std::nullopt; }
  virtual void checkpoint(Bytes /*state*/) {}

  // Groups. The first three need the engine.

  /// The first context for a new group, or `match::no_context` if the numbers have run out.
  virtual std::uint32_t reserve_context() = 0;
  /// `first_contexts` has what each member reserved.
  virtual Runner& add_group(const match::Members& members,
                            const std::vector<std::uint32_t>& first_contexts) = 0;
  /// For `is_checked`, see `CallHistory::end`.
  virtual void release_group(Runner& group, bool is_checked) noexcept = 0;
  /// Calls `start(group)` under the engine, and waits for the collective that this starts.
  virtual Errc run_collective(Runner& group, Deadline deadline,
                              const std::function<Errc(Runner&)>& start) = 0;
  virtual Completion& start_collective(Runner& group, const collective::Arguments& arguments) = 0;

  // Sends and receives. With a typemap, the message is the bytes that it covers, packed.

  /// The deadline limits a blocking send's wait for a receiver that is far behind, if it has one.
  virtual Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data, SendMode mode,
                                 Deadline deadline) = 0;
  virtual Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data,
                                 const datatype::Typemap& typemap, SendMode mode,
                                 Deadline deadline) = 0;
  /// `typemap` may be null. Except on a server, a reply is a send to the message's source.
  virtual Completion* start_reply(Runner& group, const Status& to, Tag tag, Bytes data,
                                  const datatype::Typemap* typemap, SendMode mode,
                                  Deadline deadline) {
    return typemap != nullptr ? start_send(group, to.source, tag, data, *typemap, mode, deadline)
                              : start_send(group, to.source, tag, data, mode, deadline);
  }
  virtual Errc try_send(Runner& group, Rank to, Tag tag, Bytes data) noexcept = 0;
  virtual Status receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                         Deadline deadline) = 0;
  virtual Completion& start_receive(Runner& group, Rank from, Tag tag, MutableBytes buffer) = 0;
  virtual Completion& start_receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                                    SharedTypemap typemap) = 0;

  // Probes. Given a place for a `claim`, they also take the message out of matching, as
  // `MPI_Mprobe` does.

  virtual Errc probe(Runner& group, const Status& pattern, Deadline deadline, Status& found,
                     Completion** claim) = 0;
  virtual Errc try_probe(Runner& group, const Status& pattern, Status& found,
                         Completion** claim) noexcept = 0;
  virtual Errc view_claimed(Completion& claim, Deadline deadline, Bytes& payload) = 0;
  /// Turns the claim of a message of `size` bytes into a receive. `typemap` may be null.
  virtual void receive_claimed(Completion& claim, std::size_t size, MutableBytes buffer,
                               SharedTypemap typemap) = 0;

  // The waits of requests.hpp call these first, so that logged messaging can decide whatever
  // depends on timing, and leave them requests that are done. Plain messaging has nothing to
  // decide.

  /// If it throws, the request has been given up.
  virtual void decide_wait(Completion& /*request*/, Deadline /*deadline*/) {}
  /// False if they are not all done by the deadline.
  virtual bool decide_all(std::span<Request> /*requests*/, Deadline /*deadline*/,
                          AtDeadline /*at_deadline*/) {
    return true;
  }
  /// The index from which to look for a request that is done, or nothing at the deadline.
  virtual std::optional<std::size_t> decide_any(std::span<Request> /*requests*/,
                                                Deadline /*deadline*/, AtDeadline /*at_deadline*/) {
    return 0;
  }

  // Ending requests early, and completion queues.

  virtual bool cancel(Completion& request) noexcept;
  /// See `Completion::give_up`.
  virtual void give_up(Completion& request) noexcept;
  virtual std::size_t wait_queue(CompletionList& queue, std::span<Completed> completed,
                                 Deadline deadline);
  virtual std::size_t poll_queue(CompletionList& queue, std::span<Completed> completed) noexcept;
  virtual bool cancel_queued(CompletionList& queue, std::uint64_t context) noexcept;
  virtual void give_up_queued(CompletionList& queue) noexcept;

 protected:
  explicit Messaging(NodeCore& node) noexcept : node_(node) {}

  NodeCore& node_;
};

}  // namespace oriel::dataplane
