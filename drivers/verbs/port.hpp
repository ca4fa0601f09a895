// Chooses a device, one of its ports and one of that port's GIDs.
#pragma once

#include <string>

#include "drivers/verbs/handle.hpp"
#include "drivers/verbs/wire.hpp"

namespace oriel::drivers::verbs {

struct Port {
  /// The first active port that suits the options. Throws `wire_unavailable` or
  /// `permission_denied`, with what is wrong with each that was tried.
  static Port choose(const Options& options);

  /// Asks the device anew.
  [[nodiscard]] bool is_active() const noexcept;

  std::shared_ptr<ibv_context> context;
  std::string name;  ///< Of the device.
  ibv_device_attr limits{};
  std::uint8_t number = 0;
  ibv_port_attr attributes{};
  ibv_gid_entry gid{};
  std::uint16_t partition = 0;
  std::shared_ptr<void> files{};  ///< Keeps the device from forked children.
};

}  // namespace oriel::drivers::verbs
