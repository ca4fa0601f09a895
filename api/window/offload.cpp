#include "api/window/offload.hpp"

namespace oriel::detail {

bool is_for_dataplane(const WindowState& window) {
  return window.node->runtime.offloads_windows_of(Handles::state(window.group).runner.members());
}

// A part that is to be shared starts out private too: the system checks that size against what it
// can provide, and would not check a segment's.
std::optional<Error> allocate_part(WindowState& window, std::size_t count) {
  if (count == 0 && !is_for_dataplane(window)) return std::nullopt;
  const std::string what =
      fmt::format("making a window of {} elements failed on rank {}", count, window.group.rank());
  std::size_t bytes = 0;
  if (!__builtin_mul_overflow(count, window.element_size, &bytes)) {
    window.memory = pools::Mapping::anonymous(bytes);
  }
  window.own.memory = window.memory.bytes();
  if (window.own.memory.empty() && count != 0) return error(Errc::out_of_memory, what);

  if (!is_for_dataplane(window)) return std::nullopt;
  try {
    window.lodging = allocate_shared(*window.node, std::max<std::size_t>(bytes, 1), what);
  } catch (const Error& refusal) {
    return refusal;
  }
  window.own.memory = window.lodging->bytes().first(bytes);
  window.memory = pools::Mapping();
  return std::nullopt;
}

void lodge(const WindowState& window) {
  if (!window.lodging) return;
  transport::Relay& relay = *window.node->runtime.relay();
  const rma::TargetRegion& own = window.own;
  relay.post({transport::RelayOp::offload_window}, std::as_bytes(std::span(own.name)),
             transport::WindowOffload{own.key, relay.arena().offset_of(own.memory).value_or(0),
                                      own.memory.size(), static_cast<std::uint32_t>(own.credit),
                                      own.atomics.by_word, own.is_read_only});
}

void unlodge(const WindowState& window) {
  if (!window.lodging) return;
  transport::Relay& relay = *window.node->runtime.relay();
  relay.post({transport::RelayOp::withdraw_window}, {}, transport::Le64(window.own.key));
  relay.retain_until_echo(window.lodging);
}

}  // namespace oriel::detail
