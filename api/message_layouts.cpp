// Sends and receives whose memory a layout describes. Each travels as one packed message.
#include <algorithm>
#include <memory>

#include "api/layout.hpp"
#include "api/messages.hpp"
#include "api/recovery/logged.hpp"

namespace oriel {
namespace {

using detail::GroupState;
using detail::Handles;
using detail::LayoutState;

void check_extent(Bytes buffer, const Layout& layout) {
  if (buffer.size() >= layout.extent()) return;
  throw Error(Errc::invalid_argument,
              fmt::format("the layout reaches over {} bytes, and its buffer has {}; pass a buffer "
                          "of at least Layout::extent",
                          layout.extent(), buffer.size()));
}

base::HeapBytes room_for(std::size_t size) {
  base::HeapBytes packed = base::private_copy({}, size);
  if (!packed)
    detail::raise(Errc::out_of_memory, fmt::format("packing a layout of {} bytes", size));
  return packed;
}

enum class Mode { blocking, asynchronous, synchronous };

// The packing is done on the caller's thread, and leaves the engine free.
Request start_send(Group& group, Rank destination, Tag tag, Bytes data, const Layout& layout,
                   Mode mode) {
  detail::check_send(group, destination, tag);
  check_extent(data, layout);
  const std::size_t size = layout.size();
  base::HeapBytes packed = room_for(size);
  LayoutState::typemap_of(layout).gather(data.data(), 0, {packed.get(), size});

  GroupState& state = Handles::state(group);
  if (state.circle != nullptr) [[unlikely]] {
    return mode == Mode::synchronous
               ? detail::logged::send_synchronous(state, destination, tag, {packed.get(), size})
               : detail::logged::send(state, destination, tag, {packed.get(), size});
  }
  const auto start = [&]() -> match::Send* {
    match::Matcher& matcher = state.group().messages();
    if (mode != Mode::synchronous && matcher.send_now(destination, tag, {packed.get(), size})) {
      if (mode == Mode::blocking) state.node.runtime.engine().transmit();
      return nullptr;
    }
    match::Send& send =
        matcher.send(destination, tag, {packed.get(), size}, mode == Mode::synchronous);
    send.stream.adopt(std::move(packed), size);
    return &send;
  };
  return Handles::request(state.node, state.node.executor.call(start));
}

std::unique_ptr<match::Staging> stage(MutableBytes buffer, const Layout& layout, std::size_t size) {
  check_extent(buffer, layout);
  return std::make_unique<match::Staging>(
      match::Staging{room_for(size), size, LayoutState::share(layout), buffer.data()});
}

}  // namespace

void Group::send(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                 Deadline deadline) {
  start_send(*this, destination, tag, data.bytes(), layout, Mode::blocking).wait(deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data, const Layout& layout) {
  return start_send(*this, destination, tag, data.bytes(), layout, Mode::asynchronous);
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                             Deadline deadline) {
  send_synchronous_async(destination, tag, data, layout).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data,
                                      const Layout& layout) {
  return start_send(*this, destination, tag, data.bytes(), layout, Mode::synchronous);
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, const Layout& layout,
                      Deadline deadline) {
  return receive_async(source, tag, buffer, layout).wait(deadline);
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer, const Layout& layout) {
  detail::check_source(*this, "receive from", source);
  auto staging = stage(buffer.bytes(), layout, layout.size());
  if (state_->circle != nullptr) [[unlikely]]
    return detail::logged::receive_staged(*state_, {source, tag}, std::move(*staging));
  const auto start = [source, tag, &staging, &matcher = state_->group().messages()] {
    return &matcher.receive_staged(source, tag, std::move(staging));
  };
  return Handles::request(state_->node, state_->node.executor.call(start));
}

Request Message::receive_async(Buffer buffer, const Layout& layout) {
  if (state_ != nullptr && node_->warden) [[unlikely]] {
    check_extent(buffer.bytes(), layout);
    return detail::logged::redirect(*node_, std::exchange(state_, nullptr),
                                    {buffer.bytes(), LayoutState::share(layout)});
  }
  match::Receive& claim = detail::claim_in(state_);
  auto staging = stage(buffer.bytes(), layout, std::min(layout.size(), status_.bytes));
  state_ = nullptr;
  node_->executor.call([&] { claim.matcher().receiver().read(claim, std::move(staging)); });
  return Handles::request(*node_, &claim);
}

}  // namespace oriel
