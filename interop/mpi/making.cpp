// Making and freeing windows, and attaching memory to them.
#include <algorithm>
#include <limits>

#include "meeting.hpp"
#include "window.hpp"

namespace oriel::mpi {
namespace {

struct Plan {
  int flavour;
  MPI_Aint size = 0;
  MPI_Aint unit = 1;
  void* base = nullptr;
};

struct FreeGroup {
  void operator()(oriel_group* group) const noexcept { oriel_group_free(group); }
};

bool is_within_world(MPI_Group group, int size) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group common = MPI_GROUP_NULL;
  int count = 0;
  check_host(PMPI_Comm_group(MPI_COMM_WORLD, &world));
  check_host(PMPI_Group_intersection(group, world, &common));
  check_host(PMPI_Group_size(common, &count));
  PMPI_Group_free(&common);
  PMPI_Group_free(&world);
  return count == size;
}

// Every rank judges all the arguments, so none waits for one that has given up.
std::vector<Window::Part> agree_on_parts(MPI_Comm communicator, const Plan& plan) {
  int is_inter = 1;
  int size = 0;
  if (communicator != MPI_COMM_NULL) check_host(PMPI_Comm_test_inter(communicator, &is_inter));
  if (is_inter != 0) refuse(MPI_ERR_COMM, "a window needs an intracommunicator");
  check_host(PMPI_Comm_size(communicator, &size));
  const Window::Part mine{plan.size, plan.unit};
  std::vector<Window::Part> parts(size);
  check_host(meet_and(communicator, PMPI_Allgather, &mine, 2, MPI_AINT, parts.data(), 2, MPI_AINT,
                      communicator));
  for (const Window::Part& part : parts) {
    if (part.size < 0) refuse(MPI_ERR_SIZE, "some rank's size is negative");
    if (part.unit <= 0) refuse(MPI_ERR_DISP, "some rank's displacement unit is not positive");
  }
  return parts;
}

void open(Window& window, MPI_Comm communicator, oriel_group* group) {
  const std::vector<std::string> chosen = window.changing->hints.options();
  std::vector<const char*> options(chosen.size());
  std::ranges::transform(chosen, options.begin(), &std::string::c_str);
  options.insert(options.end(), {"displacement_unit=1", nullptr});
  const char* const* list = options.data();
  const std::size_t size = window.size;

  int code = ORIEL_OK;
  if (window.flavour == MPI_WIN_FLAVOR_DYNAMIC) {
    code = oriel_window_create_dynamic(group, list, &window.oriel, ORIEL_FOREVER);
  } else if (window.flavour == MPI_WIN_FLAVOR_ALLOCATE) {
    code = oriel_window_allocate(group, size, list, &window.oriel, ORIEL_FOREVER);
  } else if (window.flavour == MPI_WIN_FLAVOR_SHARED) {
    code = oriel_window_allocate_shared(group, size, list, &window.oriel, ORIEL_FOREVER);
    if (code == ORIEL_INVALID_ARGUMENT) {
      check_host(meet_and(communicator, PMPI_Comm_split, communicator, 0, 0, &window.sharers));
      check_host(PMPI_Win_allocate_shared(window.size, 1, MPI_INFO_NULL, communicator, &window.base,
                                          &window.host_memory));
    }
  }
  if (window.flavour == MPI_WIN_FLAVOR_CREATE || window.host_memory != MPI_WIN_NULL) {
    return check(oriel_window_create(group, window.base, size, list, &window.oriel, ORIEL_FOREVER));
  }
  check(code);
  window.base = oriel_window_local(window.oriel);
}

MPI_Win make_handle() {
  static std::mutex mutex;  // since making one is a collective
  const std::lock_guard lock(mutex);
  MPI_Win handle = MPI_WIN_NULL;
  void* nothing = nullptr;
  check_host(PMPI_Win_allocate(0, 1, MPI_INFO_NULL, own_communicator(), &nothing, &handle));
  check_host(PMPI_Win_set_errhandler(handle, MPI_ERRORS_ARE_FATAL));
  check_host(PMPI_Win_set_name(handle, ""));
  return handle;
}

int make(const char* call, const Plan& plan, MPI_Info info, MPI_Comm communicator,
         void* place_for_base, MPI_Win* made) {
  return on_communicator(communicator, call, [&] {
    required(made) = MPI_WIN_NULL;
    needs_polls = true;
    Window window;
    window.parts = agree_on_parts(communicator, plan);
    window.base = plan.base;
    window.size = plan.size;
    window.unit = static_cast<int>(std::min<MPI_Aint>(plan.unit, std::numeric_limits<int>::max()));
    window.flavour = plan.flavour;
    window.changing = std::make_unique<Window::Changing>(Hints(info, plan.flavour));
    check_host(PMPI_Comm_group(communicator, &window.group));
    window.fabric = world_fabric;
    if (world_fabric == nullptr ||
        !is_within_world(window.group, static_cast<int>(window.parts.size()))) {
      window.own_fabric = std::make_unique<Fabric>(communicator);
      window.fabric = window.own_fabric.get();
    }
    open(window, communicator,
         std::unique_ptr<oriel_group, FreeGroup>(window.fabric->group_for(communicator)).get());
    if (place_for_base != nullptr) *static_cast<void**>(place_for_base) = window.base;
    *made = window.handle = make_handle();
    windows->add(*made, std::move(window));
  });
}

// The program's callbacks may still read the window's memory and its predefined attributes.
void delete_attributes(const Window& window) {
  std::unique_lock lock(window.changing->mutex);
  const std::set<int> keys = std::exchange(window.changing->attribute_keys, {});
  lock.unlock();
  for (const int key : keys) check_host(PMPI_Win_delete_attr(window.handle, key));
}

void check_dynamic(const Window& window) {
  if (window.flavour != MPI_WIN_FLAVOR_DYNAMIC)
    refuse(MPI_ERR_RMA_FLAVOR, "the window is not dynamic");
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm communicator,
                   MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_CREATE, size, unit, base}, info, communicator, nullptr,
              made);
}
int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm communicator, void* base,
                     MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_ALLOCATE, size, unit}, info, communicator, base, made);
}
int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm communicator,
                            void* base, MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_SHARED, size, unit}, info, communicator, base, made);
}
int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm communicator, MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_DYNAMIC}, info, communicator, nullptr, made);
}

