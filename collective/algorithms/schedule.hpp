// One rank's part in a collective, as a list of actions, and the scratch memory that they use.
#pragma once

#include <vector>

#include "base/completion.hpp"
#include "base/private_copy.hpp"
#include "collective/call.hpp"

namespace oriel::collective {

struct Action {
  enum class Kind : std::uint8_t {
    send,
    receive,
    wait,  ///< Ends a *step*: the sends and receives since the last one, which run together.
    // The rest are local, and `Schedule::perform` does them.
    copy,
    combine,
    combine_alike,
    make_boolean,
    fill_with_identity,
    check_size,
    compare_calls,
    fail_on_mismatch,
  };

  Kind kind;
  Rank peer = 0;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  std::size_t size = 0;
  base::Completion* request = nullptr;  ///< A send's or a receive's, while it is under way.
};

/// It keeps its memory from one collective to the next, so that a warm one allocates nothing. Any
/// call that adds to it may throw `out_of_memory`.
class Schedule {
 public:
  /// Starts afresh, for this rank's call.
  void reset(const RankCall& call, const detail::Combiner& combiner) noexcept;

  [[nodiscard]] std::span<Action> actions() noexcept { return actions_; }
  /// Does a local action. False means that the collective must fail with `calls()`.
  bool perform(const Action& action) noexcept;
  /// Two calls that differ, if this rank has learnt of any. Otherwise two that are equal.
  [[nodiscard]] const Mismatch& calls() const noexcept { return calls_; }

  // These append actions. Messages between two ranks match in the order of their actions.

  void send(Rank to, Bytes data) { add({Kind::send, to, data.data(), nullptr, data.size()}); }
  void receive(Rank from, MutableBytes room) {
    add({Kind::receive, from, nullptr, room.data(), room.size()});
  }
  void wait() { add({Kind::wait}); }
  /// A whole step.
  void exchange(Rank to, Bytes outgoing, Rank from, MutableBytes incoming) {
    receive(from, incoming);
    send(to, outgoing);
    wait();
  }

  /// The two may overlap.
  void copy(MutableBytes to, Bytes from) {
    if (to.data() != from.data()) add_local(Kind::copy, to, from);
  }
  /// Replaces `left` with its combination with `right`.
  void combine(MutableBytes left, Bytes right) { add_local(Kind::combine, left, right); }
  /// Likewise, where several ranks compute the same result and must get the same bits.
  void combine_alike(MutableBytes left, Bytes right) {
    add_local(Kind::combine_alike, left, right);
  }
  /// Gives 0 or 1 under a logical reduction, to values that may be combined with no others.
  void make_boolean(MutableBytes values) {
    if (datatype::is_logical(combiner_->reduction)) add_local(Kind::make_boolean, values, {});
  }
  /// Leaves them alone under the program's own reduction, whose identity is unknown.
  void fill_with_identity(MutableBytes values) {
    if (combiner_->is_built_in()) add_local(Kind::fill_with_identity, values, {});
  }

  /// Notes a mismatch unless `size`, the `Le64` that `sender` gave for its block, is `expected`.
  void check_size(Rank sender, Bytes size, std::size_t expected) {
    add({Kind::check_size, sender, size.data(), nullptr, expected});
  }
  /// A step that passes `calls()` on, and compares them with another rank's.
  void exchange_calls(Rank to, Rank from);
  void fail_on_mismatch() { add({Kind::fail_on_mismatch}); }

  /// Uninitialized memory at the start of a cache line. It lasts until `reset`.
  MutableBytes scratch(std::size_t size);
  /// Likewise, for a table that is needed while planning.
  template <class T>
  std::span<T> table(std::size_t count) {
    return {reinterpret_cast<T*>(scratch(count * sizeof(T)).data()), count};
  }

  /// The scratch memory that is taken in its scope is given out again afterwards, so the last step
  /// that uses it must end in that scope. What is written while planning must not be read later.
  class ScratchScope {
   public:
    explicit ScratchScope(Schedule& schedule) noexcept : used_(schedule.used_), before_(used_) {}
    ScratchScope(const ScratchScope&) = delete;
    ScratchScope& operator=(const ScratchScope&) = delete;
    ~ScratchScope() { used_ = before_; }

   private:
    std::size_t& used_;
    std::size_t before_;
  };

 private:
  using Kind = Action::Kind;

  void add(const Action& action) { actions_.push_back(action); }
  void add_local(Kind kind, MutableBytes target, Bytes source) {
    if (!target.empty()) add({kind, 0, source.data(), target.data(), target.size()});
  }
  void combine_now(const Action& action) const noexcept;

  std::vector<Action> actions_;
  const detail::Combiner* combiner_ = nullptr;
  transport::Le32 rank_{};
  Mismatch calls_{};
  Mismatch partners_calls_{};

  // Scratch memory comes from the last block. The others were outgrown while this collective was
  // planned, and its actions still point into them.
  std::vector<base::HeapBytes> blocks_;
  MutableBytes scratch_;
  std::size_t used_ = 0;
};

}  // namespace oriel::collective
