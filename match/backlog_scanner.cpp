#include "match/backlog_scanner.hpp"

namespace oriel::match {
namespace {

void record_probe_result(ScanState& state, Tag pattern, const Status& message) noexcept {
  const auto found = state.probes.find(pattern);
  if (found != state.probes.end()) found->second.result = message;
}

// A program never says that it has stopped probing, so answered probes are dropped. One that is
// still wanted is added again by its next call. No scan is under way.
void prune_probes(ScanState& state) {
  if (!state.prune_probes.is_reached(state.probes.size())) return;
  erase_if(state.probes, [&](const auto& entry) {
    const auto& [tag, probe_backlog] = entry;
    return tag != any_tag &&
           (probe_backlog.result ? probe_backlog.is_reported : !state.queries.contains(tag));
  });
  state.probes.rehash(0);
  state.prune_probes.set_for(state.probes.size());
}

bool is_oldest_of_tag(const SourceState& peer, Offer offer) noexcept {
  return offer.follows == 0 || (peer.scan && peer.scan->taken_in_a_row != 0);
}

}  // namespace

ScanState& BacklogScanner::state_of(SourceState& peer) {
  if (!peer.scan) {
    peer.scan = std::make_unique<ScanState>();
    stalled_.push_back(peer);
  }
  return *peer.scan;
}

void BacklogScanner::on_stalled(SourceState& peer) {
  state_of(peer).has_new_messages = true;
  scan_if_useful(peer);
}

bool BacklogScanner::is_posted(SourceState& peer, Tag tag) noexcept {
  return peer.posted.has_pattern(tag) || any_source_.has_pattern(tag);
}

bool BacklogScanner::is_wanted(SourceState& peer, Tag tag) noexcept {
  if (is_posted(peer, tag)) return true;
  const auto found = peer.scan->probes.find(tag);
  return found != peer.scan->probes.end() && !found->second.result;
}

void BacklogScanner::queue_query(SourceState& peer, Tag tag, std::uint32_t count) {
  if (tag == any_tag) return;
  peer.scan->queries.push({tag, count}, [&](Tag queued) { return is_wanted(peer, queued); });
}

// Returns whether there were any.
bool BacklogScanner::send_queries(SourceState& peer) {
  ScanState& state = *peer.scan;
  std::uint32_t asked = 0;
  const auto ask = [&](Tag tag, std::uint32_t count) {
    peer.send_control(ControlRecord::query, false, tag, count);
    asked += count;
  };
  if (is_wanted(peer, any_tag)) ask(any_tag, std::exchange(state.any_tag_count, 1));
  // A receive for any tag may come before the others, and must then get the oldest message. So the
  // backlog is taken in order while there is one.
  if (is_posted(peer, any_tag)) return true;
  while (!state.queries.empty() && asked < most_offers_asked) {
    const auto [tag, count] = state.queries.pop();
    if (is_wanted(peer, tag)) ask(tag, count);
  }
  return asked != 0;
}

// A sender with credit needs no scan: its messages come, or it stalls again and says so.
void BacklogScanner::scan_if_useful(SourceState& peer) {
  if (peer.scanning || !peer.scan || !peer.is_out_of_credit()) return;
  ScanState& state = *peer.scan;
  prune_probes(state);
  const bool wants_any = !peer.posted.empty() || !any_source_.empty() || !state.probes.empty();
  if (!send_queries(peer) && !(state.has_new_messages && wants_any)) return;
  peer.send_control(ControlRecord::scan);
  peer.scanning = true;
  state.has_new_messages = false;
  state.is_complete = peer.has_left;
}

bool BacklogScanner::is_oldest_of_all(const SourceState& peer, Offer offer) noexcept {
  return offer.among_all != 0 && is_oldest_of_tag(peer, offer);
}

bool BacklogScanner::on_offer(SourceState& peer, const Status& message, Offer offer,
                              const Receive* earliest) {
  ScanState& state = state_of(peer);
  const bool oldest_of_tag = is_oldest_of_tag(peer, offer);
  const bool oldest_of_all = is_oldest_of_all(peer, offer);
  const bool taken =
      earliest != nullptr && (earliest->status.tag == any_tag ? oldest_of_all : oldest_of_tag);
  if (earliest == nullptr) {
    if (oldest_of_tag) record_probe_result(state, message.tag, message);
    if (oldest_of_all) record_probe_result(state, any_tag, message);
  }

  // A run of matches doubles the next query, so that many receives share a round trip.
  if (offer.follows == 0 || !taken) state.taken_in_a_row = 0;
  if (taken) state.taken_in_a_row = std::min(state.taken_in_a_row + 1, most_offers_asked / 2);
  const std::uint32_t count = std::max(1U, 2 * state.taken_in_a_row);
  if (offer.among_all != 0) state.any_tag_count = count;
  if (is_wanted(peer, message.tag)) {
    queue_query(peer, message.tag, offer.among_all != 0 ? 1 : count);
  }
  return taken;
}

void BacklogScanner::on_offers_end(SourceState& peer) {
  peer.send_control(ControlRecord::scan_end);
  peer.scanning = false;
  scan_if_useful(peer);
}

void BacklogScanner::on_backlog_empty(SourceState& peer) noexcept {
  peer.stalled_hook.unlink();
  peer.scan.reset();
}

void BacklogScanner::on_lost(SourceState& peer) noexcept {
  on_backlog_empty(peer);
  peer.scanning = false;
}

void BacklogScanner::forget_probe_results(SourceState& peer, Tag pattern) noexcept {
  if (!peer.scan || peer.scan->probes.empty()) return;
  ScanState::PendingProbes& probes = peer.scan->probes;
  if (pattern == any_tag) {
    probes = ScanState::PendingProbes();  // `clear` would visit every bucket
    return;
  }
  probes.erase(pattern);
  const auto any = probes.find(any_tag);
  if (any != probes.end() && any->second.result && any->second.result->tag == pattern) {
    probes.erase(any);
  }
}

void BacklogScanner::scan_for(SourceState& peer, Tag tag) {
  forget_probe_results(peer, tag);
  queue_query(peer, tag, 1);
  scan_if_useful(peer);
}

std::optional<Status> BacklogScanner::probe(SourceState* peer, Tag tag) {
  if (peer != nullptr) return peer->scan ? probe_backlog(*peer, tag) : std::nullopt;
  for (SourceState& stalled : stalled_) {
    if (const std::optional<Status> result = probe_backlog(stalled, tag)) return result;
  }
  return std::nullopt;
}

// While a sender is out of credit, one scan follows another until no query is left.
bool BacklogScanner::is_exhausted(const SourceState& peer) noexcept {
  return !peer.scan || (peer.scan->is_complete && peer.is_out_of_credit() && !peer.scanning);
}

bool BacklogScanner::is_ruled_out(const SourceState& peer, Tag tag) noexcept {
  return tag != any_tag && peer.scan && is_exhausted(peer) && peer.scan->probes.contains(tag) &&
         !peer.scan->queries.contains(tag);
}

std::optional<Status> BacklogScanner::probe_backlog(SourceState& peer, Tag tag) {
  // Bounds the memory that probes for ever new tags take while a sender does not answer.
  constexpr std::size_t most_unsent_queries = std::size_t{1} << 16;
  ScanState& state = *peer.scan;
  if (const auto found = state.probes.find(tag); found != state.probes.end()) {
    found->second.is_reported = found->second.result.has_value();
    return found->second.result;
  }
  if (peer.is_out_of_credit() && state.queries.size() < most_unsent_queries) {
    state.probes.emplace(tag, PendingProbe{});
    queue_query(peer, tag, 1);
    scan_if_useful(peer);
  }
  return std::nullopt;
}

}  // namespace oriel::match
