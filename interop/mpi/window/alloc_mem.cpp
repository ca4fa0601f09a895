// `MPI_Alloc_mem`. The host serves it, unless the info asks for an alignment or for dataplane
// memory.
#include <cstdlib>

#include "interop/mpi/host/handle_table.hpp"
#include "interop/mpi/node/node.hpp"
#include "interop/mpi/window/hints.hpp"

namespace oriel::mpi {
namespace {

NoDestructor<HandleTable<void*, std::shared_ptr<void>>> blocks;
std::atomic<bool> has_had_blocks = false;

/// Null where the host's memory will do.
std::shared_ptr<void> own_block(std::size_t size, const MemoryHints& hints) {
  if (hints.alignment == 0) refuse_alignment();
  const auto node = hints.is_for_dataplane && hints.alignment <= page_size()
                        ? MpiNode::find_covering(HostGroup::of(MPI_COMM_SELF))
                        : nullptr;
  if (node) {
    oriel_allocation* made = nullptr;
    check(oriel_node_allocate(node->handle(), size, &made));
    return {oriel_allocation_base(made), [made](void* /*base*/) { oriel_allocation_free(made); }};
  }
  if (hints.alignment == 1) return nullptr;
  void* base = nullptr;
  if (::posix_memalign(&base, std::max<std::size_t>(hints.alignment, sizeof(void*)), size) != 0)
    refuse(MPI_ERR_NO_MEM, "out of memory");
  return {base, std::free};
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

ORIEL_DEFINE(MPI_Alloc_mem)(MPI_Aint size, MPI_Info info, void* base) {
  static const auto in_host = ORIEL_HOST(MPI_Alloc_mem);
  if (info == MPI_INFO_NULL || size <= 0 || base == nullptr) return in_host(size, info, base);
  void* address = nullptr;
  const int code = on_communicator(MPI_COMM_WORLD, __func__, [&] {
    std::shared_ptr<void> block = own_block(size, MemoryHints::of(info));
    if (!block) return;
    has_had_blocks = true;
    address = block.get();
    blocks->add(address, std::move(block));
    *static_cast<void**>(base) = address;
  });
  return code != MPI_SUCCESS || address != nullptr ? code : in_host(size, info, base);
}

ORIEL_DEFINE(MPI_Free_mem)(void* base) {
  static const auto in_host = ORIEL_HOST(MPI_Free_mem);
  if (!has_had_blocks || base == nullptr || blocks->find(base) == nullptr) return in_host(base);
  blocks->erase(base);
  return MPI_SUCCESS;
}
