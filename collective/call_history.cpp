#include "collective/call_history.hpp"

#include <bit>

namespace oriel::collective {

void CallHistory::add(const Call& call) {
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 3>>(call)) {
    hash_ = add_to_hash(hash_, word);
  }
  listen();
  compare(made_++, {{call, static_cast<std::uint32_t>(membership_.rank)}, false});
}

void CallHistory::confirm() noexcept {
  entries_.erase(entries_.begin(), entries_.begin() + std::ptrdiff_t(made_ - confirmed_));
  confirmed_ = made_;
  if (!unreported_.empty()) unreported_.clear();
}

void CallHistory::report_to(Rank rank) {
  std::uint64_t& position = unreported_.try_emplace(rank, confirmed_).first->second;
  for (; position < made_; ++position) {
    notices_.send(rank, {position, entries_[position - confirmed_].first.call, has_ended_});
  }
}

// The group lasts until the previous rank's report has come, since both may end at once.
void CallHistory::end(Call::Kind kind, bool is_checked) {
  if (has_ended_) return;
  const bool has_unconfirmed = made_ != confirmed_;
  add({kind});
  has_ended_ = true;
  found_late_ &= is_checked;
  if (is_checked && has_unconfirmed && membership_.size > 1 && revocation_.cause() == success) {
    unreported_.clear();
    report_to((membership_.rank + 1) % membership_.size);
  } else if (!is_checked || kind != Call::Kind::leave_job) {
    is_previous_over_ = true;
  }
  process_notices();
}

void CallHistory::process_notices() {
  if (!notices_.is_listening()) return;
  listen();
  if (has_ended_ && (is_previous_over_ || revocation_.cause() != success)) notices_.stop();
}

bool CallHistory::on_last_report(Rank rank) noexcept {
  if (rank != previous()) return false;
  return !std::exchange(is_previous_over_, true) && has_ended_;
}

void CallHistory::listen() {
  notices_.listen([this](Rank source, const Report& report) {
    compare(report.position,
            {{report.call, static_cast<std::uint32_t>(source)}, report.is_from_ended != 0});
    if (report.call.is_end()) on_last_report(source);
  });
}

// A report starts at a call that this rank has at least begun, so an honest one leaves no gap.
void CallHistory::compare(std::uint64_t position, const Entry& entry) {
  if (position < confirmed_) return;
  const std::uint64_t index = position - confirmed_;
  if (index >= entries_.size()) {
    if (index == entries_.size() && index <= 2 * most_unconfirmed) entries_.push_back(entry);
    return;
  }
  const Entry& known = entries_[index];
  if (known.first.call.agrees_with(entry.first.call)) return;
  if (revocation_.revoke(position, {known.first, entry.first})) {
    found_late_ = known.is_from_ended || entry.is_from_ended;
  }
}

}  // namespace oriel::collective
