// Finds ranks that all wait for each other, whatever groups and windows their calls are on.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "collective/call.hpp"
#include "match/message_store.hpp"
#include "match/records.hpp"
#include "transport/peers.hpp"

namespace oriel::collective {

/// Edge chasing in the wait-for graph. A rank is *blocked* while each of its program's threads is
/// in a `Wait` or joins another. A call by any partner of any of its waits could unblock it, so it
/// is deadlocked only if every rank that it can reach through partners is blocked too.
///
/// A blocked rank starts a depth-first search, with one `Probe` of constant size as its token. A
/// rank that is not blocked keeps the probe until it is, so waiting for a busy rank causes no
/// further traffic. If a rank on the search's path has to `reset`, it aborts the search.
///
/// A probe leaves only after all else that its sender has for that peer, and is passed on only
/// after every wait has looked at its request again. So a search that comes back has left no
/// message in flight that could unblock a rank that it visited.
///
/// Only one call of a deadlock should fail. A rank therefore also keeps the probe of an initiator
/// whose `Priority` is worse than its own, and only the best one's search can finish.
class DeadlockDetector {
 public:
  /// One thread's wait, which has no deadline.
  struct Wait {
    Call call;
    std::size_t step = 0;              ///< Of the collectives, which send between their steps.
    boost::dynamic_bitset<> partners;  ///< The job's ranks, any one of which could end the wait.
    bool has_no_sender = false;  ///< It has a receive or a probe whose other senders are all gone.
    bool ends_if_alone = false;  ///< It ends by itself if all other threads are in joins.

    bool operator==(const Wait&) const = default;
  };
  struct Deadlock {
    /// A call of another of the job's ranks, one that differs from this one if there is any. Empty
    /// if the rank waits only for itself.
    std::optional<RankCall> other;
  };
  struct Waiter {
    Wait wait;
    std::uint64_t events_seen = 0;
    std::optional<Deadlock> deadlock{};
  };
  /// A wait counts for as long as its thread holds this. Dropping it does not need the engine.
  using Registration = std::shared_ptr<Waiter>;

  DeadlockDetector(transport::Peers& peers, const match::MessageStore& store) noexcept
      : peers_(peers), store_(store) {}

  /// Call now and then, just after finding that the wait would still block. `registration` starts
  /// as null. Gives a deadlock if this is the wait that should fail for it.
  std::optional<Deadlock> check(Registration& registration, Wait wait);
  /// Whether a search is held up until that wait calls `check`.
  [[nodiscard]] bool needs_check(const Waiter& waiter) const noexcept {
    return waiter.events_seen != events_;
  }

  /// From the transport. False means that the record broke the protocol.
  bool on_record(Rank sender, match::ControlRecord kind, Bytes body);

 private:
  /// Which wait to fail, from the first choice down. The lower rank breaks a tie.
  enum class Priority : std::uint8_t {
    no_sender,  ///< It ends with `peer_lost`, which a valid program may be waiting for.
    one_partner,
    any_partner,  ///< It may be a thread that only listens, and has made no mistake.
    window_end,   ///< It waits for ranks that still use the window, and may be a destructor.
    never,        ///< It has no request that could fail.
  };

  struct Probe {
    transport::Le32 initiator;
    transport::Le32 search;  // counts the initiator's searches
    Priority priority;
    std::uint8_t has_cycle = 0;  // whether a visited rank waits for the initiator
    std::uint8_t has_other = 0;
    Call call;  // the initiator's
    RankCall other{};
  };
  static_assert(sizeof(Probe) == 63);

  /// A probe that has come down an edge, and waits for this rank to be blocked.
  struct Query {
    Rank sender;
    Probe probe;
  };
  /// This rank's part in one search.
  struct Visit {
    Probe probe;
    std::optional<Rank> parent{};   // until it has had the reply; empty at the initiator
    std::optional<Rank> partner{};  // the last that was asked
    bool has_probe = true;
  };

  static Priority priority_of(const Wait& wait) noexcept;
  [[nodiscard]] const Call& call_to_name() const;
  bool are_threads_blocked();
  /// This rank may have acted since the searches under way found it blocked.
  void reset();
  void search();
  /// Returns false if the query has to be kept.
  bool accept(Query query, Priority own_priority);
  /// Returns false if every partner has replied.
  bool ask_next(Visit& visit, const boost::dynamic_bitset<>& partners);
  bool try_send(Rank to, match::ControlRecord kind, const Probe& probe);
  void send(Rank to, match::ControlRecord kind, const Probe& probe);

  transport::Peers& peers_;
  const match::MessageStore& store_;
  std::vector<Registration> waiters_;
  std::uint64_t events_ = 0;  // after each, every wait must look at its request again
  std::uint64_t flow_control_seen_ = 0;
  Time next_thread_check_;
  bool has_blocked_threads_ = false;
  std::uint32_t searches_ = 0;
  // By initiator, and only for its latest search.
  std::map<Rank, Query> queries_;
  std::map<Rank, Visit> visits_;
};

}  // namespace oriel::collective
