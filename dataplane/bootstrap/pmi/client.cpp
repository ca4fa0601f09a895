#include "dataplane/bootstrap/pmi/client.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <boost/algorithm/hex.hpp>
#include <climits>
#include <cstdlib>
#include <exception>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/pmi/connection.hpp"
#include "dataplane/bootstrap/pmi/sockets.hpp"

namespace oriel::dataplane::pmi {
namespace {

/// With its key, it fits in the 1,024 bytes that Slurm reads of a request.
constexpr std::size_t longest_value = 512;
/// Ends a value that the next one continues.
constexpr char continuation_mark = '+';

/// Calls a flag query of the program's MPI library, if it has one. Both that are used here are the
/// same in every MPI's ABI.
std::optional<bool> ask_mpi(const char* function) {
  const auto call = reinterpret_cast<int (*)(int*)>(::dlsym(RTLD_DEFAULT, function));
  if (call == nullptr) return std::nullopt;
  int answer = 0;
  call(&answer);
  return answer != 0;
}
std::optional<bool> has_mpi_started() { return ask_mpi("PMPI_Initialized"); }
bool has_mpi_ended() { return ask_mpi("PMPI_Finalized").value_or(false); }

bool is_under_hydra() { return is_set("MPI_LOCALNRANKS"); }

int launcher_number(const char* variable, int least) {
  return drivers::parse_number(variable, option_text({}, variable), least, INT_MAX);
}

std::string key_for(std::uint64_t generation, Rank source, int piece) {
  return fmt::format("oriel-{}-{}-{}", generation, source, piece);
}

/// A rank has one session with its launcher, which this shares with the program's MPI library. So
/// it leaves no reply unread when a call returns in time, and does not end the session before exit.
class Client final : public LaunchedJob {
 public:
  Client() {
    is_set("PMI_FD") ? open_inherited_socket() : open_port();
    if (must_send_init() &&
        !connection_.request("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")
             .has_succeeded()) {
      throw cannot_join("it does not speak version 1.1");
    }
    const std::string most = connection_.request("cmd=get_maxes", "maxes")["vallen_max"];
    value_size_ = std::min(longest_value, drivers::parse_number<std::size_t>(
                                              "the launcher's vallen_max", most, 16, SIZE_MAX));
    store_ = connection_.request("cmd=get_my_kvsname", "my_kvsname")["kvsname"];
  }

  void begin_joining() override {
    const std::lock_guard lock(mutex_);
    if (::getpid() != process_) throw cannot_join("this process's parent has joined as this rank");
    is_expected_ = true;
  }

  // It waits even if nobody will read the lines, or else MPI would get the barrier's reply.
  void put_and_fence(std::uint64_t generation, const std::string& line, Time deadline) override
      try {
    if (generation >= JobSecrets::rounds) is_expected_ = false;
    if (port_) connection_ = Connection(newest_socket());
    put(generation, line);
    connection_.send("cmd=barrier_in");
    is_in_barrier_ = true;
    leave_barrier(deadline);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }

  void await_barrier(Time deadline) override {
    if (failure_) std::rethrow_exception(failure_);
    if (leave_barrier(deadline)) return;
    throw Error(Errc::peer_unreachable,
                "not every rank joined the job through PMI in time; check that each makes a node, "
                "or raise ORIEL_JOIN_TIMEOUT_MS");
  }

  std::optional<std::string> get(std::uint64_t generation, Rank source) override try {
    std::string digits;
    for (int piece = 0;; ++piece) {
      const Reply reply = connection_.request(
          fmt::format("cmd=get kvsname={} key={}", store_, key_for(generation, source, piece)),
          "get_result");
      if (!reply.has_succeeded()) return std::nullopt;
      digits += reply["value"];
      if (!digits.ends_with(continuation_mark)) return boost::algorithm::unhex(digits);
      digits.pop_back();
    }
  } catch (const boost::algorithm::hex_decode_error&) {
    throw cannot_join("it gave back another value than was put");
  }

  /// Ends the session. Hydra kills the whole job if a process exits without that, which is right
  /// only when the other ranks would wait for it in vain.
  void finish(bool has_failed) noexcept try {
    if (::getpid() != process_ || (has_failed && is_expected_)) return;
    // A session that MPI has not ended is one that it failed in. On a port it has its own.
    if (has_mpi_started().value_or(false) && (port_ || !has_mpi_ended())) return;
    if (leave_barrier(Clock::now())) connection_.request("cmd=finalize", "finalize_ack");
  } catch (const std::exception&) {
    // MPI has ended the session, or the launcher has gone.
  }

