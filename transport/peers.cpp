#include "transport/peers.hpp"

#include <algorithm>

#include "transport/relay/relay.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

Peers::Peers(Transport& transport, const EndpointParams& params, std::vector<Path> paths)
    : transport_(transport),
      params_(params),
      paths_(std::move(paths)),
      connections_(paths_.size()) {
  if (role() == Role::server && paths_.back().driver != nullptr) {
    admission_ = std::make_unique<Admission>(*this, params, *paths_.back().driver);
  }
}

pools::IdleReaper* Peers::reaper() const noexcept {
  constexpr int largest_small_job = 64;
  return size() > largest_small_job ? &transport_.reaper() : nullptr;
}

Connection& Peers::connection_to(Rank rank) {
  Connection*& connection = connections_[rank];
  if (connection != nullptr) return *connection;
  const bool is_clients = role() == Role::server && rank != server_rank;
  connection = &transport_.add_connection(
      is_clients && admission_ ? admission_->params_for(rank) : params_, rank, paths_[rank]);
  if (is_clients) connection->vacate();
  if (is_closing_) connection->close();
  return *connection;
}

Connection& Peers::connect(Rank rank) {
  Connection& connection = connection_to(rank);
  connection.connect();
  return connection;
}

bool Peers::is_sound(const Hello& hello) const noexcept {
  return hello.job == identity().job() && identity().is_authentic(hello) &&
         hello.from < paths_.size() && paths_[hello.from].driver != nullptr &&
         hello.incarnation != 0 && hello.max_payload >= least_max_payload;
}

void Peers::on_refusal(const Refusal& refusal, std::uint32_t servers_version) noexcept {
  const auto cause = static_cast<Errc>(refusal.cause);
  Connection* server = role() == Role::client ? find(server_rank) : nullptr;
  if (server == nullptr || server->has_opened() || refusal.echo != identity().nonce()) return;
  if (servers_version != wire_version) {
    server->fail(Errc::protocol_violation);
  } else if (cause == Errc::wrong_key || cause == Errc::too_many_clients) {
    server->fail(cause);
  }
}

bool Peers::on_hello(const Hello& hello, const pools::Fragment& frame) {
  // Only the server's own hellos to itself have its nonce.
  if (admission_ && hello.nonce != identity().nonce()) {
    return is_closing_ || admission_->on_hello(hello, frame);
  }
  if (!is_sound(hello)) return false;
  static_cast<DatagramConnection&>(connection_to(static_cast<Rank>(hello.from)))
      .on_hello(hello, frame.size());
  return true;
}

void Peers::hold(Rank rank, RankHold reason) noexcept {
  if (admission_) return admission_->hold(rank, reason);
  if (Relay* relay = paths_[rank].relay) {
    relay->post(
        {RelayOp::hold_rank, static_cast<std::uint8_t>(reason), static_cast<std::uint16_t>(rank)});
  }
}

void Peers::close() noexcept {
  is_closing_ = true;
  for (Connection* connection : connections_) {
    if (connection != nullptr) connection->close();
  }
}

void Peers::fail(Errc cause) noexcept {
  for (Connection* connection : connections_) {
    if (connection != nullptr) connection->fail(cause);
  }
}

bool Peers::is_closed() const noexcept {
  return std::all_of(connections_.begin(), connections_.end(), [](const Connection* connection) {
    return connection == nullptr || connection->error() != success;
  });
}

}  // namespace oriel::transport
