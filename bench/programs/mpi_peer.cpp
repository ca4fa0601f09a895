// `oriel bench --plain` in plain MPI, for `scripts/compare`, which has checked the options.
#include <chrono>
#include <string>
#include <string_view>

#include "bench/interfaces/mpi.hpp"
#include "bench/plain.hpp"

namespace oriel::bench {
namespace {

/// `words` ends with a null.
Settings parse_settings(char** words) {
  Settings settings;
  while (*words != nullptr) {
    const std::string_view word = *words++;
    if (word == "--sizes") settings.sizes = true;
    if (word == "create") settings.flavour = Flavour::created;
    if (*words == nullptr) break;
    if (word == "--only") settings.only.emplace_back(*words++);
    if (word == "--scale") settings.scale = std::stod(*words++);
    if (word == "--sample-ms")
      settings.sample_time = std::chrono::milliseconds(std::stoi(*words++));
  }
  return settings;
}

}  // namespace
}  // namespace oriel::bench

int main(int /*count*/, char** words) {
  using namespace oriel::bench;
  MpiInterface::World world;
  Fixture<MpiInterface> fixture(world, parse_settings(words + 1));
  print_plain(fixture);
}
