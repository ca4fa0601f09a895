// Making, serving and opening windows, and their options. The protocol is `rma::WindowSetup`.
#include <memory>

#include "api/window/collectives.hpp"
#include "base/scope_exit.hpp"
#include "rma/setup/window_setup.hpp"

namespace oriel::detail {
namespace {

using transport::Role;

constexpr const char* making = "making a window";

class NodeSetup final : rma::SetupContext {
 public:
  NodeSetup(WindowState& window, Call::Kind kind, const char* name, Deadline deadline)
      : window_(window), node_(*window.node), kind_(kind), deadline_(deadline) {
    call = name;
    rank = window.group.rank();
    device = node_.runtime.device();
    neighbours = node_.runtime.neighbours();
    offloads = node_.runtime.offloads_windows_of(Handles::state(window.group).runner.members());
    has_async_progress = node_.executor.has_async_progress();
  }

  rma::WindowSetup protocol() { return {window_, *this}; }

 private:
  Errc run(const std::function<Errc()>& step) override {
    return node_.executor.run(deadline_, std::ref(step));
  }
  void exchange(Bytes mine, MutableBytes all) override {
    const Errc outcome = await_collective(window_, {kind_, true, mine, all}, deadline_);
    if (outcome != success) fail_collective(node_, window_.sync->group(), outcome, call);
  }
  std::shared_ptr<pools::Mapping> allocate_shared(std::size_t bytes,
                                                  std::string_view what) override {
    return detail::allocate_shared(node_, bytes, what);
  }
  [[nodiscard]] Error error(Errc cause, std::string_view what) const override {
    return detail::error(cause, what);
  }

  WindowState& window_;
  NodeState& node_;
  Call::Kind kind_;
  Deadline deadline_;
};

// `base`, with the fields that `changes` sets.
WindowOptions overlay(const WindowOptions& base, const WindowOptions& changes) {
  const auto pick = [&](auto field) { return changes.*field ? changes.*field : base.*field; };
  return {pick(&WindowOptions::no_locks),        pick(&WindowOptions::accumulate_ordering),
          pick(&WindowOptions::word_atomics),    pick(&WindowOptions::coalescing_size),
          pick(&WindowOptions::receive_buffers), pick(&WindowOptions::displacement_unit)};
}

WindowOptions with_defaults(const NodeState& node, std::size_t element_size,
                            const WindowOptions& given) {
  WindowOptions defaults = node.windows.defaults;
  defaults.displacement_unit = element_size;
  return overlay(defaults, given);
}

// Adds a window to the node, and calls `set_up(protocol)` for it. It takes a new group
// from `parent`, or for a named window, which has none, borrows the world.
template <class SetUp>
MadeWindow add_window(NodeState& node, GroupState* parent, const WindowPlan& plan,
                      Deadline deadline, SetUp set_up) {
  auto made = std::make_unique<WindowState>();
  WindowState& window = *made;
  window.node = &node;
  window.target_side = &node.runtime.endpoint().target_side;
  window.relay = node.runtime.relay();
  window.flavour = parent != nullptr ? plan.flavour : Flavour::named;
  window.element_size = plan.element_size;
  window.group = parent != nullptr
                     ? derive_group(*parent, 0, 0, Call::Kind::make_window, making, deadline)
                     : Handles::group(node.world_state);
  node.executor.call([&] {
    node.windows.sweep();
    if (parent != nullptr) window.sync.emplace(Handles::state(window.group).group());
    node.windows.add(*made.release());
  });
  try {
    set_up(NodeSetup(window, Call::Kind::make_window, making, deadline).protocol());
  } catch (...) {
    node.executor.call([&] { node.windows.close(window); });
    throw;
  }
  node.executor.call([&] { node.windows.give_number(window); });
  return {&window, window.own.memory.data()};
}

// Checks the arguments for a named window, and returns its options with every field set.
WindowOptions check_named(const NodeState& node, Role role, std::string_view name,
                          std::size_t element_size, const WindowOptions& given) {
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
  WindowOptions options = with_defaults(node, element_size, given);
  if (const std::optional<Error> error = rma::check_ranges(options)) throw Error(*error);
  if (given.no_locks.value_or(false)) raise(Errc::wrong_flavour, "no_locks");
  options.no_locks = false;
  return options;
}

rma::NameReply look_up(NodeState& node, std::string_view name, Deadline deadline) {
  rma::NameLookups& lookups = node.runtime.endpoint().name_lookups;
  transport::Connection& server = *node.runtime.endpoint().peers.find(transport::server_rank);
  const std::uint32_t number = node.executor.call([&] { return lookups.ask(server, name); });
  const base::ScopeExit forget{[&] { node.executor.call([&] { lookups.forget(number); }); }};
  rma::NameReply reply{};
  const Errc outcome =
      node.executor.run(deadline, [&] { return lookups.poll(server, number, reply); });
  if (outcome == success) return reply;
  throw_reported(node, error(outcome, fmt::format("opening the window '{}'", name)));
}

}  // namespace

MadeWindow make_window(Group& group, const WindowPlan& plan, const WindowOptions& options,
                       Deadline deadline) {
  GroupState& parent = Handles::state(group);
  parent.node.messaging->require(dataplane::Messaging::Feature::windows);
  const WindowOptions chosen = with_defaults(parent.node, plan.element_size, options);
  return add_window(parent.node, &parent, plan, deadline,
                    [&](rma::WindowSetup setup) { setup.create(plan, chosen); });
}

MadeWindow serve_window(Node& server, std::string_view name, const WindowPlan& plan, Rights rights,
                        const WindowOptions& options) {
  NodeState& node = Handles::state(server);
  const WindowOptions chosen = check_named(node, Role::server, name, plan.element_size, options);
  return add_window(node, nullptr, plan, {},
                    [&](rma::WindowSetup setup) { setup.serve(name, plan.count, rights, chosen); });
}

MadeWindow open_window(Node& client, std::string_view name, std::size_t element_size,
                       const WindowOptions& options, Deadline deadline) {
  NodeState& node = Handles::state(client);
  const WindowOptions chosen = check_named(node, Role::client, name, element_size, options);
  const rma::NameReply reply = look_up(node, name, deadline);
  return add_window(node, nullptr, {.element_size = element_size}, deadline,
                    [&](rma::WindowSetup setup) { setup.open(reply, chosen); });
}

WindowOptions window_options(WindowState* window) {
  return live(window).node->executor.call([window] { return window->options; });
}

void set_window_options(WindowState* window, const WindowOptions& options, Deadline deadline) {
  const char* const call = "setting a window's options";
  dataplane::Executor& executor = live_in_group(window, call).node->executor;
  const WindowOptions before = executor.call([&] {
    check_no_epoch(*window, call);
    window->is_changing = true;
    return window->options;
  });
  const base::ScopeExit reopen{[&] { executor.call([window] { window->is_changing = false; }); }};
  NodeSetup setup(*window, Call::Kind::set_window_options, call, deadline);
  setup.protocol().change_options(before, overlay(before, options));
}

}  // namespace oriel::detail
