// Chooses a device, one of its ports and one of that port's GIDs.
#pragma once

#include <infiniband/verbs.h>

#include <string>

#include "drivers/verbs/wire.hpp"

namespace oriel::drivers::verbs {

/// Deleters for rdma-core's objects.
struct Release {
  void operator()(ibv_device** list) const noexcept { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const noexcept { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const noexcept { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const noexcept { ibv_dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const noexcept { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const noexcept { ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const noexcept { ibv_destroy_srq(queue); }
  void operator()(ibv_qp* pair) const noexcept { ibv_destroy_qp(pair); }
  void operator()(ibv_ah* route) const noexcept { ibv_destroy_ah(route); }
};

template <class Object>
using Handle = std::unique_ptr<Object, Release>;

struct Port {
  /// The first active port that suits the options. Throws `wire_unavailable` or
  /// `permission_denied`, with what is wrong with each that was tried.
  static Port choose(const Options& options);

  /// Queries the device, and not `attributes`.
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
