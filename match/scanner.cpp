#include "match/scanner.hpp"

namespace oriel::match {
namespace {

void sight(ScanState& state, Tag pattern, const Status& message) noexcept {
  const auto found = state.watches.find(pattern);
  if (found != state.watches.end()) found->second.sighting = message;
}

// Nothing says that a probe has lost interest, so the watches that have had their answer go. One
// that is still wanted comes back with its next probe. No scan is under way.
void prune_watches(ScanState& state) {
  if (!state.prune_watches.is_reached(state.watches.size())) return;
  erase_if(state.watches, [&](const auto& entry) {
    const auto& [tag, watch] = entry;
    return tag != any_tag && (watch.sighting ? watch.is_reported : !state.queries.contains(tag));
  });
  state.watches.rehash(0);
  state.prune_watches.set_for(state.watches.size());
}

bool is_oldest_of_tag(const Origin& origin, Offer offer) noexcept {
  return offer.follows == 0 || (origin.scan && origin.scan->taken_in_a_row != 0);
}

}  // namespace

ScanState& Scanner::state_of(Origin& origin) {
  if (!origin.scan) {
    origin.scan = std::make_unique<ScanState>();
    stalled_.push_back(origin);
  }
  return *origin.scan;
}

void Scanner::on_stalled(Origin& origin) {
  state_of(origin).has_new_messages = true;
  scan_if_useful(origin);
}

bool Scanner::is_posted(Origin& origin, Tag tag) noexcept {
  return origin.posted.has_pattern(tag) || from_anyone_.has_pattern(tag);
}

bool Scanner::is_wanted(Origin& origin, Tag tag) noexcept {
  if (is_posted(origin, tag)) return true;
  const auto found = origin.scan->watches.find(tag);
  return found != origin.scan->watches.end() && !found->second.sighting;
}

void Scanner::queue_query(Origin& origin, Tag tag, std::uint32_t count) {
  if (tag == any_tag) return;
  origin.scan->queries.push({tag, count}, [&](Tag queued) { return is_wanted(origin, queued); });
}

// Returns whether there were any.
bool Scanner::send_queries(Origin& origin) {
  ScanState& state = *origin.scan;
  std::uint32_t asked = 0;
  const auto ask = [&](Tag tag, std::uint32_t count) {
    origin.tell(ControlRecord::query, false, tag, count);
    asked += count;
  };
  if (is_wanted(origin, any_tag)) ask(any_tag, std::exchange(state.any_tag_count, 1));
  // A receive for any tag may come before the others, and must then get the oldest message. So the
  // backlog is taken in order while there is one.
  if (is_posted(origin, any_tag)) return true;
  while (!state.queries.empty() && asked < most_offers_asked) {
    const auto [tag, count] = state.queries.pop();
    if (is_wanted(origin, tag)) ask(tag, count);
  }
  return asked != 0;
}

// A sender with credit needs no scan: its messages come, or it stalls again and says so.
void Scanner::scan_if_useful(Origin& origin) {
  if (origin.scanning || !origin.scan || !origin.is_starved()) return;
  ScanState& state = *origin.scan;
  prune_watches(state);
  const bool wants_any = !origin.posted.empty() || !from_anyone_.empty() || !state.watches.empty();
  if (!send_queries(origin) && !(state.has_new_messages && wants_any)) return;
  origin.tell(ControlRecord::scan);
  origin.scanning = true;
  state.has_new_messages = false;
  state.is_complete = origin.has_left;
}

bool Scanner::is_oldest_of_all(const Origin& origin, Offer offer) noexcept {
  return offer.among_all != 0 && is_oldest_of_tag(origin, offer);
}

bool Scanner::on_offer(Origin& origin, const Status& message, Offer offer,
                       const Receive* earliest) {
  ScanState& state = state_of(origin);
  const bool oldest_of_tag = is_oldest_of_tag(origin, offer);
  const bool oldest_of_all = is_oldest_of_all(origin, offer);
  const bool taken =
      earliest != nullptr && (earliest->status.tag == any_tag ? oldest_of_all : oldest_of_tag);
  if (earliest == nullptr) {
    if (oldest_of_tag) sight(state, message.tag, message);
    if (oldest_of_all) sight(state, any_tag, message);
  }

  // A run of matches doubles the next query, so that many receives share a round trip.
  if (offer.follows == 0 || !taken) state.taken_in_a_row = 0;
  if (taken) state.taken_in_a_row = std::min(state.taken_in_a_row + 1, most_offers_asked / 2);
  const std::uint32_t count = std::max(1U, 2 * state.taken_in_a_row);
  if (offer.among_all != 0) state.any_tag_count = count;
  if (is_wanted(origin, message.tag)) {
    queue_query(origin, message.tag, offer.among_all != 0 ? 1 : count);
  }
  return taken;
}

void Scanner::on_offers_end(Origin& origin) {
  origin.tell(ControlRecord::scan_end);
  origin.scanning = false;
  scan_if_useful(origin);
}

void Scanner::on_backlog_empty(Origin& origin) noexcept {
  origin.stalled_hook.unlink();
  origin.scan.reset();
}

void Scanner::on_lost(Origin& origin) noexcept {
  on_backlog_empty(origin);
  origin.scanning = false;
}

void Scanner::forget_sightings(Origin& origin, Tag pattern) noexcept {
  if (!origin.scan || origin.scan->watches.empty()) return;
  ScanState::Watches& watches = origin.scan->watches;
  if (pattern == any_tag) {
    watches = ScanState::Watches();  // `clear` would take as long as the table has ever been
    return;
  }
  watches.erase(pattern);
  const auto any = watches.find(any_tag);
  if (any != watches.end() && any->second.sighting && any->second.sighting->tag == pattern) {
    watches.erase(any);
  }
}

void Scanner::scan_for(Origin& origin, Tag tag) {
  forget_sightings(origin, tag);
  queue_query(origin, tag, 1);
  scan_if_useful(origin);
}

std::optional<Status> Scanner::probe(Origin* origin, Tag tag) {
  if (origin != nullptr) return origin->scan ? watch(*origin, tag) : std::nullopt;
  for (Origin& stalled : stalled_) {
    if (const std::optional<Status> sighting = watch(stalled, tag)) return sighting;
  }
  return std::nullopt;
}

// Scans of a starved sender follow each other for as long as a query is due.
bool Scanner::is_exhausted(const Origin& origin) noexcept {
  return !origin.scan || (origin.scan->is_complete && origin.is_starved() && !origin.scanning);
}

bool Scanner::is_ruled_out(const Origin& origin, Tag tag) noexcept {
  return tag != any_tag && origin.scan && is_exhausted(origin) &&
         origin.scan->watches.contains(tag) && !origin.scan->queries.contains(tag);
}

std::optional<Status> Scanner::watch(Origin& origin, Tag tag) {
  // Bounds what probes for ever new tags pile up while a sender does not answer.
  constexpr std::size_t most_unsent_queries = std::size_t{1} << 16;
  ScanState& state = *origin.scan;
  if (const auto found = state.watches.find(tag); found != state.watches.end()) {
    found->second.is_reported = found->second.sighting.has_value();
    return found->second.sighting;
  }
  if (origin.is_starved() && state.queries.size() < most_unsent_queries) {
    state.watches.emplace(tag, Watch{});
    queue_query(origin, tag, 1);
    scan_if_useful(origin);
  }
  return std::nullopt;
}

}  // namespace oriel::match
