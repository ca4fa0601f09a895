// A set of ranks, with one matching context for its messages and one for its collectives.
#pragma once

#include <cstdint>

#include "collective/reduction.hpp"
#include "collective/schedule.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {

/// One collective runs at a time: start it, and call `advance` until that stops giving
/// `would_block`, or `abandon` it.
class Group {
 public:
  /// Takes the contexts `first_context` and the one after it.
  Group(transport::Peers& peers, match::Store& store, std::uint32_t first_context)
      : place_{peers.rank(), peers.size()},
        messages_(peers, store, first_context),
        collectives_(peers, store, first_context + 1) {}

  [[nodiscard]] Place place() const noexcept { return place_; }
  match::Matcher& messages() noexcept { return messages_; }
  match::Matcher& collectives() noexcept { return collectives_; }

  Errc start_barrier();
  Errc start_broadcast(Rank root, MutableBytes data);
  Errc start_allgather(Bytes mine, MutableBytes all);
  Errc start_allreduce(MutableBytes values, Element element, Reduction reduction);

  Errc advance();
  /// Lets go of the running collective's buffers, if there is one. No other can follow.
  void abandon();
  /// The rank that the last error from `advance` came from.
  [[nodiscard]] Rank culprit() const noexcept { return culprit_; }

 private:
  Errc begin();
  void start_step(const Step& step);
  Errc finish_step(const Step& step);

  Place place_;
  match::Matcher messages_;
  match::Matcher collectives_;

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
