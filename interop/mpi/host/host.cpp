#include "interop/mpi/host/host.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <utility>

#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {

// The library stays open, since the caller keeps the address.
void* next_definition(const char* name, const char* library) noexcept {
  void* found = ::dlsym(RTLD_NEXT, name);
  if (found != nullptr || library == nullptr) return found;
  void* loaded = ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return loaded != nullptr ? ::dlsym(loaded, name) : nullptr;
}

void* host_definition(const char* name) noexcept {
  std::array<char, 64> profiling_name{};
  std::snprintf(profiling_name.data(), profiling_name.size(), "P%s", name);
  return next_definition(profiling_name.data());
}

MPI_Comm self_communicator() {
  static MPI_Comm own = [] {
    MPI_Comm made = MPI_COMM_NULL;
    check_host(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &made));
    check_host(PMPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN));
    return made;
  }();
  return own;
}

HostGroup HostGroup::of(MPI_Comm communicator) {
  HostGroup made;
  check_host(PMPI_Comm_group(communicator, &made.group_));
  return made;
}

HostGroup::HostGroup(HostGroup&& other) noexcept
    : group_(std::exchange(other.group_, MPI_GROUP_NULL)) {}

HostGroup& HostGroup::operator=(HostGroup&& other) noexcept {
  std::swap(group_, other.group_);
  return *this;
}

HostGroup::~HostGroup() {
  if (group_ != MPI_GROUP_NULL && group_ != MPI_GROUP_EMPTY) PMPI_Group_free(&group_);
}

int HostGroup::size() const {
  int size = 0;
  check_host(PMPI_Group_size(group_, &size));
  return size;
}

// Open MPI's intersection takes time proportional to the product of the sizes, so identical handles
// skip it.
int HostGroup::overlap(const HostGroup& other) const {
  if (group_ == other.group_) return size();
  HostGroup common;
  check_host(PMPI_Group_intersection(group_, other.group_, &common.group_));
  return common.size();
}

}  // namespace oriel::mpi
