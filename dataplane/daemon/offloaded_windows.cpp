#include "dataplane/daemon/offloaded_windows.hpp"

#include "pools/arena.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::dataplane {

bool OffloadedWindows::lodge(const transport::WindowOffload& lodging, std::string_view name) {
  const std::uint64_t offset = lodging.offset;
  const std::uint64_t size = lodging.size;
  if (lodging.credit > rma::max_receive_buffers * eager_limit) return false;
  if (const auto known = exposures_.find(lodging.key); known != exposures_.end()) {
    known->second.credit = lodging.credit;
    return true;
  }
  if (!lies_within(offset, size, arena_.size()) || offset % ::getpagesize() != 0 ||
      exposures_.size() == pools::Arena::most_pieces ||
      (!name.empty() &&
       (!rma::is_valid_name(name) || target_side_.regions().by_name.contains(std::string(name))))) {
    return false;
  }
  rma::TargetRegion& exposure = exposures_[lodging.key];
  exposure.key = lodging.key;
  exposure.memory = arena_.subspan(offset, size);
  exposure.credit = lodging.credit;
  exposure.atomics.by_word = lodging.by_word != 0;
  exposure.is_read_only = lodging.is_read_only != 0;
  exposure.name = name;
  target_side_.adopt(exposure);
  return true;
}

void OffloadedWindows::withdraw(std::uint64_t key) {
  if (auto lodged = exposures_.extract(key)) target_side_.withdraw(lodged.mapped());
}

void OffloadedWindows::withdraw_all() {
  while (!exposures_.empty()) withdraw(exposures_.begin()->first);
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
