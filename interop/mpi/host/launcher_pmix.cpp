// The store of a PMIx launcher, such as Open MPI's `mpirun` or `srun --mpi=pmix`.
#include <dlfcn.h>
#include <pmix.h>

#include <cstdlib>

#include "interop/mpi/host/launcher.hpp"

namespace oriel::mpi {
namespace {

constexpr pmix_key_t layer_key = "oriel.layer";

bool open_mpi_setting(const char* variable, bool otherwise) {
  const auto* value = static_cast<const bool*>(::dlsym(RTLD_DEFAULT, variable));
  return value != nullptr ? *value : otherwise;
}

/// `PMIx_Init` is reference counted, so finalizing here leaves the host's connection open.
class PmixStore final : public LauncherStore {
 public:
  explicit PmixStore(const pmix_proc_t& self) noexcept : self_(self) {}
  PmixStore(const PmixStore&) = delete;
  PmixStore& operator=(const PmixStore&) = delete;
  ~PmixStore() override { PMIx_Finalize(nullptr, 0); }

  // Open MPI can be told to fetch each rank's keys only when it needs them.
  [[nodiscard]] bool is_complete() const override {
    return !open_mpi_setting("opal_pmix_base_async_modex", false) &&
           open_mpi_setting("opal_pmix_collect_all_data", true);
  }

  [[nodiscard]] bool has_layer(int rank) const override {
    constexpr bool yes = true;
    pmix_info_t at_once{};
    PMIx_Info_load(&at_once, PMIX_IMMEDIATE, &yes, PMIX_BOOL);
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* value = nullptr;
    if (PMIx_Get(&owner, layer_key, &at_once, 1, &value) != PMIX_SUCCESS) return false;
    PMIX_VALUE_RELEASE(value);
    return true;
  }

 private:
  pmix_proc_t self_;
};

}  // namespace

// The host's own commit would not cover the key if the host has a private copy of PMIx.
std::unique_ptr<LauncherStore> LauncherStore::announce() {
  pmix_proc_t self{};
  if (std::getenv("PMIX_NAMESPACE") == nullptr || PMIx_Init(&self, nullptr, 0) != PMIX_SUCCESS)
    return nullptr;
  auto store = std::make_unique<PmixStore>(self);
  pmix_value_t value{PMIX_BOOL, {.flag = true}};
  if (PMIx_Put(PMIX_GLOBAL, layer_key, &value) != PMIX_SUCCESS) return nullptr;
  return PMIx_Commit() == PMIX_SUCCESS ? std::move(store) : nullptr;
}

}  // namespace oriel::mpi
