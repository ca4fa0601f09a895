#include "fabric.hpp"

#include <array>
#include <shared_mutex>
#include <span>
#include <vector>

#include "window.hpp"

namespace oriel::mpi {
namespace {

/// The fabrics besides the world's.
struct Others {
  std::shared_mutex mutex;
  std::vector<Fabric*> all;
  std::atomic<bool> have_existed = false;
};
Lasting<Others> others;

struct Followed {
  MPI_Request request;
  MPI_Win window;
};

int gather_in_host(void* communicator, const void* mine, std::size_t size, void* all) {
  const int bytes = static_cast<int>(size);
  return start_and_wait(MPI_STATUS_IGNORE, PMPI_Iallgather, mine, bytes, MPI_BYTE, all, bytes,
                        MPI_BYTE, *static_cast<MPI_Comm*>(communicator));
}

oriel_host host_for(MPI_Comm& communicator) {
  oriel_host host{0, 0, gather_in_host, [](void* /*context*/) { poke_host(); }, &communicator};
  check_host(PMPI_Comm_rank(communicator, &host.rank));
  check_host(PMPI_Comm_size(communicator, &host.size));
  return host;
}

int describe_request(void* /*state*/, MPI_Status* status) {
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  PMPI_Status_set_cancelled(status, 0);
  return PMPI_Status_set_elements(status, MPI_BYTE, 0);
}

MPI_Request make_request() {
  MPI_Request made = MPI_REQUEST_NULL;
  check_host(PMPI_Grequest_start(
      describe_request, [](void*) { return MPI_SUCCESS; }, [](void*, int) { return MPI_SUCCESS; },
      nullptr, &made));
  return made;
}

MPI_Request& endless_request() {
  static MPI_Request request = make_request();
  return request;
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
  PMPI_Request_get_status(endless_request(), &is_over, MPI_STATUS_IGNORE);
}

void release_host() noexcept {
  PMPI_Grequest_complete(endless_request());
  PMPI_Request_free(&endless_request());
}

Fabric::Fabric(MPI_Comm communicator) {
  own_communicator();
  endless_request();
  const oriel_host host = host_for(communicator);
  check(oriel_node_create_hosted(&host, nullptr, &node_));
  check(oriel_queue_create(node_, &queue_));
}

Fabric::~Fabric() {
  {
    const std::lock_guard lock(others->mutex);
    std::erase(others->all, this);
  }
  for (int ignored = 0; followed_ != 0 && this != world_fabric;) poll(ignored);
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
  MPI_Request made = make_request();
  if (!oriel_request_active(&request)) {
    check_host(PMPI_Grequest_complete(made));
    return made;
  }
  ++followed_;
  ++users_of_oriel;
  check(oriel_queue_add(queue_, &request,
                        reinterpret_cast<std::uintptr_t>(new Followed{made, window})));
  return made;
}

bool Fabric::poll(int& error) noexcept {
  const bool moved = oriel_node_poll(node_);
  std::array<oriel_completed, 32> completed;
  for (std::size_t count = completed.size(); count == completed.size() && followed_ != 0;) {
    oriel_queue_wait(queue_, completed.data(), completed.size(), &count, 0);
    for (const oriel_completed& one : std::span(completed).first(count)) {
      const std::unique_ptr<Followed> followed(reinterpret_cast<Followed*>(one.context));
      if (one.error != ORIEL_OK && windows->find(followed->window) != nullptr) {
        error = report_on_window(followed->window, "a request",
                                 {class_of(one.error), oriel_error_text(one.error)});
      }
      PMPI_Grequest_complete(followed->request);
      --followed_;
      --users_of_oriel;
    }
  }
  return moved;
}

bool poll_oriel(int& error) noexcept {
  bool moved = world_fabric != nullptr && world_fabric->poll(error);
  if (!others->have_existed) return moved;
  const std::shared_lock lock(others->mutex);
  for (Fabric* fabric : others->all) moved |= fabric->poll(error);
  return moved;
}

}  // namespace oriel::mpi
