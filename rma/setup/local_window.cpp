#include "rma/setup/local_window.hpp"

namespace oriel::rma {

void LocalWindow::apply(const WindowOptions& chosen) noexcept {
  options = chosen;
  view.config = {.credit = *chosen.receive_buffers * eager_limit,
                 .coalescing_size = *chosen.coalescing_size,
                 .orders_atomics = *chosen.accumulate_ordering,
                 .is_dynamic = flavour == Flavour::dynamic,
                 .by_word = *chosen.word_atomics};
  own.credit = view.config.credit;
  for (TargetRegion& neighbour : neighbours) neighbour.credit = own.credit;
}

void LocalWindow::offload() const {
  if (!offloaded_memory) return;
  relay->post({transport::RelayOp::offload_window}, std::as_bytes(std::span(own.name)),
              transport::WindowOffload{own.key, relay->arena().offset_of(own.memory).value_or(0),
                                       own.memory.size(), static_cast<std::uint32_t>(own.credit),
                                       own.atomics.by_word, own.is_read_only});
}

void LocalWindow::withdraw() {
  target_side->withdraw(own);
  if (!offloaded_memory || own.key == 0) return;
  relay->post({transport::RelayOp::withdraw_window}, {}, Le64(own.key));
  relay->retain_until_echo(offloaded_memory);
}

Errc LocalWindow::attach(std::uint64_t offset, MutableBytes attached) {
  if (!own.attached->attach(offset, attached)) return Errc::already_attached;
  if (!own.registered || own.registered->attach(offset, attached)) return success;
  own.attached->detach(offset);
  return Errc::cannot_pin;
}

bool LocalWindow::detach(std::uint64_t offset) noexcept {
  if (!own.attached->detach(offset)) return false;
  if (own.registered) own.registered->detach(offset);
  return true;
}

}  // namespace oriel::rma
