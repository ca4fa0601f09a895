#include "spy.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <oriel/error.hpp>
#include <utility>

namespace oriel::test {
namespace {

std::mutex spy_mutex;
std::optional<Posts> recorded;
std::vector<ibv_qp*> pairs;
std::atomic<std::size_t> regions_made;
std::atomic<std::size_t> regions_live;
decltype(ibv_context_ops::post_send) device_post_send;

template <class Function>
Function* real(Function* /*ours*/, const char* name, const char* version) {
  return reinterpret_cast<Function*>(dlvsym(RTLD_NEXT, name, version));
}

int record_and_post(ibv_qp* pair, ibv_send_wr* chain, ibv_send_wr** refused) {
  const std::lock_guard lock(spy_mutex);
  for (const ibv_send_wr* work = chain; work != nullptr; work = work->next) {
    if (!recorded || pair->qp_type != IBV_QPT_RC || work->num_sge == 0) continue;
    recorded->push_back({work->opcode, work->send_flags, work->sg_list->addr, work->sg_list->length,
                         pair->srq != nullptr, work == chain});
  }
  return device_post_send(pair, chain, refused);
}

}  // namespace

Posts posts_during(const std::function<void()>& action) {
  std::unique_lock lock(spy_mutex);
  recorded.emplace();
  lock.unlock();
  action();
  lock.lock();
  return std::exchange(recorded, std::nullopt).value_or(Posts());
}

std::size_t count_of(const Posts& posts, ibv_wr_opcode opcode) {
  return std::ranges::count(posts, opcode, &Posted::opcode);
}

std::vector<ibv_qp*> reliable_pairs() {
  const std::lock_guard lock(spy_mutex);
  return pairs;
}

std::size_t registrations_made() { return regions_made; }
std::size_t registrations_live() { return regions_live; }

extern "C" {

ORIEL_API ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp* pair = real(ibv_create_qp, "ibv_create_qp", "IBVERBS_1.1")(pd, qp_init_attr);
  const std::lock_guard lock(spy_mutex);
  if (pair != nullptr && pair->qp_type == IBV_QPT_RC) pairs.push_back(pair);
  auto& post_send = pd->context->ops.post_send;
  if (post_send != record_and_post) device_post_send = std::exchange(post_send, record_and_post);
  return pair;
}

ORIEL_API int ibv_destroy_qp(ibv_qp* qp) {
  const std::lock_guard lock(spy_mutex);
  std::erase(pairs, qp);
  return real(ibv_destroy_qp, "ibv_destroy_qp", "IBVERBS_1.1")(qp);
}

ORIEL_API ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                                   unsigned access) {
  ibv_mr* region =
      real(ibv_reg_mr_iova2, "ibv_reg_mr_iova2", "IBVERBS_1.8")(pd, addr, length, iova, access);
  if (region != nullptr) ++regions_made, ++regions_live;
  return region;
}

ORIEL_API int ibv_dereg_mr(ibv_mr* mr) {
  --regions_live;
  return real(ibv_dereg_mr, "ibv_dereg_mr", "IBVERBS_1.1")(mr);
}

}  // extern "C"

}  // namespace oriel::test
