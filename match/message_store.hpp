// What an endpoint's matching contexts share: request pools, unexpected memory, and the credit that
// caps it.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <map>

#include "base/list.hpp"
#include "match/request.hpp"
#include "match/source_state.hpp"
#include "pools/fragment_pool.hpp"
#include "pools/object_pool.hpp"

namespace oriel::match {

struct ScheduledContext {
  std::uint32_t id;
  base::ListHook hook{};
};

class MessageStore {
 public:
  /// `unexpected_bytes` is where the running total is kept.
  MessageStore(pools::FragmentPool& pool, std::size_t limit,
               std::uint64_t& unexpected_bytes) noexcept
      : pool_(pool), limit_(limit), used_(unexpected_bytes) {}

  Send& new_send() { return sends_.acquire(); }
  Receive& new_receive() { return receives_.acquire(); }

  [[nodiscard]] bool has_sends() const noexcept { return sends_.in_use() != 0; }

  /// How many of the program's own sends are not done, counting those that were given up.
  [[nodiscard]] std::size_t unfinished_sends() const noexcept { return unfinished_sends_; }
  void count_begun(const Send& send) noexcept { unfinished_sends_ += send.is_user_send ? 1 : 0; }
  void count_ended(const Send& send) noexcept { unfinished_sends_ -= send.is_user_send ? 1 : 0; }

  /// Notes, for contexts and peers not yet in use, that a rank has left the job. See
  /// `Matcher::on_left`.
  void mark_left(Rank job_rank) { left_.insert(job_rank); }
  void forget_left(Rank job_rank) noexcept { left_.erase(job_rank); }
  [[nodiscard]] bool has_left(Rank job_rank) const noexcept { return left_.contains(job_rank); }

  /// Whether unexpected messages take more than the cap and the credit of this many ranks allow.
  [[nodiscard]] bool is_over_limit(std::size_t ranks) const noexcept {
    return used_ > limit_ + ranks * 2 * initial_credit;
  }

  void recycle(Receive& receive) noexcept { receives_.release(receive); }
  void recycle(Send& send) noexcept {
    send.stream.start({});
    sends_.release(send);
  }

  InboundMessage& new_message(SourceState& peer, const Status& status);
  void release(InboundMessage& message);

  /// Keeps an eager payload where it lies in `frame`, or with no frame, copies it to a fragment. If
  /// the pool is low it goes to the heap instead, as do other payloads that hold fragments.
  void keep(InboundMessage& message, Bytes payload, pools::Fragment* frame);
  /// Gives `message` a heap buffer for its whole payload, with what has come so far in it.
  [[nodiscard]] static bool move_to_heap(InboundMessage& message) noexcept;
  /// Stops a zero-copy read into the message's buffer. The transport delivers that record again.
  static void cancel_fetch(InboundMessage& message) noexcept {
    if (message.is_fetching) [[unlikely]] {
      message.is_fetching = false;
      message.peer->control.connection().bulk().cancel_fetch();
    }
  }
  /// Frees the memory that Oriel holds for the payload, and returns its credit.
  void free_payload(InboundMessage& message);

  /// Counts `message` against the cap until `free_payload`.
  void charge(InboundMessage& message, std::size_t cost) noexcept;
  /// Counts other memory against the cap, until it is refunded.
  void charge(std::size_t cost) noexcept { used_ += cost; }
  void refund(std::size_t cost);
  /// Returns what credit the cap allows to `peer`, if that is worth a record. False means that none
  /// was written.
  bool return_credit(SourceState& peer) {
    const bool is_due = peer.spent_credit >= initial_credit / 4 ||
                        peer.unexpected_cost >= initial_credit / 2 || !peer.eager;
    if (is_due) update_credit(peer);
    return is_due;
  }

  struct LostSend {
    Tag tag;
    Errc cause;
  };
  /// For each rank of the job, the first of the program's sends that failed with the connection,
  /// and whose outcome the program never read. They are reported when the node leaves.
  std::map<Rank, LostSend> lost_sends;
  /// Adds a finished send to `lost_sends`, if it belongs there.
  void record_if_lost(const Send& send, Rank job_rank) {
    if (!send.is_lost || !send.is_user_send || send.has_timed_out) return;
    lost_sends.try_emplace(job_rank, LostSend{send.status.tag, send.error});
  }
  /// Counts the control records, stalls and ends of scans that have come. While it stands still for
  /// a round trip, no backlog is moving.
  std::uint64_t flow_control_events = 0;
  /// Set once the node is leaving, after which the program reads no outcome.
  bool is_leaving = false;
  /// Why no more messages can come from anyone, or `success`.
  Errc disconnect_cause = success;
  /// See `Matcher::schedule`.
  base::List<ScheduledContext, &ScheduledContext::hook> scheduled_contexts;

 private:
  bool copy_to_fragment(InboundMessage& message) noexcept;
  void update_credit(SourceState& peer);
  void return_withheld_credit();

  pools::FragmentPool& pool_;
  std::size_t limit_;
  std::uint64_t& used_;
  std::uint64_t arrived_ = 0;
  std::size_t unfinished_sends_ = 0;
  boost::unordered_flat_set<Rank> left_;
  pools::ObjectPool<Send> sends_;
  pools::ObjectPool<Receive> receives_;
  pools::ObjectPool<InboundMessage> messages_;
  base::List<InboundMessage, &InboundMessage::fragment_hook> in_fragments_;
  base::List<SourceState, &SourceState::out_of_credit_hook> out_of_credit_;
  base::List<SourceState, &SourceState::rendezvous_only_hook> rendezvous_only_;
};

}  // namespace oriel::match
