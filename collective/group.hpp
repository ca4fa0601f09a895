// A set of ranks, with one matching context for its messages and one for its collectives.
#pragma once

#include <cstdint>
#include <utility>

#include "collective/alarm.hpp"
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
  /// meets the loss of a rank.
  void raise_alarm(Errc cause = Errc::group_broken, Rank culprit = any_source) {
    abandon();
    alarm_.raise(cause, culprit);
  }
  Alarm& alarm() noexcept { return alarm_; }

  Errc verdict() override {
    const Errc cause = alarm_.verdict();
    if (cause == success) return Team::verdict();
    culprit_ = alarm_.culprit();
    return cause;
  }

 private:
  friend class Groups;

  [[nodiscard]] std::uint32_t first_context() const noexcept {
    return directory_.first_contexts[place().rank];
  }

  match::Request* send(Rank to, Bytes data) override {
    return collectives_.send_now(to, tag, data) ? nullptr
                                                : &collectives_.send(to, tag, data, false);
  }
  match::Request& receive(Rank from, MutableBytes buffer) override {
    return collectives_.receive(from, tag, buffer);
  }
  void on_finished() override { alarm_.count_collective(); }
  void on_loss(Errc cause) override { alarm_.raise(cause, culprit_); }

  match::Directory directory_;
  match::Matcher messages_;
  match::Matcher collectives_;
  Alarm alarm_{collectives_, place()};
};

}  // namespace oriel::collective
