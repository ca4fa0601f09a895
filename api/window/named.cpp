// Named windows: a server exports one, and each client opens it alone.
#include <memory>

#include "api/window/offload.hpp"
#include "api/window/options.hpp"
#include "base/scope_exit.hpp"

namespace oriel::detail {
namespace {

using transport::Role;

std::unique_ptr<WindowState> begin_named(NodeState& node, Role role, std::string_view name,
                                         std::size_t element_size) {
  if (node.role != role) {
    throw Error(Errc::invalid_argument, role == Role::server
                                            ? "serving a window needs a node from Node::listen"
                                            : "opening a window needs a node from Node::connect");
  }
  if (!rma::is_valid_name(name)) {
    throw Error(Errc::invalid_argument,
                fmt::format("the window's name is {:?}; give 1 to {} printable ASCII characters",
                            name.substr(0, 2 * rma::max_name_length), rma::max_name_length));
  }
  auto window = std::make_unique<WindowState>();
  window->node = &node;
  window->group = Handles::group(node.world_state);
  window->flavour = Flavour::named;
  window->element_size = element_size;
  return window;
}

WindowOptions checked_options(const WindowState& window, const WindowOptions& options) {
  WindowOptions defaults = window.node->windows.defaults;
  defaults.displacement_unit = window.element_size;
  defaults.no_locks = false;
  const WindowOptions chosen = overlay(defaults, options);
  if (const std::optional<Error> fault = fault_in(chosen)) throw Error(*fault);
  if (*chosen.no_locks) raise(Errc::wrong_flavour, "no_locks");
  return chosen;
}

// Needs the engine.
MadeWindow finish_named(std::unique_ptr<WindowState> window, std::uint64_t key, std::size_t bytes) {
  window->view.parts.push_back(
      {.peer = transport::server_rank,
       .key = key,
       .bytes = bytes,
       .unit = static_cast<std::uint32_t>(*window->options.displacement_unit)});
  window->node->windows.sweep();
  window->node->windows.add(*window);
  std::byte* const base = window->own.memory.data();
  return {window.release(), base};
}

rma::NameReply look_up(NodeState& node, std::string_view name, Deadline deadline) {
  dataplane::Endpoint& endpoint = node.runtime.endpoint();
  transport::Connection& server = *endpoint.peers.find(transport::server_rank);
  const std::uint32_t number =
      node.executor.call([&] { return endpoint.name_lookups.ask(server, name); });
  const base::ScopeExit forget{
      [&] { node.executor.call([&] { endpoint.name_lookups.forget(number); }); }};
  rma::NameReply reply{};
  const Errc outcome = node.executor.run(deadline, [&] {
    const std::optional<rma::NameReply> answer = endpoint.name_lookups.answer_to(number);
    if (!answer) return server.error() != success ? server.error() : Errc::would_block;
    reply = *answer;
    return reply.key != 0 ? success : Errc::unknown_name;
  });
  if (outcome != success)
    throw_reported(node, error(outcome, fmt::format("opening the window '{}'", name)));
  return reply;
}

}  // namespace

MadeWindow serve_window(Node& server, std::string_view name, const WindowPlan& plan, Rights rights,
                        const WindowOptions& options) {
  NodeState& node = Handles::state(server);
  std::unique_ptr<WindowState> window = begin_named(node, Role::server, name, plan.element_size);
  const WindowOptions chosen = checked_options(*window, options);
  if (const std::optional<Error> fault = allocate_part(*window, plan.count)) throw Error(*fault);
  rma::TargetRegion& own = window->own;
  own.name = name;
  own.is_read_only = rights == Rights::read_only;
  own.atomics.by_word = *chosen.word_atomics;
  return node.executor.call([&] {
    rma::TargetSide& host = node.runtime.endpoint().target_side;
    if (host.regions().by_name.contains(own.name)) {
      throw Error(Errc::invalid_argument,
                  fmt::format("this node already serves a window named '{}'", name));
    }
    put_in_force(*window, chosen);
    host.expose(own);
    lodge(*window);
    return finish_named(std::move(window), own.key, own.memory.size());
  });
}

MadeWindow open_window(Node& client, std::string_view name, std::size_t element_size,
                       const WindowOptions& options, Deadline deadline) {
  NodeState& node = Handles::state(client);
  std::unique_ptr<WindowState> window = begin_named(node, Role::client, name, element_size);
  WindowOptions chosen = checked_options(*window, options);
  const rma::NameReply reply = look_up(node, name, deadline);
  chosen.word_atomics = reply.by_word != 0;
  chosen.receive_buffers =
      std::clamp<std::size_t>(reply.receive_buffers, 1, rma::max_receive_buffers);
  return node.executor.call([&] {
    put_in_force(*window, chosen);
    return finish_named(std::move(window), reply.key, reply.bytes);
  });
}

}  // namespace oriel::detail
