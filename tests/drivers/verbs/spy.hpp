// Watches the library's calls to rdma-core, and passes each on to the real device.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace oriel::test {

struct Posted {
  ibv_wr_opcode opcode;
  unsigned flags;
  std::uintptr_t local;
  std::size_t size;
  bool is_frame;      ///< On a pair that carries frames, and not on one for memory.
  bool starts_chain;  ///< The first of its call.
};
using Posts = std::vector<Posted>;

/// What any thread posts to reliable pairs while `action` runs, without the probes of idle peers.
Posts posts_during(const std::function<void()>& action);
std::size_t count_of(const Posts& posts, ibv_wr_opcode opcode);

/// The reliable queue pairs that exist now.
std::vector<ibv_qp*> reliable_pairs();
std::size_t registrations_made();
std::size_t registrations_live();

}  // namespace oriel::test
