#include "dataplane/engine/endpoint.hpp"

namespace oriel::dataplane {

using transport::Role;
using transport::Service;

namespace {

transport::EndpointParams params_for(const EndpointConfig& config, transport::Receiver& receiver) {
  transport::EndpointParams params{config.identity, receiver, config.connect_timeout, config.role};
  params.liveness = config.liveness;
  if (config.role == Role::server) params.max_queued_bytes = rma::MemoryQuota::limit;
  return params;
}

}  // namespace

Endpoint::Endpoint(transport::Transport& transport, const EndpointConfig& config)
    : peers(transport.add_endpoint(params_for(config, *this), config.paths, config.device)),
      store(transport.pool(), config.unexpected_limit, transport.counters().unexpected_bytes),
      groups(peers, store),
      target_side(peers),
      origin_side(peers, target_side, config.device) {
  if (config.role == Role::server) quota_.emplace(peers, target_side);
}

bool Endpoint::on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
                      pools::Fragment* frame) {
  const std::uint32_t channel = run.channel;
  switch (run.service) {
    case Service::window_requests:
      if (quota_) [[unlikely]]
        return quota_->on_run(from, channel, records);
      return target_side.on_run(from, channel, records);
    case Service::window_replies:
      return origin_side.on_run(from.peer(), channel, records);
    case Service::messages:
      if (quota_) [[unlikely]]
        return on_clients_messages(from, run, records, frame);
      [[fallthrough]];
    case Service::message_control:
    case Service::message_data:
      return groups.on_run(from, run, records, frame);
    case Service::name_requests:
      rma::answer_lookup(from, channel, rma::find_named(target_side.regions(), records));
      if (quota_) quota_->charge(from.max_payload());
      return true;
    case Service::name_replies:
      return name_lookups.on_run(channel, records);
    case Service::lock_recovery:
      return origin_side.lock_recovery().on_run(from.peer(), records);
  }
  return false;
}

// Each new client has fresh credit, so the limit on unexpected messages alone would not bound what
// a long series of clients leaves behind.
[[gnu::noinline]] bool Endpoint::on_clients_messages(transport::Connection& from,
                                                     const transport::RunHeader& run, Bytes records,
                                                     pools::Fragment* frame) {
  if (run.channel != 0) return false;
  if (!store.is_over_limit(peers.size()) ||
      !world.messages().receiver().has_stale_messages(from.peer())) {
    return groups.on_run(from, run, records, frame);
  }
  from.fail(Errc::out_of_memory);
  return true;
}

void Endpoint::on_lost(Rank peer, Errc cause) {
  groups.on_lost(peer, cause);
  origin_side.on_lost(peer, cause);
  target_side.on_lost(peer);
  if (peers.role() == Role::client && peer == transport::server_rank) on_disconnected(cause);
}

}  // namespace oriel::dataplane
