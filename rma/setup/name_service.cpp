#include "rma/setup/name_service.hpp"

namespace oriel::rma {

using transport::RecordHeader;
using transport::Service;

TargetRegion* find_named(const TargetRegions& regions, Bytes records) {
  if (take<RecordHeader>(records) == nullptr) return nullptr;
  const auto found = regions.by_name.find(
      std::string(reinterpret_cast<const char*>(records.data()), records.size()));
  return found != regions.by_name.end() ? found->second : nullptr;
}

void answer_lookup(transport::Connection& to, std::uint32_t number, const TargetRegion* region) {
  NameReply reply{};
  if (region != nullptr) {
    reply = {region->key, region->memory.size(),
             static_cast<std::uint32_t>(region->credit / eager_limit), region->atomics.by_word};
  }
  transport::Channel(to, Service::name_replies, number).post(0, 0, reply);
}

std::uint32_t NameLookups::ask(transport::Connection& server, std::string_view name) {
  answers_.emplace(++asked_, std::nullopt);
  transport::Channel channel(server, Service::name_requests, asked_);
  const std::size_t size = sizeof(RecordHeader) + name.size();
  static_cast<void>(channel.make_room(size, transport::IfFull::queue));
  copy_bytes(transport::write_header(channel.claim(size), 0, name.size()),
             std::as_bytes(std::span(name)));
  return asked_;
}

// The client may have timed out and forgotten the number.
bool NameLookups::on_run(std::uint32_t number, Bytes records) {
  const auto* reply = take<RecordHeader>(records) != nullptr ? take<NameReply>(records) : nullptr;
  if (reply == nullptr) return false;
  if (const auto asked = answers_.find(number); asked != answers_.end()) asked->second = *reply;
  return true;
}

}  // namespace oriel::rma
