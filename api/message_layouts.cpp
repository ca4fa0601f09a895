// Sends and receives whose memory a layout describes. Each travels as one packed message.
#include "api/layout.hpp"
#include "api/messages.hpp"

namespace oriel {
namespace {

using dataplane::with_messaging;
using detail::Handles;
using detail::LayoutState;
using detail::SendMode;

void check_extent(Bytes buffer, const Layout& layout) {
  if (buffer.size() >= layout.extent()) return;
  throw Error(Errc::invalid_argument,
              fmt::format("the layout reaches over {} bytes, and its buffer has {}; pass a buffer "
                          "of at least Layout::extent",
                          layout.extent(), buffer.size()));
}

Request start_packed_send(Group& group, Rank destination, Tag tag, Bytes data, const Layout& layout,
                          SendMode mode) {
  detail::check_send(group, destination, tag);
  check_extent(data, layout);
  detail::GroupState& state = Handles::state(group);
  return Handles::request(state.node, with_messaging(state.node, [&](auto& messaging) {
                            return messaging.start_send(state.runner, destination, tag, data,
                                                        LayoutState::typemap_of(layout), mode);
                          }));
}

}  // namespace

void Group::send(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                 Deadline deadline) {
  start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::blocking)
      .wait(deadline);
}

Request Group::send_async(Rank destination, Tag tag, ConstBuffer data, const Layout& layout) {
  return start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::asynchronous);
}

void Group::send_synchronous(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                             Deadline deadline) {
  send_synchronous_async(destination, tag, data, layout).wait(deadline);
}

Request Group::send_synchronous_async(Rank destination, Tag tag, ConstBuffer data,
                                      const Layout& layout) {
  return start_packed_send(*this, destination, tag, data.bytes(), layout, SendMode::synchronous);
}

Status Group::receive(Rank source, Tag tag, Buffer buffer, const Layout& layout,
                      Deadline deadline) {
  return receive_async(source, tag, buffer, layout).wait(deadline);
}

Request Group::receive_async(Rank source, Tag tag, Buffer buffer, const Layout& layout) {
  detail::check_source(*this, "receive from", source);
  check_extent(buffer.bytes(), layout);
  return Handles::request(state_->node, with_messaging(state_->node, [&](auto& messaging) {
                            return &messaging.start_receive(state_->runner, source, tag,
                                                            buffer.bytes(),
                                                            LayoutState::share(layout));
                          }));
}

Request Message::receive_async(Buffer buffer, const Layout& layout) {
  base::Completion& claim = detail::claim_in(state_);
  check_extent(buffer.bytes(), layout);
  with_messaging(*node_, [&](auto& messaging) {
    messaging.receive_claimed(claim, status_.bytes, buffer.bytes(), LayoutState::share(layout));
  });
  state_ = nullptr;
  return Handles::request(*node_, &claim);
}

}  // namespace oriel
