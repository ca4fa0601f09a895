// Memory that a node allocates, or pins for its device.
#include "api/state.hpp"

namespace oriel {

// A freed window's memory comes back only once the dataplane has let go of it.
std::shared_ptr<pools::Mapping> detail::allocate_shared(NodeState& node, std::size_t bytes,
                                                        std::string_view what) {
  transport::Relay& relay = *node.runtime.relay();
  if (auto pages = relay.arena().allocate(bytes)) return pages;
  const std::uint64_t ticket = node.executor.call([&] { return relay.echo(); });
  const Errc outcome = node.executor.run(relay.timeout(), [&] {
    return relay.has_echoed(ticket) || relay.error() != success ? relay.error() : Errc::would_block;
  });
  if (outcome != success) raise(outcome, what);
  if (auto pages = relay.arena().allocate(bytes)) return pages;
  throw Error(
      Errc::out_of_memory,
      fmt::format("{}: a program shares at most {} MiB with this dataplane, in {} pieces; free "
                  "some, or raise the dataplane's client_memory_mib",
                  what, relay.arena().size() >> 20, pools::Arena::most_pieces));
}

Registration Node::register_memory(Buffer memory) {
  Registration registration;
  if (memory.bytes().empty() || state_->warden) return registration;
  state_->executor.call([&] { registration.pin_ = state_->runtime.pin(memory.bytes()); });
  registration.node_ = state_.get();
  return registration;
}

Allocation Node::allocate(std::size_t bytes) {
  Allocation allocation;
  if (bytes == 0) return allocation;
  const std::string what = fmt::format("allocating {} bytes", bytes);
  // The system checks this size against what it can provide, and would not check a segment's.
  auto pages = std::make_shared<pools::Mapping>(pools::Mapping::anonymous(bytes));
  if (pages->bytes().empty()) detail::raise(Errc::out_of_memory, what);
  if (!state_->warden && state_->runtime.relay() != nullptr)
    pages = detail::allocate_shared(*state_, bytes, what);
  allocation.bytes_ = pages->bytes().first(bytes);
  allocation.pages_ = std::move(pages);
  return allocation;
}

Registration::~Registration() {
  if (!pin_) return;
  if (node_->birth.is_inherited()) {
    // A forked child must not unpin its parent's memory, so this reference is never dropped.
    alignas(decltype(pin_)) std::array<std::byte, sizeof pin_> leaked;
    new (leaked.data()) auto(std::move(pin_));
  } else {
    node_->executor.call([this] { pin_.reset(); });
  }
}

}  // namespace oriel
