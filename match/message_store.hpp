// The memory that an endpoint's matching contexts share, and the cap on unexpected messages.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "match/request.hpp"
#include "match/source_state.hpp"
#include "pools/fragment_pool.hpp"
#include "pools/object_pool.hpp"

namespace oriel::match {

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

  /// Whether more is waiting than the cap and the credit of this many ranks can account for.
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

  /// Keeps a whole payload where it lies in `frame`, or with no frame, as a copy in a fragment. If
  /// the pool is low it goes to the heap instead, and so do the others that wait in fragments.
  void keep(InboundMessage& message, Bytes payload, pools::Fragment* frame);
  /// Gives `message` a heap buffer for its whole payload, with what has come so far in it.
  [[nodiscard]] static bool move_to_heap(InboundMessage& message) noexcept;
  /// Makes sure that no device is writing to `message`'s place. The loan comes again.
  static void recall_loan(InboundMessage& message) noexcept {
    if (message.is_borrowing) [[unlikely]] {
      message.is_borrowing = false;
      message.peer->control.connection().bulk().cancel_fetch();
    }
  }
  /// Takes away `message`'s own buffer, and its charge.
  void unload(InboundMessage& message);

  /// Counts `message` against the cap until it is unloaded.
  void charge(InboundMessage& message, std::size_t cost) noexcept;
  /// Counts other memory against the cap, until it is refunded.
  void charge(std::size_t cost) noexcept { used_ += cost; }
  void refund(std::size_t cost);
  /// Returns what credit the cap allows to `peer`, if that is worth a record.
  void settle(SourceState& peer) {
    if (peer.owed >= initial_credit / 4 || peer.held >= initial_credit / 2 || !peer.eager) {
      settle_now(peer);
    }
  }

  struct LostSend {
    Tag tag;
    Errc cause;
  };
  /// For each rank of the job, the first of the program's sends to it that its connection's end has
  /// failed, with nobody to hear.
  std::map<Rank, LostSend> lost_sends;
  /// Enters a finished send there, if it is one of those.
  void record_if_lost(const Send& send, Rank job_rank) {
    if (!send.is_lost || !send.is_user_send || send.has_timed_out) return;
    lost_sends.try_emplace(job_rank, LostSend{send.status.tag, send.error});
  }
  /// From now on the program waits for no request.
  bool is_leaving = false;
  /// Why no more messages can come from anyone, or `success`.
  Errc cut_off = success;
  /// The contexts that need a look from outside the transport, such as those that have been retired
  /// and have just lost their last receive or send.
  std::vector<std::uint32_t> scheduled_contexts;

 private:
  bool shelve(InboundMessage& message) noexcept;
  void settle_now(SourceState& peer);
  void settle_held_back();

  pools::FragmentPool& pool_;
  std::size_t limit_;
  std::uint64_t& used_;
  std::uint64_t arrived_ = 0;
  std::size_t unfinished_sends_ = 0;
  boost::unordered_flat_set<Rank> left_;
  pools::ObjectPool<Send> sends_;
  pools::ObjectPool<Receive> receives_;
  pools::ObjectPool<InboundMessage> messages_;
  base::List<InboundMessage, &InboundMessage::pinning> pinning_;
  base::List<SourceState, &SourceState::starved_hook> starved_;
  base::List<SourceState, &SourceState::restricted_hook> restricted_;
};

}  // namespace oriel::match
