// A set of ranks, with one matching context for its messages and one for its collectives.
#pragma once

#include <cstdint>
#include <utility>

#include "collective/call_history.hpp"
#include "collective/collective_runner.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {

/// Its asynchronous collectives go on in the engine's polls: a request that is done schedules the
/// context, and `GroupTable::run_scheduled` then takes the next step.
class Group final : public CollectiveRunner, base::Completion::Watcher {
 public:
  Group(match::ContextMap contexts, match::MessageStore& store)
      : CollectiveRunner(contexts.members, contexts.peers.rank()),
        contexts_(std::move(contexts)),
        messages_(contexts_, store, first_context()),
        collectives_(contexts_, store, first_context() + 1) {}

  match::Matcher& messages() noexcept { return messages_; }
  match::Matcher& collectives() noexcept { return collectives_; }
  match::Matcher& matcher_of(std::uint32_t context) noexcept {
    return match::Matcher::space_of(context) == match::Space::messages ? messages_ : collectives_;
  }

  /// Abandons the unfinished collectives, and fails them and all later ones on every rank. A
  /// collective that fails does this itself.
  void revoke(Errc cause = Errc::group_broken, Rank failed_rank = any_source) {
    abandon();
    revocation_.revoke(cause, failed_rank);
  }
  bool revoke_for_deadlock(const Call& call, const std::optional<RankCall>& other) override;
  Revocation& revocation() noexcept { return revocation_; }

  Errc failure() override;

 private:
  friend class GroupTable;

  [[nodiscard]] std::uint32_t first_context() const noexcept {
    return contexts_.first_contexts[membership().rank];
  }

  /// This rank makes no more collective calls. See `CallHistory::end`.
  void end(Call::Kind kind, bool is_checked);
  /// Handles the notices and takes the steps that are due, and stops listening once none can
  /// matter.
  void process_notices();

  [[gnu::flatten]] base::Completion* send(Rank to, Bytes data) override {
    const Tag tag = history_.tag();
    return collectives_.send_alone(to, tag, data) ? nullptr
                                                  : &collectives_.send(to, tag, data, false);
  }
  base::Completion& receive(Rank from, MutableBytes buffer) override {
    return collectives_.receive(from, history_.tag(), buffer);
  }
  [[gnu::flatten]] std::optional<std::size_t> receive_directly(
      Rank from, MutableBytes buffer, match::FrameWaiter& waiter) override {
    Status status{from, history_.tag(), 0};
    if (!collectives_.receive_directly(status, buffer, waiter)) return std::nullopt;
    return status.bytes;
  }
  Check on_begun(const Call& call) override;
  void on_waiting(Rank partner, base::Completion& request) override;
  void on_finished(bool was_synchronizing) override;
  void on_failed(Errc cause) override;
  void on_released() noexcept override {
    if (is_released_) collectives_.schedule();
  }
  void on_done() noexcept override { collectives_.schedule(); }

  match::ContextMap contexts_;
  match::Matcher messages_;
  match::Matcher collectives_;
  Revocation revocation_{collectives_, contexts_, membership()};
  CallHistory history_{collectives_, membership(), revocation_};
  std::optional<Time> waiting_since_;
  bool is_released_ = false;  ///< Whether `GroupTable::release` has been called.
  /// While that waits for the collectives to finish, its `is_checked`.
  std::optional<bool> deferred_release_;
};

}  // namespace oriel::collective
