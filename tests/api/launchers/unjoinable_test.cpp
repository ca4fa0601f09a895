// A process with the variables of a launcher that Oriel cannot join, or only of an allocation.
#include <cstdlib>
#include <fstream>
#include <map>

#include "../../scratch.hpp"
#include "../harness.hpp"

namespace oriel::test {
namespace {

using Variables = std::map<const char*, const char*>;

class Environment {
 public:
  explicit Environment(Variables variables) : variables_(std::move(variables)) {
    for (const auto& [name, value] : variables_) setenv(name, value, 1);
  }
  ~Environment() {
    for (const auto& [name, value] : variables_) unsetenv(name);
  }

 private:
  Variables variables_;
};

const Variables step_of_three{
    {"SLURM_NTASKS", "3"}, {"SLURM_STEP_NUM_TASKS", "3"}, {"SLURM_PROCID", "0"}};

TEST(Unjoinable, AStepOfSeveralTasksIsToldOfSrunsOptionAndOfRunningAlone) {
  const Environment step(step_of_three);
  EXPECT_ERROR_NAMING(bad_option, "--mpi=pmix", Node());
  EXPECT_ERROR_NAMING(bad_option, "ORIEL_SIZE=1", Node());
  EXPECT_EQ(Node({.size = 1}).world().size(), 1);
  const Environment alone(Variables{{"ORIEL_SIZE", "1"}});
  EXPECT_EQ(Node().world().size(), 1);
}

TEST(Unjoinable, OtherLaunchersAreKnownByTheirVariables) {
  for (const char* variable :
       {"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE",
        "PALS_LOCAL_SIZE", "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID", "PMI_SIZE", "PMI_RANK"}) {
    const Environment launcher(Variables{{variable, "2"}});
    EXPECT_ERROR_NAMING(bad_option, variable, Node());
  }
  const Environment torchrun({{"TORCHELASTIC_RUN_ID", "none"}, {"WORLD_SIZE", "2"}});
  EXPECT_ERROR_NAMING(bad_option, "torchrun", Node());
}

TEST(Unjoinable, AProcessThatWasStartedAloneIsAJobOfOne) {
  const Variables batch_script{{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}};
  const Variables step_of_one{
      {"SLURM_NTASKS", "8"}, {"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_PROCID", "0"}};
  const Variables programs_own{{"WORLD_SIZE", "8"}, {"RANK", "3"}};
  for (const Variables& variables : {batch_script, step_of_one, programs_own}) {
    const Environment environment(variables);
    EXPECT_EQ(Node().world().size(), 1);
  }
}

TEST(Unjoinable, AServerAndItsClientsIgnoreTheLauncher) {
  const Environment step(step_of_three);
  const Environment pmi({{"PMI_FD", "999"}, {"PMI_RANK", "1"}, {"PMI_SIZE", "3"}});
  const Scratch scratch;
  const Options options{.key_file = scratch.path / "key"};
  std::ofstream(*options.key_file) << "the key of a server in a step";
  Node server = Node::listen((scratch.path / "socket").native(), options);
  Node client = Node::connect((scratch.path / "socket").native(), options);
  send_word(client.world(), 0, 0, 42);
  EXPECT_EQ(receive_word(server.world(), any_source, 0), 42U);
}

}  // namespace
}  // namespace oriel::test
