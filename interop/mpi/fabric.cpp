#include "fabric.hpp"

#include <array>
#include <shared_mutex>
#include <span>
#include <vector>

#include "handle_table.hpp"
#include "meeting.hpp"
#include "requests.hpp"

namespace oriel::mpi {
namespace {

/// The fabrics besides the world's.
struct Others {
  std::shared_mutex mutex;
  std::vector<Fabric*> all;
  std::atomic<bool> have_existed = false;
};
Lasting<Others> others;

int gather_in_host(void* communicator, const void* mine, std::size_t size, void* all) {
  const int bytes = static_cast<int>(size);
  MPI_Comm among = *static_cast<MPI_Comm*>(communicator);
  return meet_and(among, PMPI_Allgather, mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, among);
}

oriel_host host_for(MPI_Comm& communicator) {
  oriel_host host{0, 0, gather_in_host, [](void* /*context*/) { poke_host(); }, &communicator};
  check_host(PMPI_Comm_rank(communicator, &host.rank));
  check_host(PMPI_Comm_size(communicator, &host.size));
  return host;
}

Proxy& endless_proxy() {
  static Proxy& proxy = Proxy::make(MPI_WIN_NULL);
  return proxy;
}

}  // namespace

MPI_Comm own_communicator() {
  static MPI_Comm own = [] {
    MPI_Comm made = MPI_COMM_NULL;
    check_host(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &made));
    check_host(PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN));
    return made;
  }();
  return own;
}

// A probe would not do: MPICH answers one on a communicator of one process without any progress.
void poke_host() noexcept {
  int is_over = 0;
  PMPI_Request_get_status(endless_proxy().request(), &is_over, MPI_STATUS_IGNORE);
}

void release_host() noexcept {
  MPI_Request request = endless_proxy().request();
  endless_proxy().complete(ORIEL_OK);
  PMPI_Request_free(&request);
}

Fabric::Fabric(MPI_Comm communicator) {
  own_communicator();
  endless_proxy();
  const oriel_host host = host_for(communicator);
  check(oriel_node_create_hosted(&host, nullptr, &node_));
  check(oriel_queue_create(node_, &queue_));
}

Fabric::~Fabric() {
  {
    const std::lock_guard lock(others->mutex);
    std::erase(others->all, this);
  }
  while (followed_ != 0 && this != world_fabric) poll();
  oriel_queue_free(queue_);
  oriel_node_free(node_, ORIEL_FOREVER);
}

oriel_group* Fabric::group_for(MPI_Comm communicator) {
  if (this != world_fabric) {
    const std::lock_guard lock(others->mutex);
    others->all.push_back(this);
    others->have_existed = true;
    return oriel_node_world(node_);
  }
  const oriel_host host = host_for(communicator);
  oriel_group* group = nullptr;
  check(oriel_group_create_hosted(node_, &host, &group));
  return group;
}

MPI_Request Fabric::follow(oriel_request request, MPI_Win window) {
  Proxy& proxy = Proxy::make(window);
  MPI_Request made = proxy.request();
  if (!oriel_request_active(&request)) {
    proxy.complete(ORIEL_OK);
    return made;
  }
  ++followed_;
  if (const int error =
          oriel_queue_add(queue_, &request, reinterpret_cast<std::uintptr_t>(&proxy))) {
    --followed_;
    oriel_request_free(&request);
    proxy.complete(error);
  }
  return made;
}

bool Fabric::poll() noexcept {
  const bool moved = oriel_node_poll(node_);
  std::array<oriel_completed, 32> completed;
  for (std::size_t count = completed.size(); count == completed.size() && followed_ != 0;) {
    oriel_queue_wait(queue_, completed.data(), completed.size(), &count, 0);
    for (const oriel_completed& one : std::span(completed).first(count))
      reinterpret_cast<Proxy*>(one.context)->complete(one.error);
    followed_ -= count;
  }
  return moved;
}

bool poll_oriel() noexcept {
  bool moved = world_fabric != nullptr && world_fabric->poll();
  if (!others->have_existed) return moved;
  const std::shared_lock lock(others->mutex);
  for (Fabric* fabric : others->all) moved |= fabric->poll();
  return moved;
}

}  // namespace oriel::mpi
