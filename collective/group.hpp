// A set of ranks, with one matching context for its messages and one for its collectives.
#pragma once

#include <cstdint>
#include <utility>

#include "collective/call_history.hpp"
#include "collective/team.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {

class Group final : public Team {
 public:
  Group(match::Directory directory, match::Store& store)
      : Team(directory.members, directory.peers.rank()),
        directory_(std::move(directory)),
        messages_(directory_, store, first_context()),
        collectives_(directory_, store, first_context() + 1) {}

  match::Matcher& messages() noexcept { return messages_; }
  match::Matcher& collectives() noexcept { return collectives_; }
  match::Matcher& matcher_of(std::uint32_t context) noexcept {
    return match::Matcher::space_of(context) == match::Space::messages ? messages_ : collectives_;
  }

  /// `abandon`, and no other rank waits for this one either. That is done unasked when a collective
  /// fails.
  void raise_alarm(Errc cause = Errc::group_broken, Rank culprit = any_source) {
    abandon();
    alarm_.raise(cause, culprit);
  }
  Alarm& alarm() noexcept { return alarm_; }

  Errc verdict() override;

 private:
  friend class Groups;

  [[nodiscard]] std::uint32_t first_context() const noexcept {
    return directory_.first_contexts[place().rank];
  }

  /// This rank makes no more collective calls. See `CallHistory::end`.
  void end(Call::Kind kind, bool is_checked);
  /// Handles the notices that have come, and stops listening once none can matter.
  void keep_listening();

  match::Request* send(Rank to, Bytes data) override {
    const Tag tag = history_.tag();
    return collectives_.send_now(to, tag, data) ? nullptr
                                                : &collectives_.send(to, tag, data, false);
  }
  match::Request& receive(Rank from, MutableBytes buffer) override {
    return collectives_.receive(from, history_.tag(), buffer);
  }
  Check on_begun(const Call& call) override;
  void on_waiting(Rank partner) override;
  void on_finished(bool has_heard_all) override;
  void on_failed(Errc cause) override { alarm_.raise(cause, culprit_); }

  match::Directory directory_;
  match::Matcher messages_;
  match::Matcher collectives_;
  Alarm alarm_{collectives_, place()};
  CallHistory history_{collectives_, place(), alarm_};
  std::optional<Time> waiting_since_;
};

}  // namespace oriel::collective
