#include "dataplane/endpoint.hpp"

namespace oriel::dataplane {

using transport::Role;
using transport::Service;

namespace {

transport::Party party_for(const EndpointConfig& config, transport::Receiver& receiver) {
  transport::Party party{config.identity, receiver, config.connect_timeout, config.role};
  party.patience = config.patience;
  if (config.role == Role::server) party.most_queued_bytes = rma::Budget::heap;
  return party;
}

}  // namespace

Endpoint::Endpoint(transport::Transport& transport, const EndpointConfig& config)
    : peers(transport.add_endpoint(party_for(config, *this), config.paths, config.device)),
      store(transport.pool(), config.unexpected_limit, transport.counters().unexpected_bytes),
      groups(peers, store),
      host(peers),
      guest(peers, host, store, config.device) {
  if (config.role == Role::server) budget_.emplace(peers, host);
}

bool Endpoint::on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
                      pools::Fragment* frame) {
  const std::uint32_t channel = run.channel;
  switch (run.service) {
    case Service::window_requests:
      if (budget_) [[unlikely]]
        return budget_->on_run(from, channel, records);
      return host.on_run(from, channel, records);
    case Service::window_replies:
      return guest.on_run(from.peer(), channel, records);
    case Service::messages:
      if (budget_) [[unlikely]]
        return on_clients_messages(from, run, records, frame);
      [[fallthrough]];
    case Service::message_control:
    case Service::message_data:
      return groups.on_run(from, run, records, frame);
    case Service::name_requests:
      rma::answer_inquiry(from, channel, rma::find_named(host.exposures(), records));
      if (budget_) budget_->spend(from.max_payload());
      return true;
    case Service::name_replies:
      return inquiries.on_run(channel, records);
    case Service::lock_census:
      return guest.census().on_run(from.peer(), records);
  }
  return false;
}

// Each client comes with fresh credit, so the cap alone would not stop a long line of them.
[[gnu::noinline]] bool Endpoint::on_clients_messages(transport::Connection& from,
                                                     const transport::RunHeader& run, Bytes records,
                                                     pools::Fragment* frame) {
  if (run.channel != 0) return false;
  if (!store.is_swamped(peers.size()) || !world.messages().inbox().has_leftovers(from.peer())) {
    return groups.on_run(from, run, records, frame);
  }
  from.fail(Errc::out_of_memory);
  return true;
}

void Endpoint::on_lost(Rank peer, Errc cause) {
  groups.on_lost(peer, cause);
  guest.on_lost(peer, cause);
  host.on_lost(peer);
  if (peers.role() == Role::client && peer == transport::server_rank) on_cut_off(cause);
}

}  // namespace oriel::dataplane
