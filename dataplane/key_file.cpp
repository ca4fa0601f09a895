#include "dataplane/key_file.hpp"

#include <fmt/format.h>

#include <fstream>
#include <oriel/error.hpp>

namespace oriel::dataplane {

std::string read_key(const std::string& path) {
  constexpr std::size_t least = 16;
  constexpr std::size_t most = 4096;
  std::ifstream file(path, std::ios::binary);
  std::string key(most + 1, '\0');
  file.read(key.data(), static_cast<std::streamsize>(key.size()));
  if (!file.is_open() || file.bad()) {
    throw Error(Errc::bad_option, fmt::format("cannot read the key file '{}': {}", path,
                                              std::generic_category().message(errno)));
  }
  key.resize(file.gcount());
  if (key.size() < least || key.size() > most) {
    throw Error(Errc::bad_option, fmt::format("the key file '{}' must hold {} to {} bytes; fill it "
                                              "from /dev/urandom",
                                              path, least, most));
  }
  return key;
}

}  // namespace oriel::dataplane