#if MPI_VERSION >= 4
int MPI_Win_create_c(void* base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm communicator,
                     MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_CREATE, size, unit, base}, info, communicator, nullptr,
              made);
}
int MPI_Win_allocate_c(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm communicator,
                       void* base, MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_ALLOCATE, size, unit}, info, communicator, base, made);
}
int MPI_Win_allocate_shared_c(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm communicator,
                              void* base, MPI_Win* made) {
  return make(__func__, {MPI_WIN_FLAVOR_SHARED, size, unit}, info, communicator, base, made);
}
#endif

int MPI_Win_free(MPI_Win* handle) {
  std::unique_ptr<Fabric> own_fabric;
  MPI_Win host_memory = MPI_WIN_NULL;
  MPI_Comm sharers = MPI_COMM_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  const int code =
      on_window(handle != nullptr ? *handle : MPI_WIN_NULL, __func__, [&](Window& window) {
        delete_attributes(window);
        check(oriel_window_free(&window.oriel, ORIEL_FOREVER));
        own_fabric = std::move(window.own_fabric);
        host_memory = window.host_memory;
        sharers = window.sharers;
        group = window.group;
      });
  if (code != MPI_SUCCESS) return code;
  windows->erase(*handle);  // before the host can give the handle out again
  const int freed = PMPI_Win_free(handle);
  PMPI_Group_free(&group);
  if (host_memory == MPI_WIN_NULL) return freed;
  meet_and(sharers, PMPI_Win_free, &host_memory);
  PMPI_Comm_free(&sharers);
  return freed;
}

// A region's index is its address.
int MPI_Win_attach(MPI_Win handle, void* base, MPI_Aint size) {
  return on_window(handle, __func__, [&](Window& window) {
    check_dynamic(window);
    if (size < 0) refuse(MPI_ERR_SIZE, "the size is negative");
    if (size > 0)
      return check(
          oriel_window_attach(window.oriel, reinterpret_cast<std::uintptr_t>(base), base, size));
    const std::lock_guard lock(window.changing->mutex);
    window.changing->empty_regions.insert(base);
  });
}

int MPI_Win_detach(MPI_Win handle, const void* base) {
  return on_window(handle, __func__, [&](Window& window) {
    check_dynamic(window);
    if (const std::lock_guard lock(window.changing->mutex);
        window.changing->empty_regions.extract(base))
      return;
    const int code = oriel_window_detach(window.oriel, reinterpret_cast<std::uintptr_t>(base));
    if (code == ORIEL_NOT_ATTACHED) refuse(MPI_ERR_BASE, "no region was attached at that address");
    check(code);
  });
}
