#include "match/scanner.hpp"

namespace oriel::match {

void Scanner::on_stalled(Origin& origin) {
  if (!origin.is_starved()) return;
  if (!origin.stalled_hook.is_linked()) {
    stalled_.push_back(origin);
    origin.has_new_receives = true;
  }
  origin.has_new_messages = true;
  scan_if_useful(origin);
}

void Scanner::scan_if_useful(Origin& origin) {
  const bool wanted = !origin.posted.empty() || !from_anyone_.empty() || !watches_.empty();
  if (!wanted || origin.scanning || !origin.stalled_hook.is_linked() ||
      !(origin.has_new_receives || origin.has_new_messages)) {
    return;
  }
  if (origin.has_new_receives) origin.eligible_before = next_posting_;
  origin.tell(ControlRecord::scan, origin.has_new_receives);
  origin.scanning = true;
  origin.has_new_receives = origin.has_new_messages = false;
}

bool Scanner::on_offer(const Origin& origin, const Status& message,
                       const Receive* earliest) noexcept {
  if (earliest != nullptr && earliest->posting < origin.eligible_before) return true;
  for (Watch& watch : watches_) {
    if (watch.sighting || watch.posting >= origin.eligible_before ||
        !matches(watch.pattern, message)) {
      continue;
    }
    if (earliest == nullptr) {
      watch.sighting = message;
    } else {
      // The next scan decides who gets this message. Until then, no later one may be sighted.
      watch.posting = next_posting_++;
      for (Origin& stalled : stalled_) stalled.has_new_receives = true;
    }
  }
  return false;
}

void Scanner::on_offers_end(Origin& origin) {
  origin.tell(ControlRecord::scan_end);
  origin.scanning = false;
  for (Origin& stalled : stalled_) scan_if_useful(stalled);
}

void Scanner::on_lost(Origin& origin) noexcept {
  origin.stalled_hook.unlink();
  origin.scanning = false;
  forget_sightings({origin.rank, any_tag});
}

void Scanner::forget_sightings(const Status& pattern) noexcept {
  std::erase_if(watches_, [&](const Watch& watch) {
    return stalled_.empty() || (watch.sighting && matches(pattern, *watch.sighting));
  });
}

void Scanner::scan_for(const Status& pattern) {
  for (Origin& origin : stalled_) {
    if (pattern.source != any_source && pattern.source != origin.rank) continue;
    origin.has_new_receives = true;
    scan_if_useful(origin);
  }
}

std::optional<Status> Scanner::probe(const Status& pattern) {
  constexpr std::size_t most_watches = 1024;
  for (const Watch& watch : watches_) {
    if (watch.pattern.source == pattern.source && watch.pattern.tag == pattern.tag) {
      return watch.sighting;
    }
  }
  if (stalled_.empty()) return std::nullopt;
  if (watches_.size() == most_watches) watches_.erase(watches_.begin());
  watches_.push_back({pattern, next_posting_++, std::nullopt});
  scan_for(pattern);
  return std::nullopt;
}

}  // namespace oriel::match