 private:
  void open_inherited_socket() {
    rank = launcher_number("PMI_RANK", 0);
    size = launcher_number("PMI_SIZE", 1);
    base::Descriptor socket = inherited_socket();
    if (!socket) {
      throw cannot_join(fmt::format(
          "descriptor {}, which PMI_FD names, is not its socket; have any wrapper pass that on, "
          "and make every node before MPI_Finalize",
          option_text({}, "PMI_FD")));
    }
    claim_ = claim_rank(std::to_string(inode_of(socket.get())));
    connection_ = Connection(std::move(socket));
  }

  void open_port() {
    const std::string address = option_text({}, "PMI_PORT");
    const int id = launcher_number("PMI_ID", 0);
    claim_ = claim_rank(fmt::format("{} {}", address, id));
    port_.emplace(address);
    connection_ = Connection(newest_socket());
    connection_.request(fmt::format("cmd=initack pmiid={}", id), "initack");
    size = drivers::parse_number("the job's size", connection_.receive("set")["size"], 1, INT_MAX);
    rank = drivers::parse_number("the rank", connection_.receive("set")["rank"], 0, INT_MAX);
    connection_.receive("set");  // whether to debug
  }

  // Hydra ends a barrier on the last connection that introduced itself as the rank, whichever one
  // entered it. So once MPI has connected, its connection is the only one that works.
  base::Descriptor newest_socket() {
    if (base::Descriptor socket = port_->find_others_socket()) return socket;
    if (has_mpi_ended())
      throw cannot_join("MPI has ended the session; make every node before MPI_Finalize");
    return port_->own_socket();
  }

  // Hydra answers `init` any number of times. Slurm answers the first, and ignores the rest.
  static bool must_send_init() {
    if (is_under_hydra() || !is_set("PMI_JOBID")) return true;
    const std::optional<bool> has_started = has_mpi_started();
    if (!has_started) return true;
    const auto speaks_pmi2 = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "PMI2_Initialized"));
    if (speaks_pmi2 != nullptr && speaks_pmi2() != 0) {
      throw cannot_join(
          "MPI has chosen PMI-2 for the task; give srun --mpi=pmix, or give the node "
          "Options::gather");
    }
    if (*has_started) return false;
    throw cannot_join(
        "Slurm lets a task introduce itself only once, so a later MPI_Init would hang; call "
        "MPI_Init before making a node, or give srun --mpi=pmix");
  }

  // In hexadecimal, since a value can hold no space, newline or equals sign.
  void put(std::uint64_t generation, const std::string& line) {
    const std::string digits = boost::algorithm::hex(line);
    const std::size_t step = value_size_ - 2;  // less the mark, and C's terminator
    for (int piece = 0; piece == 0 || piece * step < digits.size(); ++piece) {
      std::string value = digits.substr(piece * step, step);
      if ((piece + 1) * step < digits.size()) value += continuation_mark;
      const Reply reply =
          connection_.request(fmt::format("cmd=put kvsname={} key={} value={}", store_,
                                          key_for(generation, rank, piece), value),
                              "put_result");
      if (!reply.has_succeeded()) throw cannot_join("it refused to store a value");
    }
  }

  bool leave_barrier(Time deadline) {
    if (is_in_barrier_) is_in_barrier_ = !connection_.receive("barrier_out", deadline);
    return !is_in_barrier_;
  }

  pid_t process_ = ::getpid();
  base::Descriptor claim_;
  std::optional<LauncherPort> port_;
  Connection connection_{base::Descriptor()};
  std::string store_;  ///< The name of the job's key-value store.
  std::size_t value_size_ = 0;
  bool is_in_barrier_ = false;
  /// Whether this rank has begun to make a node, and has not yet published its address.
  bool is_expected_ = false;
  std::exception_ptr failure_;
};

/// Never destroyed, since the session outlasts every static object of the program's.
std::atomic<Client*> the_job;
int exit_status = 0;

// This runs after all exit handlers, any of which may still make a node or end MPI.
[[gnu::destructor]] void finish_at_exit() {
  if (Client* made = the_job) made->finish(exit_status != 0);
}

}  // namespace

bool is_inner_launcher() {
  if (the_job != nullptr) return true;
  if (is_set("PMI_FD")) return static_cast<bool>(inherited_socket());
  return is_set("PMI_PORT") && is_under_hydra();
}

LaunchedJob& job() {
  static Client& one = []() -> Client& {
    the_job = new Client;
    ::on_exit([](int status, void* /*argument*/) { exit_status = status; }, nullptr);
    return *the_job;
  }();
  return one;
}

}  // namespace oriel::dataplane::pmi
