// Memory that is registered with an RDMA device.
#pragma once

#include <cstdint>
#include <memory>

#include "base/basics.hpp"

namespace oriel::pools {

/// An address in a rank's registered memory, with its rkey.
struct RemoteAddress {
  std::uint64_t address = 0;
  std::uint32_t key = 0;

  [[nodiscard]] RemoteAddress operator+(std::uint64_t bytes) const noexcept {
    return {address + bytes, key};
  }
};

struct MemoryRegion {
  [[nodiscard]] bool holds(Bytes part) const noexcept {
    const std::uintptr_t offset = offset_of(part.data());
    return lies_within(offset, part.size(), memory.size());
  }
  [[nodiscard]] RemoteAddress place_of(const void* byte) const noexcept {
    return place + offset_of(byte);
  }
  [[nodiscard]] std::uintptr_t offset_of(const void* byte) const noexcept {
    return reinterpret_cast<std::uintptr_t>(byte) - reinterpret_cast<std::uintptr_t>(memory.data());
  }

  Bytes memory;
  RemoteAddress place;
  std::uint32_t local_key = 0;
};

/// The region is deregistered when the last copy is destroyed. Null means that registration failed.
using Pin = std::shared_ptr<const MemoryRegion>;

}  // namespace oriel::pools
