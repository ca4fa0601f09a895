#include "dataplane/daemon/lodgings.hpp"

#include "pools/arena.hpp"
#include "rma/access.hpp"

namespace oriel::dataplane {

bool Lodgings::lodge(const transport::Lodging& lodging, std::string_view name) {
  const std::uint64_t offset = lodging.offset;
  const std::uint64_t size = lodging.size;
  if (lodging.credit > rma::most_buffers * eager_limit) return false;
  if (const auto known = exposures_.find(lodging.key); known != exposures_.end()) {
    known->second.credit = lodging.credit;
    return true;
  }
  if (!lies_within(offset, size, arena_.size()) || offset % ::getpagesize() != 0 ||
      exposures_.size() == pools::Arena::most_pieces ||
      (!name.empty() &&
       (!rma::is_sound_name(name) || host_.exposures().by_name.contains(std::string(name))))) {
    return false;
  }
  rma::Exposure& exposure = exposures_[lodging.key];
  exposure.key = lodging.key;
  exposure.memory = arena_.subspan(offset, size);
  exposure.credit = lodging.credit;
  exposure.atomics.by_word = lodging.by_word != 0;
  exposure.is_read_only = lodging.is_read_only != 0;
  exposure.name = name;
  host_.adopt(exposure);
  return true;
}

void Lodgings::withdraw(std::uint64_t key) {
  if (auto lodged = exposures_.extract(key)) host_.withdraw(lodged.mapped());
}

void Lodgings::withdraw_all() {
  while (!exposures_.empty()) withdraw(exposures_.begin()->first);
}

Lodgings::Served Lodgings::serve(transport::Connection& from, const transport::RunHeader& run,
                                 Bytes records) {
  if (run.service == transport::Service::name_requests) {
    const rma::Exposure* named = rma::find_named(host_.exposures(), records);
    if (named == nullptr) return Served::no;
    rma::answer_inquiry(from, run.channel, named);
    budget_.spend(from.max_payload());
    return Served::yes;
  }
  if (run.service != transport::Service::window_requests ||
      !host_.takes(from.peer(), run.channel, records)) {
    return Served::no;
  }
  return budget_.on_run(from, run.channel, records) ? Served::yes : Served::violation;
}

}  // namespace oriel::dataplane
