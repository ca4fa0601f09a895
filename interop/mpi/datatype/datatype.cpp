#include "interop/mpi/datatype/datatype.hpp"

#include "interop/mpi/host/host.hpp"

namespace oriel::mpi {
namespace {

int evict_datatype(MPI_Datatype type, int /*key*/, void* /*value*/, void* /*state*/) {
  datatypes->erase(type);
  return MPI_SUCCESS;
}

int eviction_keyval() {
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    check_host(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, evict_datatype, &made, nullptr));
    return made;
  }();
  return key;
}

}  // namespace

// MPI has no call that says whether a type is committed, but a send checks it.
[[gnu::noinline]] const Datatype& cache_datatype(MPI_Datatype type) {
  const char nothing = 0;
  if (type == MPI_DATATYPE_NULL ||
      PMPI_Send(&nothing, 1, type, MPI_PROC_NULL, 0, self_communicator()) != MPI_SUCCESS) {
    refuse(MPI_ERR_TYPE, "the datatype is null, or has not been committed");
  }
  const Decoded decoded = decode(type, Padding::skipped);
  Datatype entry{TypeLayout(decoded), std::nullopt, decoded.element, decoded.is_predefined};
  if (decoded.element.type >= ORIEL_LOCATED_INT16)
    entry.padded.emplace(decode(type, Padding::included));
  const auto [kept, is_new] = datatypes->add(type, std::move(entry));
  if (is_new && !decoded.is_predefined)
    check_host(PMPI_Type_set_attr(type, eviction_keyval(), nullptr));
  return *kept;
}

}  // namespace oriel::mpi
