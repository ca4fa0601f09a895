#include "drivers/fault_injector.hpp"

#include <limits>

#include "drivers/settings.hpp"

namespace oriel::drivers {

using pools::FragmentPtr;

Faults Faults::parse(std::string_view text) {
  const Settings settings(fmt::format("the faults '{}'", text), text,
                          {"drop", "duplicate", "reorder", "corrupt", "seed"});
  const auto chance = [&](std::string_view key) { return settings.number(key, 0.0, 0.0, 1.0); };
  return {chance("drop"), chance("duplicate"), chance("reorder"), chance("corrupt"),
          settings.number<std::uint64_t>("seed", 1, 0, std::numeric_limits<std::uint64_t>::max())};
}

FaultInjector::FaultInjector(Driver& wire, pools::FragmentPool& pool, const Faults& faults,
                             unsigned stream)
    : wire_(wire), pool_(pool), faults_(faults), random_(faults.seed * 1'000'003 + stream) {}

std::size_t FaultInjector::receive(std::span<FragmentPtr> frames) noexcept {
  age_delayed();
  return wire_.receive(frames);
}

void FaultInjector::transmit(std::span<FragmentPtr> frames) noexcept {
  for (FragmentPtr& frame : frames) {
    if (happens(faults_.duplicate)) inject_faults(copy_of(*frame));
    inject_faults(std::move(frame));
  }
}

// The sender keeps the original for retransmission, and a zero-copy segment is valid only during
// `transmit`.
FragmentPtr FaultInjector::copy_of(const pools::Fragment& frame) noexcept {
  FragmentPtr copy = pool_.take_copy(frame.bytes(), frame.tail());
  if (copy) copy->route = frame.route;
  return copy;
}

void FaultInjector::inject_faults(FragmentPtr frame) noexcept {
  if (!frame || happens(faults_.drop)) return;
  const bool corrupt = happens(faults_.corrupt);
  const bool reorder = happens(faults_.reorder);
  if (corrupt || reorder) frame = copy_of(*frame);
  if (!frame) return;
  if (corrupt) frame->data()[random_() % frame->size()] ^= std::byte{1} << (random_() % 8);
  if (reorder) {
    if (delayed_.empty()) delay_left_ = 2 + static_cast<unsigned>(random_() % 6);
    delayed_.push_back(std::move(frame));
  } else {
    pass_on(std::move(frame));
  }
  age_delayed();
}

void FaultInjector::pass_on(FragmentPtr frame) noexcept { wire_.transmit({&frame, 1}); }

void FaultInjector::age_delayed() noexcept {
  if (delayed_.empty() || --delay_left_ > 0) return;
  while (!delayed_.empty()) pass_on(delayed_.pop_front());
}

}  // namespace oriel::drivers
