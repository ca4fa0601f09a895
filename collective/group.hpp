// A set of ranks, with one matching context for its messages and one for its collectives.
#pragma once

#include <cstdint>
#include <utility>

#include "collective/alarm.hpp"
#include "collective/reduction.hpp"
#include "collective/schedule.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {

/// One collective runs at a time: start it, and call `advance` until that stops giving
/// `would_block`, or `abandon` it.
class Group {
 public:
  Group(match::Directory directory, match::Store& store)
      : directory_(std::move(directory)),
        place_{members().rank_of(directory_.peers.rank()), members().size()},
        messages_(directory_, store, first_context()),
        collectives_(directory_, store, first_context() + 1) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() = default;

  // These two never change, so any thread may read them.
  [[nodiscard]] Place place() const noexcept { return place_; }
  [[nodiscard]] const match::Members& members() const noexcept { return directory_.members; }

  match::Matcher& messages() noexcept { return messages_; }
  match::Matcher& collectives() noexcept { return collectives_; }

  Errc start_barrier();
  Errc start_broadcast(Rank root, MutableBytes data);
  Errc start_allgather(Bytes mine, MutableBytes all);
  Errc start_allreduce(MutableBytes values, Element element, Reduction reduction);

  Errc advance();
  /// Lets go of the running collective's buffers, if there is one. No other can follow.
  void abandon();
  /// `abandon`, and no other rank waits for this one either. That is done unasked when a collective
  /// meets the loss of a rank.
  void raise_alarm(Errc cause = Errc::group_broken, Rank culprit = any_source);
  Alarm& alarm() noexcept { return alarm_; }
  /// Why some rank will never finish the running or the next collective, or `success`.
  Errc verdict();
  /// The rank that the last error from a collective came from.
  [[nodiscard]] Rank culprit() const noexcept { return culprit_; }

 private:
  friend class Groups;

  [[nodiscard]] std::uint32_t first_context() const noexcept {
    return directory_.first_contexts[place_.rank];
  }
  match::Matcher& matcher_of(std::uint32_t context) noexcept {
    return match::Matcher::space_of(context) == match::Space::messages ? messages_ : collectives_;
  }

  Errc begin();
  Errc stop_at(Errc outcome);
  void start_step(const Step& step);
  Errc finish_step(const Step& step);

  match::Directory directory_;
  Place place_;
  match::Matcher messages_;
  match::Matcher collectives_;
  Alarm alarm_{collectives_, place_};

  Schedule schedule_;
  std::size_t next_step_ = 0;
  bool running_ = false;
  bool step_started_ = false;
  bool broken_ = false;
  Rank culprit_ = any_source;
  match::Send* send_ = nullptr;
  match::Receive* receive_ = nullptr;

  MutableBytes result_;
  std::size_t rotation_ = 0;  // how far the finished result is turned to the right
  Element element_{};
  Reduction reduction_{};
  pools::HeapBytes scratch_;
};

}  // namespace oriel::collective
