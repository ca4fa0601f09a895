// A directory that lasts as long as a test.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace oriel::test {

class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    remove_all(path, ignored);
  }

  const std::filesystem::path path = make();

 private:
  // In /tmp itself, which leaves room for a socket's name and lets another user through.
  static std::string make() {
    std::string name = "/tmp/oriel-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("mkdtemp failed");
    return name;
  }
};

}  // namespace oriel::test
