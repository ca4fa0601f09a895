#include "transport/peers.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

/// The idle reaper frees it once the layers above have dropped their channels.
class Peers::Placeholder final : public Connection, BulkTransfer, pools::IdleReaper::Item {
 public:
  Placeholder(Peers& peers, Rank rank)
      : Connection(peers.transport_, peers.params_, rank, *this), peers_(peers) {
    mark_vacant();
    transport().reaper().add(*this);
  }

  [[nodiscard]] ConnectionStats stats() const noexcept override { return {}; }
  void fail(Errc /*cause*/) noexcept override {}
  std::byte* reserve_frame() noexcept override { return nullptr; }
  void send_frame(std::size_t /*size*/, const ZeroCopySegment& /*segment*/) noexcept override {}
  [[nodiscard]] bool has_room_for_bulk() noexcept override { return false; }
  bool service() override {
    report_loss();
    return false;
  }

 private:
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override { return 0; }
  void reap_if_idle() override {
    if (!has_channels()) peers_.placeholders_.erase(peer());
  }

  Peers& peers_;
};

Peers::Peers(Transport& transport, const EndpointParams& params, std::vector<Path> paths)
    : transport_(transport),
      params_(params),
      paths_(std::move(paths)),
      ids_(paths_.size()),
      is_vacant_(paths_.size(), role() == Role::server) {
  is_vacant_[server_rank] = false;
}

pools::IdleReaper* Peers::reaper() const noexcept {
  constexpr int largest_small_job = 64;
  return size() > largest_small_job ? &transport_.reaper() : nullptr;
}

Connection* Peers::find(Rank rank) const noexcept {
  return transport_.peer_table().find(ids_[rank]);
}

Connection& Peers::connection_to(Rank rank) {
  if (Connection* connection = find(rank)) return *connection;
  return is_vacant_[rank] ? placeholder_for(rank) : add(rank, paths_[rank], params_);
}

Connection& Peers::connect(Rank rank) {
  Connection& connection = connection_to(rank);
  connection.connect();
  return connection;
}

Connection& Peers::placeholder_for(Rank rank) {
  std::unique_ptr<Connection>& placeholder = placeholders_[rank];
  if (!placeholder) placeholder = std::make_unique<Placeholder>(*this, rank);
  return *placeholder;
}

Connection& Peers::add(Rank rank, const Path& path, const EndpointParams& params) {
  remove(rank);
  ids_[rank] = transport_.add_peer(*this, params, rank, path);
  paths_[rank] = path;
  is_vacant_[rank] = false;
  Connection& connection = *find(rank);
  if (const auto found = placeholders_.find(rank); found != placeholders_.end()) {
    if (found->second) connection.adopt_channels(*found->second);
    placeholders_.erase(found);
  }
  if (is_closing_) connection.close();
  return connection;
}

void Peers::remove(Rank rank) {
  Connection* connection = find(rank);
  if (connection == nullptr) return;
  connection->fail(Errc::peer_lost);
  connection->report_loss();
  if (connection->has_channels()) placeholder_for(rank).adopt_channels(*connection);
  is_vacant_[rank] = true;
  transport_.remove_peer(std::exchange(ids_[rank], {}));
}

void Peers::close() noexcept {
  is_closing_ = true;
  stop_admitting();
  for (Rank rank = 0; rank < size(); ++rank) {
    if (Connection* connection = find(rank)) connection->close();
  }
}

void Peers::fail(Errc cause) noexcept {
  for (Rank rank = 0; rank < size(); ++rank) {
    if (Connection* connection = find(rank)) connection->fail(cause);
  }
}

bool Peers::is_closed() const noexcept {
  for (Rank rank = 0; rank < size(); ++rank) {
    const Connection* connection = find(rank);
    if (connection != nullptr && connection->error() == success) return false;
  }
  return true;
}

}  // namespace oriel::transport
