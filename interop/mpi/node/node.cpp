#include "interop/mpi/node/node.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <random>
#include <span>
#include <vector>

#include "interop/mpi/host/handle_table.hpp"
#include "interop/mpi/node/progress.hpp"
#include "interop/mpi/node/requests.hpp"

namespace oriel::mpi {
namespace {

struct NodeRegistry {
  std::mutex mutex;
  std::vector<MpiNode*> all;                   ///< In order of id.
  std::vector<std::shared_ptr<MpiNode>> kept;  ///< Until `MPI_Finalize`.
};
NoDestructor<NodeRegistry> registry;

int gather_in_host(void* communicator, const void* mine, std::size_t size, void* all) {
  const int bytes = static_cast<int>(size);
  return PMPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE,
                        *static_cast<MPI_Comm*>(communicator));
}

oriel_host host_for(MPI_Comm& communicator) {
  oriel_host host{0, 0, gather_in_host, [](void* /*context*/) { progress_host(); }, &communicator};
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
  if (const std::lock_guard lock(registry->mutex); !registry->all.empty())
    id += (registry->all.back()->id() | low_bits) + 1;
  check_host(PMPI_Allreduce(MPI_IN_PLACE, &id, 1, MPI_UINT64_T, MPI_MAX, communicator));
  return id;
}

}  // namespace

MpiNode::MpiNode(MPI_Comm communicator)
    : members_(HostGroup::of(communicator)),
      is_within_world_(HostGroup::of(MPI_COMM_WORLD).contains(members_)),
      id_(agree_on_id(communicator)) {
  detect_oversubscription(communicator);
  const oriel_host host = host_for(communicator);
  const std::string mode = progress_option();
  const std::array<const char*, 2> options{mode.empty() ? nullptr : mode.c_str(), nullptr};
  check(oriel_node_create_hosted(&host, options.data(), &node_));
  check(oriel_queue_create(node_, &queue_));
}

std::shared_ptr<MpiNode> MpiNode::make(MPI_Comm communicator) {
  auto made = std::make_shared<MpiNode>(communicator);
  const std::lock_guard lock(registry->mutex);
  if (made->is_within_world_) registry->kept.push_back(made);
  registry->all.insert(std::ranges::upper_bound(registry->all, made->id(), {}, &MpiNode::id),
                       made.get());
  return made;
}

// Freeing a node is collective, so a node that is freed with its last window serves only windows
// that have all its ranks.
std::shared_ptr<MpiNode> MpiNode::find_covering(const HostGroup& group) {
  std::vector<std::shared_ptr<MpiNode>> candidates;
  {
    const std::lock_guard lock(registry->mutex);
    candidates.reserve(registry->all.size());
    for (MpiNode* node : registry->all) candidates.push_back(node->weak_from_this().lock());
  }
  for (const std::shared_ptr<MpiNode>& node : candidates) {
    if (node && node->members_.contains(group) &&
        (node->is_within_world_ || node->members_.size() == group.size()))
      return node;
  }
  return nullptr;
}

// A window that the program has not freed still holds a reference to its node.
void MpiNode::free_all() noexcept {
  std::ranges::sort(registry->kept, {}, &MpiNode::id);
  for (const std::shared_ptr<MpiNode>& node : registry->kept) node->leave();
  registry->kept.clear();
}

// Freeing the windows has ended their operations, but their generalized requests may still be
// incomplete.
void MpiNode::leave() noexcept {
  if (node_ == nullptr) return;
  {
    const std::lock_guard lock(registry->mutex);
    std::erase(registry->all, this);
  }
  complete_requests();
  oriel_queue_free(queue_);
  const int outcome = oriel_node_free(std::exchange(node_, nullptr), ORIEL_FOREVER);
  if (outcome == ORIEL_WINDOWS_LEFT) return;  // The node has named them.
  on_communicator(MPI_COMM_WORLD, "leaving the job", [=] { check(outcome); });
}

oriel_group* MpiNode::group_for(MPI_Comm communicator) {
  const oriel_host host = host_for(communicator);
  oriel_group* group = nullptr;
  check(oriel_group_create_hosted(node_, &host, &group));
  return group;
}

MPI_Request MpiNode::wrap_request(oriel_request request, MPI_Win window) {
  GeneralizedRequest& wrapper = GeneralizedRequest::make(window);
  MPI_Request made = wrapper.request();
  if (!oriel_request_active(&request)) {
    wrapper.complete(ORIEL_OK);
    return made;
  }
  ++requests_;
  ++all_requests;
  if (const int error =
          oriel_queue_add(queue_, &request, reinterpret_cast<std::uintptr_t>(&wrapper))) {
    --requests_;
    --all_requests;
    oriel_request_free(&request);
    wrapper.complete(error);
  }
  return made;
}

void MpiNode::complete_requests() noexcept {
  std::array<oriel_completed, 32> completed;
  for (std::size_t count = completed.size(); count == completed.size() && requests_ != 0;) {
    count = 0;
    oriel_queue_wait(queue_, completed.data(), completed.size(), &count, 0);
    if (count == 0) return;
    for (const oriel_completed& one : std::span(completed).first(count))
      reinterpret_cast<GeneralizedRequest*>(one.context)->complete(one.error);
    requests_ -= count;
    all_requests -= count;
  }
}

bool MpiNode::poll_all(Completion completion) noexcept {
  const std::unique_lock lock(registry->mutex, std::try_to_lock);
  if (!lock) return false;
  bool moved = false;
  for (MpiNode* node : registry->all) {
    moved |= oriel_node_poll(node->handle());
    if (completion == Completion::now) node->complete_requests();
  }
  return moved;
}

}  // namespace oriel::mpi
