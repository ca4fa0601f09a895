// Named windows: a server exports one, and each client opens it alone.
#include <memory>

#include "api/window/lodging.hpp"
#include "api/window/options.hpp"
#include "pools/at_exit.hpp"

namespace oriel::detail {
namespace {

using transport::Role;

std::unique_ptr<WindowState> begin_named(NodeState& node, Role role, std::string_view name,
                                         std::size_t element_size) {
  if (node.warden || node.member.role() != role) {
    throw Error(Errc::invalid_argument, role == Role::server
                                            ? "serving a window needs a node from Node::listen"
                                            : "opening a window needs a node from Node::connect");
  }
  if (!rma::is_sound_name(name)) {
    throw Error(Errc::invalid_argument,
                fmt::format("the window's name is {:?}; give 1 to {} printable ASCII characters",
                            name.substr(0, 2 * rma::longest_name), rma::longest_name));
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

rma::Listing look_up(NodeState& node, std::string_view name, Deadline deadline) {
  dataplane::Endpoint& endpoint = node.member.endpoint();
  transport::Connection& server = *endpoint.peers.find(transport::server_rank);
  const std::uint32_t number = node.seat.call([&] { return endpoint.inquiries.ask(server, name); });
  const pools::AtExit forget{[&] { node.seat.call([&] { endpoint.inquiries.forget(number); }); }};
  rma::Listing listing{};
  const Errc outcome = node.seat.run(deadline, [&] {
    const std::optional<rma::Listing> answer = endpoint.inquiries.answer_to(number);
    if (!answer) return server.error() != success ? server.error() : Errc::would_block;
    listing = *answer;
    return listing.key != 0 ? success : Errc::unknown_name;
  });
  if (outcome != success)
    throw_reported(node, error(outcome, fmt::format("opening the window '{}'", name)));
  return listing;
}

}  // namespace

MadeWindow serve_window(Node& server, std::string_view name, const WindowPlan& plan, Rights rights,
                        const WindowOptions& options) {
  NodeState& node = Handles::state(server);
  std::unique_ptr<WindowState> window = begin_named(node, Role::server, name, plan.element_size);
  const WindowOptions chosen = checked_options(*window, options);
  if (const std::optional<Error> fault = allocate_part(*window, plan.count)) throw Error(*fault);
  rma::Exposure& own = window->own;
  own.name = name;
  own.is_read_only = rights == Rights::read_only;
  own.atomics.by_word = *chosen.word_atomics;
  return node.seat.call([&] {
    rma::Host& host = node.member.endpoint().host;
    if (host.exposures().by_name.contains(own.name)) {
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
  const rma::Listing listing = look_up(node, name, deadline);
  chosen.word_atomics = listing.by_word != 0;
  chosen.receive_buffers = std::clamp<std::size_t>(listing.receive_buffers, 1, rma::most_buffers);
  return node.seat.call([&] {
    put_in_force(*window, chosen);
    return finish_named(std::move(window), listing.key, listing.bytes);
  });
}

}  // namespace oriel::detail
