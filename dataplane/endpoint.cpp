#include "dataplane/endpoint.hpp"

namespace oriel::dataplane {

using transport::Service;

Endpoint::Endpoint(transport::Transport& transport, const EndpointConfig& config)
    : peers(transport.add_endpoint({config.identity, *this, config.connect_timeout}, config.paths,
                                   config.device)),
      store(transport.pool(), config.unexpected_limit, transport.counters().unexpected_bytes),
      groups(peers, store),
      host(peers.size()),
      guest(peers, host, store, config.device) {}

bool Endpoint::on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
                      pools::Fragment* frame) {
  const std::uint32_t channel = run.channel;
  switch (run.service) {
    case Service::window_requests:
      return host.on_run(from, channel, records);
    case Service::window_replies:
      return guest.on_run(from.peer(), channel, records);
    case Service::messages:
    case Service::message_control:
    case Service::message_data:
      return groups.on_run(from, run, records, frame);
  }
  return false;
}

void Endpoint::on_lost(Rank peer, Errc cause) {
  groups.on_lost(peer, cause);
  guest.on_lost(peer, cause);
  host.on_lost(peer);
}

}  // namespace oriel::dataplane
