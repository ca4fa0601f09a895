#include "dataplane/daemon/direct_placement.hpp"

#include "match/records.hpp"
#include "rma/records.hpp"

namespace oriel::dataplane {

using transport::Le32;
using transport::RecordHeader;
using transport::Service;

bool DirectPlacement::expect(Rank peer, const transport::PostedBuffer& expectation) {
  const std::uint64_t offset = expectation.offset;
  const std::uint64_t size = expectation.size;
  if (!lies_within(offset, size, arena_.size())) return false;
  if (places_.size() < most_places) {
    places_.emplace(key_of(peer, expectation.flow),
                    Place{expectation.position, arena_.subspan(offset, size)});
  }
  return true;
}

void DirectPlacement::forget(Rank peer, const transport::Flow& flow) noexcept {
  places_.erase(key_of(peer, flow));
}

void DirectPlacement::forget(Rank peer) noexcept {
  places_.erase(places_.lower_bound({peer, {}, 0, 0}), places_.lower_bound({peer + 1, {}, 0, 0}));
  answered_[peer] = std::vector<std::uint64_t>();
}

std::byte* DirectPlacement::pass_on(Rank peer, const transport::RunHeader& run, Bytes records,
                                    std::byte* to) {
  const bool is_reply = run.service == Service::window_replies && run.channel < most_slots;
  if (!is_reply && (run.service != Service::message_data || places_.empty())) {
    copy_bytes(to, records);
    return to + records.size();
  }
  const auto visit = [&](const RecordHeader& header, Bytes body) {
    std::byte* end = is_reply ? pass_on_reply(peer, run.channel, header.kind, body, to)
                              : pass_on_piece(peer, run.channel, header.kind, body, to);
    if (end == nullptr) {
      end = transport::write_header(to, header.kind, body.size(), header.detail);
      copy_bytes(end, body);
      end += body.size();
    }
    to = end;
    return true;
  };
  return transport::for_each<RecordHeader>(records, visit) ? to : nullptr;
}

// This and the next give null for a record that goes on as it is.
std::byte* DirectPlacement::pass_on_piece(Rank peer, std::uint32_t context, std::uint8_t kind,
                                          Bytes body, std::byte* to) {
  using match::DataRecord;
  const auto* id = take<Le32>(body);
  if (id == nullptr || static_cast<DataRecord>(kind) != DataRecord::piece ||
      !land({peer, Service::message_data, context, *id}, std::nullopt, body)) {
    return nullptr;
  }
  to = transport::write(transport::write_header(to, DataRecord::placed, 2 * sizeof(Le32)), *id);
  return transport::write(to, Le32(static_cast<std::uint32_t>(body.size())));
}

// Answers carry no address, so each slot's are counted from the start of its epoch.
std::byte* DirectPlacement::pass_on_reply(Rank peer, std::uint32_t slot, std::uint8_t kind,
                                          Bytes body, std::byte* to) {
  using rma::ReplyRecord;
  const FlowKey flow{peer, Service::window_replies, slot, 0};
  const auto record = static_cast<ReplyRecord>(kind);
  if (record != ReplyRecord::data && record != ReplyRecord::unlocked) return nullptr;
  if (slot >= answered_[peer].size()) answered_[peer].resize(slot + 1);
  std::uint64_t& answered = answered_[peer][slot];
  if (record == ReplyRecord::unlocked) {
    answered = 0;
    places_.erase(flow);
    return nullptr;
  }
  if (!land(flow, std::exchange(answered, answered + body.size()), body)) return nullptr;
  return transport::write(transport::write_header(to, ReplyRecord::placed, sizeof(Le32)),
                          Le32(static_cast<std::uint32_t>(body.size())));
}

bool DirectPlacement::land(const FlowKey& flow, std::optional<std::uint64_t> position, Bytes data) {
  constexpr std::size_t worth_placing = 64;
  for (auto found = places_.lower_bound(flow); found != places_.end() && found->first == flow;) {
    Place& place = found->second;
    if (position && *position < place.position) return false;
    const std::uint64_t skipped = position ? *position - place.position : 0;
    if (!lies_within(skipped, data.size(), place.room.size())) {
      found = places_.erase(found);
      continue;
    }
    line_.is_placing.store(1);
    const bool lands = data.size() >= worth_placing && line_.revocations.load() == recalls_;
    if (lands) copy_bytes(place.room.data() + skipped, data);
    line_.is_placing.store(0, std::memory_order_release);  // pairs with `Relay::begin_recall`
    bytes_placed_ += lands ? data.size() : 0;
    place = {place.position + skipped + data.size(), place.room.subspan(skipped + data.size())};
    if (place.room.empty()) places_.erase(found);
    return lands;
  }
  return false;
}

}  // namespace oriel::dataplane
