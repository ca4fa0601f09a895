#include "dataplane/member.hpp"

#include "dataplane/roster.hpp"

namespace oriel::dataplane {

Member::Member(const Config& config, std::unique_ptr<drivers::Wire> wire)
    : host_place_{config.rank, config.size},
      pool_(wire->pool_sizes(config.pool_frames)),
      wire_(std::move(wire)) {
  const Roster roster(config.job_directory, config.rank, config.size);
  drivers::Driver* driver =
      &wire_->open(pool_, counters_, {config.rank, config.size, roster.meeting_place()});
  if (config.faults.any()) driver = &faults_.emplace(*driver, pool_, config.faults, config.rank);

  const Time deadline = Clock::now() + config.join_timeout;
  std::vector<transport::Path> paths;
  for (const drivers::Route route :
       wire_->connect(roster.exchange(wire_->address(), deadline), deadline)) {
    paths.push_back({driver, route});
  }
  paths[config.rank] = {&loopback_};

  const transport::Identity identity(std::as_bytes(std::span(config.key)), config.rank,
                                     roster.meeting(), transport::Identity::random_nonce());
  endpoint_ = &engine_.add_endpoint(
      {identity, std::move(paths), config.join_timeout, config.unexpected_limit});
}

}  // namespace oriel::dataplane
