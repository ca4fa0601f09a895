// Memory that a node allocates, or pins for its device.
#include "api/state.hpp"

namespace oriel {

Registration Node::register_memory(Buffer memory) {
  Registration registration;
  if (memory.bytes().empty()) return registration;
  registration.pin_ = state_->messaging->pin(memory.bytes());
  registration.node_ = state_.get();
  return registration;
}

Allocation Node::allocate(std::size_t bytes) {
  Allocation allocation;
  if (bytes == 0) return allocation;
  const std::string what = fmt::format("allocating {} bytes", bytes);
  // This is mapped even if the pages then come from a dataplane's segment: the kernel refuses an
  // anonymous mapping that it could never back, but does not check a segment.
  auto pages = std::make_shared<pools::Mapping>(pools::Mapping::anonymous(bytes));
  if (pages->bytes().empty()) detail::raise(Errc::out_of_memory, what);
  if (state_->messaging->shares_allocations())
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
