// The node and its memory.
#include <fmt/core.h>

#include "api/c/groups.hpp"
#include "api/c/options.hpp"
#include "api/state.hpp"

using namespace oriel::c;
using oriel::Errc;
using oriel::Error;

namespace {

template <class Make>
int make_node(oriel_node** node, Make make) {
  return make_handle(node, [&] { return new oriel_node(std::in_place, make); });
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
  const long left = node->is_alive.use_count() - 1;
  *node->is_alive = false;
  return guarded([&] {
    const std::unique_ptr<oriel_node> owned(node);
    leave(oriel::detail::Handles::state(node->node), after(timeout), true).throw_failure();
    if (left == 0) return;
    throw Error(Errc::windows_left,
                fmt::format("{} {} not freed; call oriel_window_free before oriel_node_free", left,
                            left == 1 ? "window" : "windows"));
  });
}

oriel_group* oriel_node_world(oriel_node* node) { return node != nullptr ? &node->world : nullptr; }

bool oriel_node_poll(oriel_node* node) { return node != nullptr && node->node.poll(); }

int oriel_node_register_memory(oriel_node* node, void* base, size_t size,
                               oriel_registration** made) {
  return make_handle(made, [&] {
    return new oriel_registration{
        required(node, "the node").node.register_memory(bytes_of(base, size))};
  });
}

void oriel_registration_free(oriel_registration* registration) { delete registration; }

int oriel_node_allocate(oriel_node* node, size_t size, oriel_allocation** made) {
  return make_handle(
      made, [&] { return new oriel_allocation{required(node, "the node").node.allocate(size)}; });
}

void* oriel_allocation_base(const oriel_allocation* allocation) {
  return allocation != nullptr ? allocation->allocation.bytes().data() : nullptr;
}

void oriel_allocation_free(oriel_allocation* allocation) { delete allocation; }
