#include "fabric.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <random>
#include <span>
#include <vector>

#include "handle_table.hpp"
#include "progress.hpp"
#include "requests.hpp"

namespace oriel::mpi {
namespace {

struct Fabrics {
  std::mutex mutex;
  std::vector<Fabric*> all;                   ///< In order of id.
  std::vector<std::shared_ptr<Fabric>> kept;  ///< Until `MPI_Finalize`.
};
Lasting<Fabrics> fabrics;

int gather_in_host(void* communicator, const void* mine, std::size_t size, void* all) {
  const int bytes = static_cast<int>(size);
  return PMPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE,
                        *static_cast<MPI_Comm*>(communicator));
}

oriel_host host_for(MPI_Comm& communicator) {
  oriel_host host{0, 0, gather_in_host, [](void* /*context*/) { poke_host(); }, &communicator};
  check_host(PMPI_Comm_rank(communicator, &host.rank));
  check_host(PMPI_Comm_size(communicator, &host.size));
  return host;
}

// The high bits count up, so an id exceeds those that its ranks had before. The low ones are
// random.
std::uint64_t agree_on_id(MPI_Comm communicator) {
  constexpr std::uint64_t low_bits = (std::uint64_t{1} << 44) - 1;
  std::random_device entropy;
  std::uint64_t id = std::uniform_int_distribution<std::uint64_t>(1, low_bits)(entropy);
  if (const std::lock_guard lock(fabrics->mutex); !fabrics->all.empty())
    id += (fabrics->all.back()->id() | low_bits) + 1;
  check_host(PMPI_Allreduce(MPI_IN_PLACE, &id, 1, MPI_UINT64_T, MPI_MAX, communicator));
  return id;
}

}  // namespace

Fabric::Fabric(MPI_Comm communicator)
    : members_(HostGroup::of(communicator)),
      is_within_world_(HostGroup::of(MPI_COMM_WORLD).contains(members_)),
      id_(agree_on_id(communicator)) {
  note_neighbours(communicator);
  const oriel_host host = host_for(communicator);
  const std::string seat = seat_option();
  const std::array<const char*, 2> options{seat.empty() ? nullptr : seat.c_str(), nullptr};
  check(oriel_node_create_hosted(&host, options.data(), &node_));
  check(oriel_queue_create(node_, &queue_));
}

std::shared_ptr<Fabric> Fabric::make(MPI_Comm communicator) {
  auto made = std::make_shared<Fabric>(communicator);
  const std::lock_guard lock(fabrics->mutex);
  if (made->is_within_world_) fabrics->kept.push_back(made);
  fabrics->all.insert(std::ranges::upper_bound(fabrics->all, made->id(), {}, &Fabric::id),
                      made.get());
  return made;
}

// Leaving is collective, so a node that goes with its last window takes only windows of all its
// ranks.
std::shared_ptr<Fabric> Fabric::covering(const HostGroup& group) {
  std::vector<std::shared_ptr<Fabric>> candidates;
  {
    const std::lock_guard lock(fabrics->mutex);
    candidates.reserve(fabrics->all.size());
    for (Fabric* fabric : fabrics->all) candidates.push_back(fabric->weak_from_this().lock());
  }
  for (const std::shared_ptr<Fabric>& fabric : candidates) {
    if (fabric && fabric->members_.contains(group) &&
        (fabric->is_within_world_ || fabric->members_.size() == group.size()))
      return fabric;
  }
  return nullptr;
}

// A window that the program has not freed still holds its fabric.
void Fabric::leave_all() noexcept {
  std::ranges::sort(fabrics->kept, {}, &Fabric::id);
  for (const std::shared_ptr<Fabric>& fabric : fabrics->kept) fabric->leave();
  fabrics->kept.clear();
}

// Freeing the windows has ended their operations, but the requests may not have heard yet.
void Fabric::leave() noexcept {
  if (node_ == nullptr) return;
  {
    const std::lock_guard lock(fabrics->mutex);
    std::erase(fabrics->all, this);
  }
  complete_requests();
  oriel_queue_free(queue_);
  const int outcome = oriel_node_free(std::exchange(node_, nullptr), ORIEL_FOREVER);
  if (outcome == ORIEL_WINDOWS_LEFT) return;  // The node has named them.
  on_communicator(MPI_COMM_WORLD, "leaving the job", [=] { check(outcome); });
}

oriel_group* Fabric::group_for(MPI_Comm communicator) {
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
  ++requests_;
  ++all_requests;
  if (const int error =
          oriel_queue_add(queue_, &request, reinterpret_cast<std::uintptr_t>(&proxy))) {
    --requests_;
    --all_requests;
    oriel_request_free(&request);
    proxy.complete(error);
  }
  return made;
}

void Fabric::complete_requests() noexcept {
  std::array<oriel_completed, 32> completed;
  for (std::size_t count = completed.size(); count == completed.size() && requests_ != 0;) {
    count = 0;
    oriel_queue_wait(queue_, completed.data(), completed.size(), &count, 0);
    if (count == 0) return;
    for (const oriel_completed& one : std::span(completed).first(count))
      reinterpret_cast<Proxy*>(one.context)->complete(one.error);
    requests_ -= count;
    all_requests -= count;
  }
}

bool Fabric::poll_all(Completion completion) noexcept {
  const std::unique_lock lock(fabrics->mutex, std::try_to_lock);
  if (!lock) return false;
  bool moved = false;
  for (Fabric* fabric : fabrics->all) {
    moved |= oriel_node_poll(fabric->node_);
    if (completion == Completion::now) fabric->complete_requests();
  }
  return moved;
}

}  // namespace oriel::mpi
