// Ownership of rdma-core's objects.
#pragma once

#include <infiniband/verbs.h>

#include <memory>

namespace oriel::drivers::verbs {

struct Release {
  void operator()(ibv_device** list) const noexcept { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const noexcept { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const noexcept { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const noexcept { ibv_dereg_mr(region); }
  void operator()(ibv_cq* queue) const noexcept { ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const noexcept { ibv_destroy_srq(queue); }
  void operator()(ibv_qp* pair) const noexcept { ibv_destroy_qp(pair); }
  void operator()(ibv_ah* route) const noexcept { ibv_destroy_ah(route); }
};

template <class Object>
using Handle = std::unique_ptr<Object, Release>;

}  // namespace oriel::drivers::verbs
