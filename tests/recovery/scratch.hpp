// A directory that lasts as long as a test.
#pragma once

#include <unistd.h>

#include <filesystem>

namespace oriel::recovery {

struct Scratch {
  Scratch() { create_directory(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("oriel-recovery-test-" + std::to_string(getpid()));
};

}  // namespace oriel::recovery
