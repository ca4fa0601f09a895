// The node, groups and collectives.
#include "api/c/groups.hpp"

#include <fmt/core.h>

#include "api/c/options.hpp"
#include "api/state.hpp"

using namespace oriel::c;
using oriel::Errc;
using oriel::Error;
using oriel::Group;

namespace {

template <class Make>
int derive(oriel_group* parent, oriel_group** made, Make make) {
  return hand_over(made, [&] {
    Group group = make(group_of(parent));
    return new oriel_group{parent->node, std::move(group)};
  });
}

template <class Make>
int make_node(oriel_node** node, Make make) {
  return hand_over(node, [&] { return new oriel_node(std::in_place, make); });
}

oriel::Gather gather_of(const oriel_host* host) {
  if (required(host, "the host").gather == nullptr) refuse_null("the host's gather");
  return [host = *host](oriel::Bytes mine, oriel::MutableBytes all) {
    const int code = host.gather(host.context, mine.data(), mine.size(), all.data());
    if (code != 0)
      throw Error(Errc::peer_unreachable, fmt::format("the host's gather gave {}", code));
  };
}

}  // namespace

int oriel_node_create_hosted(const oriel_host* host, const char* const* options,
                             oriel_node** node) {
  return make_node(node, [&] {
    oriel::Options chosen = node_options(options);
    chosen.gather = gather_of(host);
    chosen.rank = host->rank;
    chosen.size = host->size;
    if (host->while_waiting != nullptr)
      chosen.while_waiting = [own = *host] { own.while_waiting(own.context); };
    return oriel::Node(chosen);
  });
}

int oriel_group_create_hosted(oriel_node* node, const oriel_host* host, oriel_group** made) {
  return hand_over(made, [&] {
    const oriel::Gather gather = gather_of(host);
    Group group = required(node, "the node").node.make_group(host->size, gather);
    return new oriel_group{*node, std::move(group)};
  });
}

int oriel_node_create(const char* const* options, oriel_node** node) {
  return make_node(node, [&] { return oriel::Node(node_options(options)); });
}

int oriel_node_listen(const char* address, const char* const* options, oriel_node** node) {
  return make_node(node, [&] {
    return oriel::Node::listen(address != nullptr ? address : "", node_options(options));
  });
}

int oriel_node_connect(const char* address, const char* const* options, oriel_node** node) {
  return make_node(node, [&] {
    return oriel::Node::connect(&required(address, "the address"), node_options(options));
  });
}

int oriel_node_restore(oriel_node* node, void** state, size_t* size) {
  return guarded([&] {
    required(state, "the place for the state") = nullptr;
    required(size, "the place for its size") = 0;
    const auto saved = required(node, "the node").node.restore();
    if (!saved) return;
    *state = std::malloc(std::max<std::size_t>(saved->size(), 1));
    if (*state == nullptr) throw std::bad_alloc();
    oriel::copy_bytes(static_cast<std::byte*>(*state), *saved);
    *size = saved->size();
  });
}

int oriel_node_checkpoint(oriel_node* node, const void* state, size_t size) {
  return guarded([&] { required(node, "the node").node.checkpoint(bytes_of(state, size)); });
}

int oriel_node_free(oriel_node* node, int64_t timeout) {
  if (node == nullptr) return ORIEL_OK;
  const long left = node->is_there.use_count() - 1;
  *node->is_there = false;
  return guarded([&] {
    const std::unique_ptr<oriel_node> owned(node);
    if (leave(oriel::detail::Handles::state(node->node), after(timeout)) == Errc::timed_out) {
      oriel::detail::raise(Errc::timed_out, "waiting for the other ranks to leave");
    }
    if (left == 0) return;
    throw Error(Errc::windows_left,
                fmt::format("{} {} not freed; call oriel_window_free before oriel_node_free", left,
                            left == 1 ? "window" : "windows"));
  });
}

oriel_group* oriel_node_world(oriel_node* node) { return node != nullptr ? &node->world : nullptr; }

bool oriel_node_poll(oriel_node* node) { return node != nullptr && node->node.poll(); }

int oriel_register_memory(oriel_node* node, void* base, size_t size, oriel_registration** made) {
  return hand_over(made, [&] {
    return new oriel_registration{
        required(node, "the node").node.register_memory(bytes_of(base, size))};
  });
}

void oriel_registration_free(oriel_registration* registration) { delete registration; }

int oriel_allocate(oriel_node* node, size_t size, oriel_allocation** made) {
  return hand_over(
      made, [&] { return new oriel_allocation{required(node, "the node").node.allocate(size)}; });
}

void* oriel_allocation_base(const oriel_allocation* allocation) {
  return allocation != nullptr ? allocation->allocation.bytes().data() : nullptr;
}

void oriel_allocation_free(oriel_allocation* allocation) { delete allocation; }

int oriel_group_rank(const oriel_group* group) {
  return group != nullptr ? group->group.rank() : 0;
}

int oriel_group_size(const oriel_group* group) {
  return group != nullptr ? group->group.size() : 0;
}

int oriel_group_job_rank(const oriel_group* group, int rank, int* job_rank) {
  return guarded([&] { required(job_rank, "job_rank") = group_of(group).job_rank(rank); });
}

int oriel_group_duplicate(oriel_group* group, oriel_group** made, int64_t timeout) {
  return derive(group, made, [&](Group& parent) { return parent.duplicate(after(timeout)); });
}

int oriel_group_split(oriel_group* group, int colour, int key, oriel_group** made,
                      int64_t timeout) {
  return derive(group, made,
                [&](Group& parent) { return parent.split(colour, key, after(timeout)); });
}

int oriel_group_split_by_host(oriel_group* group, oriel_group** made, int64_t timeout) {
  return derive(group, made, [&](Group& parent) { return parent.split_by_host(after(timeout)); });
}

void oriel_group_free(oriel_group* group) {
  if (group != nullptr && group != &group->node.world) delete group;
}

int oriel_barrier(oriel_group* group, int64_t timeout) {
  return guarded([&] { group_of(group).barrier(after(timeout)); });
}

int oriel_broadcast(oriel_group* group, int root, void* data, size_t size, int64_t timeout) {
  return guarded([&] { group_of(group).broadcast(root, bytes_of(data, size), after(timeout)); });
}

int oriel_allgather(oriel_group* group, const void* mine, size_t size, void* all, int64_t timeout) {
  return guarded([&] {
    Group& members = group_of(group);
    members.allgather(bytes_of(mine, size), bytes_of(all, size * members.size()), after(timeout));
  });
}

int oriel_allreduce(oriel_group* group, void* values, size_t size, int type, int reduction,
                    int64_t timeout) {
  return guarded([&] {
    check_whole(size, element_of(type));
    oriel::detail::Handles::reduce_all(group_of(group), bytes_of(values, size), element_of(type),
                                       reduction_of(reduction), after(timeout));
  });
}
