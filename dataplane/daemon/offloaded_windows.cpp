#include "dataplane/daemon/offloaded_windows.hpp"

#include "pools/arena.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::dataplane {

bool OffloadedWindows::add(const transport::WindowOffload& offload, std::string_view name) {
  const std::uint64_t offset = offload.offset;
  const std::uint64_t size = offload.size;
  if (offload.credit > rma::max_receive_buffers * eager_limit) return false;
  if (const auto known = regions_.find(offload.key); known != regions_.end()) {
    known->second.credit = offload.credit;
    return true;
  }
  if (!lies_within(offset, size, arena_.size()) || offset % ::getpagesize() != 0 ||
      regions_.size() == pools::Arena::most_pieces ||
      (!name.empty() &&
       (!rma::is_valid_name(name) || target_side_.regions().by_name.contains(std::string(name))))) {
    return false;
  }
  rma::TargetRegion& region = regions_[offload.key];
  region.key = offload.key;
  region.memory = arena_.subspan(offset, size);
  region.credit = offload.credit;
  region.atomics.by_word = offload.by_word != 0;
  region.is_read_only = offload.is_read_only != 0;
  region.name = name;
  target_side_.adopt(region);
  return true;
}

void OffloadedWindows::withdraw(std::uint64_t key) {
  if (auto entry = regions_.extract(key)) target_side_.withdraw(entry.mapped());
}

void OffloadedWindows::withdraw_all() {
  while (!regions_.empty()) withdraw(regions_.begin()->first);
}

OffloadedWindows::Served OffloadedWindows::serve(transport::Connection& from,
                                                 const transport::RunHeader& run, Bytes records) {
  if (run.service == transport::Service::name_requests) {
    const rma::TargetRegion* named = rma::find_named(target_side_.regions(), records);
    if (named == nullptr) return Served::no;
    rma::answer_lookup(from, run.channel, named);
    quota_.charge(from.max_payload());
    return Served::yes;
  }
  if (run.service != transport::Service::window_requests ||
      !target_side_.takes(from.peer(), run.channel, records)) {
    return Served::no;
  }
  return quota_.on_run(from, run.channel, records) ? Served::yes : Served::violation;
}

}  // namespace oriel::dataplane
