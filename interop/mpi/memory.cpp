// `MPI_Alloc_mem`. Large blocks are Oriel's, which a dataplane process moves with no extra copy.
#include "fabric.hpp"
#include "handle_table.hpp"

namespace oriel::mpi {
namespace {

struct FreeAllocation {
  void operator()(oriel_allocation* allocation) const noexcept {
    oriel_allocation_free(allocation);
  }
};
using Allocation = std::unique_ptr<oriel_allocation, FreeAllocation>;

Lasting<HandleTable<void*, Allocation>> allocations;

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

// Oriel gives whole pages, and knows none of the host's info keys.
int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void* base) {
  constexpr MPI_Aint least_size = 64 << 10;
  if (size < least_size || info != MPI_INFO_NULL || world_fabric == nullptr)
    return PMPI_Alloc_mem(size, info, base);
  return on_communicator(MPI_COMM_WORLD, __func__, [&] {
    void*& address = required(static_cast<void**>(base));
    oriel_allocation* made = nullptr;
    check(oriel_node_allocate(world_fabric->node(), size, &made));
    address = oriel_allocation_base(made);
    allocations->add(address, Allocation(made));
  });
}

int MPI_Free_mem(void* base) {
  if (base == nullptr || allocations->find(base) == nullptr) return PMPI_Free_mem(base);
  allocations->erase(base);
  return MPI_SUCCESS;
}
