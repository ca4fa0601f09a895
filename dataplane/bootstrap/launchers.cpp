// Recognises, from the environment, the launcher that started this process.
#include <array>
#include <cstdlib>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/pmi/client.hpp"
#include "dataplane/bootstrap/pmix/client.hpp"

namespace oriel::dataplane {
namespace {

/// The variables that a launcher gives each process that it starts.
struct LauncherVariables {
  const char* name;
  const char* rank;
  /// The number of processes started together. Never an allocation's size, such as `SLURM_NTASKS`,
  /// which a batch script has too. Empty if the launcher gives none.
  const char* count;
  const char* remedy = "start it with a launcher that serves PMIx or PMI-1";
  const char* required = nullptr;  ///< Must be set too, if the names above are generic.
};

// A launcher comes before the resource managers that it may run under.
constexpr std::array<LauncherVariables, 9> known_launchers{{
    {"torchrun", "RANK", "WORLD_SIZE", "give the node Options::gather", "TORCHELASTIC_RUN_ID"},
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "have its PMIX_ variables reach the program"},
    {"MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
     "start it with mpiexec.hydra"},
    {"jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"},
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PALS", "PALS_RANKID", "PALS_LOCAL_SIZE"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "give srun --mpi=pmix or --mpi=pmi2"},
    {"aprun", "ALPS_APP_PE", ""},
    {"a launcher", "PMI_RANK", "PMI_SIZE"},
}};

bool exceeds(const char* variable, long least) {
  return std::strtol(option_text({}, variable).c_str(), nullptr, 10) > least;
}

void refuse_other_launchers() {
  for (const LauncherVariables& launcher : known_launchers) {
    if (launcher.required != nullptr && !is_set(launcher.required)) continue;
    const bool counts_several = exceeds(launcher.count, 1);
    if (!counts_several && !exceeds(launcher.rank, 0)) continue;
    const char* variable = counts_several ? launcher.count : launcher.rank;
    throw bad_option(
        "{} started this process as one of several ({}={}), but gave it no way to reach the "
        "others; {}, or set ORIEL_RANK, ORIEL_SIZE, ORIEL_ROOT and ORIEL_KEY_FILE. To run each "
        "process alone, set ORIEL_SIZE=1",
        launcher.name, variable, option_text({}, variable), launcher.remedy);
  }
}

}  // namespace

// One launcher can run under another, as mpiexec does in a Slurm allocation, and the ranks then
// have the variables of both. If the PMI connection exists, it is the inner launcher's.
LaunchedJob* LaunchedJob::find() {
  if (is_set("PMIX_NAMESPACE") && !pmi::is_inner_launcher()) return &pmix::job();
  if (is_set("PMI_FD") && option_text({}, "PMI_SIZE") == "1") return nullptr;
  if (is_set("PMI_FD") || is_set("PMI_PORT")) return &pmi::job();
  refuse_other_launchers();
  return nullptr;
}

}  // namespace oriel::dataplane
