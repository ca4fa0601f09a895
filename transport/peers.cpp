#include "transport/peers.hpp"

#include <algorithm>

#include "transport/transport.hpp"

namespace oriel::transport {

Peers::Peers(Transport& transport, const Party& party, std::vector<Path> paths)
    : transport_(transport), party_(party), paths_(std::move(paths)), connections_(paths_.size()) {}

Connection& Peers::connection_to(Rank rank) {
  Connection*& connection = connections_[rank];
  if (connection == nullptr) connection = &transport_.add_connection(party_, rank, paths_[rank]);
  return *connection;
}

Connection& Peers::connect(Rank rank) {
  Connection& connection = connection_to(rank);
  connection.connect();
  return connection;
}

bool Peers::on_hello(const Hello& hello) {
  if (hello.job != identity().job() || !identity().is_authentic(hello) ||
      hello.from >= paths_.size() || paths_[hello.from].driver == nullptr ||
      hello.incarnation == 0 || hello.max_payload < least_max_payload) {
    return false;
  }
  static_cast<DatagramConnection&>(connection_to(static_cast<Rank>(hello.from))).on_hello(hello);
  return true;
}

void Peers::close() noexcept {
  for (Connection* connection : connections_) {
    if (connection != nullptr) connection->close();
  }
}

bool Peers::is_closed() const noexcept {
  return std::all_of(connections_.begin(), connections_.end(), [](const Connection* connection) {
    return connection == nullptr || connection->error() != success;
  });
}

}  // namespace oriel::transport
