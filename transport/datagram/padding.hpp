// Pads nearly full frames to one size, for a wire that sends only such frames as one GSO packet.
#pragma once

#include <algorithm>
#include <cstring>

#include "transport/wire_format.hpp"

namespace oriel::transport {

/// `runs` has `size` bytes, and room for `capacity`. If it is nearly full, this fills it with zeros
/// that its first header counts. Returns the new size.
inline std::size_t pad_runs(std::byte* runs, std::size_t size, std::size_t capacity) noexcept {
  const std::size_t most = std::min<std::size_t>(capacity / 6, 0xff);
  if (size >= capacity || capacity - size > most) return size;
  std::memset(runs + size, 0, capacity - size);
  reinterpret_cast<RunHeader*>(runs)->padding = static_cast<std::uint8_t>(capacity - size);
  return capacity;
}

/// A count that is too large leaves a run cut short, which the parser refuses.
inline Bytes without_padding(Bytes body) noexcept {
  if (body.size() < sizeof(RunHeader)) return body;
  const std::size_t padding = reinterpret_cast<const RunHeader*>(body.data())->padding;
  return body.first(body.size() - std::min(padding, body.size() - 1));
}

}  // namespace oriel::transport
