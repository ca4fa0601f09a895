// Finds ranks that wait for each other in a cycle, whatever groups and windows their calls are on.
#pragma once

#include <boost/container/static_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "collective/call.hpp"
#include "transport/peers.hpp"

namespace oriel::collective {

/// A rank that skips a barrier and goes on to `~Window` waits in another group than the barrier's,
/// so no comparison within a group finds it.
///
/// A rank takes part only while it is *blocked*: its one thread waits, with no deadline, for a call
/// of one partner's. It asks that partner for its *chain*, which is the partner's own wait, then
/// the wait that that one depends on, and so on. A rank that finds its present wait in the chain is
/// deadlocked.
///
/// A chain follows everything that its sender had written, and answers a question that followed
/// everything the asker had. So an asker that is still blocked once it has a chain stays blocked
/// for as long as the chain's first wait lasts. Chains are sent only when they change.
class DeadlockDetector {
 public:
  /// Longer cycles are not found.
  static constexpr std::size_t longest_chain = 16;

  struct Wait {
    transport::Le32 rank;  ///< In the job.
    transport::Le32 number;
    Call call;

    bool operator==(const Wait&) const = default;
  };
  static_assert(sizeof(Wait) == 24);
  using Chain = boost::container::static_vector<Wait, longest_chain>;

  explicit DeadlockDetector(transport::Peers& peers) noexcept : peers_(peers) {}

  /// This rank is blocked in `call`, on the job's rank `partner`, and was not before.
  void begin(const Call& call, Rank partner);
  /// For as long as it still is. If it is deadlocked, gives the other waits in the cycle.
  std::optional<Chain> look();

  // From the transport. False means that the record broke the protocol.

  void on_question(Rank asker, std::uint32_t number, std::uint64_t known_version);
  bool on_chain(Rank sender, std::uint32_t number, std::uint64_t version, Bytes waits);

 private:
  struct Question {
    std::uint32_t number;
    std::uint64_t known_version;
  };

  void ask();
  void answer();

  transport::Peers& peers_;
  Wait own_{};
  Rank partner_ = any_source;

  Chain heard_;  // the partner's
  std::uint64_t heard_version_ = 0;
  bool has_asked_ = false;

  Chain chain_;
  std::uint64_t version_ = 0;
  boost::unordered_flat_map<Rank, Question> questions_;
};

}  // namespace oriel::collective
