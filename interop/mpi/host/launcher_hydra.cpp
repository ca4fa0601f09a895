// The store of MPICH's launcher, Hydra, which speaks PMI-1 on a socket that the rank inherits.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "interop/mpi/host/launcher.hpp"

namespace oriel::mpi {
namespace {

/// Uses the host's PMI socket, but only while the host has no command outstanding.
class HydraStore final : public LauncherStore {
 public:
  HydraStore(int socket, int rank) noexcept : socket_(socket), rank_(rank) {}

  // Hydra discards keys that are put before `init`, and accepts the host's second `init` later.
  [[nodiscard]] bool put_own_key() {
    if (!succeeds("cmd=init pmi_version=1 pmi_subversion=1")) return false;
    space_ = field(ask("cmd=get_my_kvsname"), " kvsname=");
    return succeeds("cmd=put" + key_of(rank_) + " value=1");
  }
  // Not even a rank's own key can be read before a barrier.
  [[nodiscard]] bool is_complete() const override { return has_layer(rank_); }
  [[nodiscard]] bool has_layer(int rank) const override {
    return succeeds("cmd=get" + key_of(rank));
  }

 private:
  static std::string field(const std::string& reply, const std::string& label) {
    const std::size_t found = reply.find(label);
    if (found == std::string::npos) return {};
    const std::size_t start = found + label.size();
    return reply.substr(start, reply.find_first_of(" \n", start) - start);
  }

  [[nodiscard]] std::string key_of(int rank) const {
    return " kvsname=" + space_ + " key=oriel-layer-" + std::to_string(rank);
  }
  [[nodiscard]] bool succeeds(const std::string& command) const {
    return field(ask(command), " rc=") == "0";
  }

  /// Returns the command's one-line reply, or an empty string if the launcher has gone.
  [[nodiscard]] std::string ask(std::string command) const {
    command += '\n';
    if (TEMP_FAILURE_RETRY(::send(socket_, command.data(), command.size(), MSG_NOSIGNAL)) < 0)
      return {};
    std::string reply;
    while (!reply.ends_with('\n')) {
      std::array<char, 256> piece{};
      const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket_, piece.data(), piece.size(), 0));
      if (size <= 0) return {};
      reply.append(piece.data(), size);
    }
    return reply;
  }

  int socket_;
  int rank_;
  std::string space_;
};

}  // namespace

// Slurm sets `PMI_FD` too, but takes only one `init`, which has to be the host's. Only Hydra sets
// `MPI_LOCALNRANKS`.
std::unique_ptr<LauncherStore> LauncherStore::announce() {
  const char* socket = std::getenv("PMI_FD");
  const char* rank = std::getenv("PMI_RANK");
  if (socket == nullptr || rank == nullptr || std::getenv("MPI_LOCALNRANKS") == nullptr)
    return nullptr;
  auto store = std::make_unique<HydraStore>(std::atoi(socket), std::atoi(rank));
  return store->put_own_key() ? std::move(store) : nullptr;
}

}  // namespace oriel::mpi
