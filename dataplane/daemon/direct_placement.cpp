#include "dataplane/daemon/direct_placement.hpp"

#include "match/records.hpp"
#include "rma/records.hpp"

namespace oriel::dataplane {

using transport::RecordHeader;
using transport::Service;

bool DirectPlacement::post(Rank peer, const transport::PostedBuffer& posted) {
  const std::uint64_t offset = posted.offset;
  const std::uint64_t size = posted.size;
  if (!lies_within(offset, size, arena_.size())) return false;
  if (buffers_.size() < most_buffers) {
    buffers_.emplace(key_of(peer, posted.flow),
                     Buffer{posted.position, arena_.subspan(offset, size)});
  }
  return true;
}

void DirectPlacement::forget(Rank peer, const transport::Flow& flow) noexcept {
  buffers_.erase(key_of(peer, flow));
}

void DirectPlacement::forget(Rank peer) noexcept {
  buffers_.erase(buffers_.lower_bound({peer, {}, 0, 0}),
                 buffers_.lower_bound({peer + 1, {}, 0, 0}));
  reply_bytes_[peer] = std::vector<std::uint64_t>();
}

std::byte* DirectPlacement::forward(Rank peer, const transport::RunHeader& run, Bytes records,
                                    std::byte* to) {
  const bool is_reply = run.service == Service::window_replies && run.channel < most_slots;
  if (!is_reply && (run.service != Service::message_data || buffers_.empty())) {
    copy_bytes(to, records);
    return to + records.size();
  }
  const auto visit = [&](const RecordHeader& header, Bytes body) {
    std::byte* end = is_reply ? place_reply(peer, run.channel, header, body, to)
                              : place_message_data(peer, run.channel, header, body, to);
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

// This and the next return null for a record that is to be forwarded unchanged.
std::byte* DirectPlacement::place_message_data(Rank peer, std::uint32_t context,
                                               const transport::RecordHeader& header, Bytes body,
                                               std::byte* to) {
  const auto chunk = match::decode_data(header, body);
  const bool is_placed =
      chunk && chunk->kind == match::DataRecord::piece &&
      place({peer, Service::message_data, context, chunk->id}, std::nullopt, chunk->body);
  return is_placed ? match::write_placed(to, chunk->id, chunk->body.size()) : nullptr;
}

// Replies carry no address, so each slot's bytes are counted from the start of its epoch.
std::byte* DirectPlacement::place_reply(Rank peer, std::uint32_t slot,
                                        const transport::RecordHeader& header, Bytes body,
                                        std::byte* to) {
  using rma::ReplyRecord;
  const FlowKey flow{peer, Service::window_replies, slot, 0};
  const auto record = static_cast<ReplyRecord>(header.kind);
  if (record != ReplyRecord::data && record != ReplyRecord::unlocked) return nullptr;
  if (slot >= reply_bytes_[peer].size()) reply_bytes_[peer].resize(slot + 1);
  std::uint64_t& reply_bytes = reply_bytes_[peer][slot];
  if (record == ReplyRecord::unlocked) {
    reply_bytes = 0;
    buffers_.erase(flow);
    return nullptr;
  }
  if (!place(flow, std::exchange(reply_bytes, reply_bytes + body.size()), body)) return nullptr;
  return rma::write_placed(to, body.size());
}

bool DirectPlacement::place(const FlowKey& flow, std::optional<std::uint64_t> position,
                            Bytes data) {
  constexpr std::size_t worth_placing = 64;
  for (auto found = buffers_.lower_bound(flow); found != buffers_.end() && found->first == flow;) {
    Buffer& buffer = found->second;
    if (position && *position < buffer.position) return false;
    const std::uint64_t skipped = position ? *position - buffer.position : 0;
    if (!lies_within(skipped, data.size(), buffer.room.size())) {
      found = buffers_.erase(found);
      continue;
    }
    segment_.is_placing.store(1);
    const bool is_placed =
        data.size() >= worth_placing && segment_.revocations.load() == revocations_;
    if (is_placed) copy_bytes(buffer.room.data() + skipped, data);
    segment_.is_placing.store(0, std::memory_order_release);  // pairs with `Relay::begin_recall`
    bytes_placed_ += is_placed ? data.size() : 0;
    buffer = {buffer.position + skipped + data.size(), buffer.room.subspan(skipped + data.size())};
    if (buffer.room.empty()) buffers_.erase(found);
    return is_placed;
  }
  return false;
}

}  // namespace oriel::dataplane
