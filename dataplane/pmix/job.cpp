#include "dataplane/pmix/job.hpp"

#include <fmt/format.h>
#include <pmix.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "pools/thread.hpp"
#include "transport/identity.hpp"

namespace oriel::dataplane::pmix {
namespace {

struct ReleaseValue {
  void operator()(pmix_value_t* value) const noexcept { PMIX_VALUE_RELEASE(value); }
};
using Value = std::unique_ptr<pmix_value_t, ReleaseValue>;
using Outcome = std::promise<pmix_status_t>;

pmix_info_t flag(const char* name) {
  constexpr bool yes = true;
  pmix_info_t info{};
  PMIx_Info_load(&info, name, &yes, PMIX_BOOL);
  return info;
}

std::string key_for(std::uint64_t meeting) { return fmt::format("oriel.{}", meeting); }

/// A launcher takes a client that exits without finalising for one that has failed.
class Client {
 public:
  Client() {
    pmix_status_t status = PMIX_ERROR;
    // From there, so that PMIx's own thread blocks signals too.
    pools::start_thread([&] { status = PMIx_Init(&self_, nullptr, 0); }).join();
    if (status != PMIX_SUCCESS) {
      throw Error(Errc::bad_option,
                  fmt::format("PMIX_NAMESPACE is set, but the launcher's PMIx server does not "
                              "answer ({}); to run alone, set ORIEL_SIZE=1",
                              PMIx_Error_string(status)));
    }
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    if (::getpid() == process_) PMIx_Finalize(nullptr, 0);
  }

  [[nodiscard]] Rank rank() const noexcept { return static_cast<Rank>(self_.rank); }

  /// Null unless the value is here already, and of that type.
  [[nodiscard]] Value find(pmix_rank_t rank, const char* key, pmix_data_type_t type) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    const pmix_info_t at_once = flag(PMIX_IMMEDIATE);
    pmix_value_t* found = nullptr;
    if (PMIx_Get(&owner, key, &at_once, 1, &found) != PMIX_SUCCESS) return nullptr;
    Value value(found);
    return value->type == type ? std::move(value) : nullptr;
  }

  // The fence does not block, since not every server keeps to a timeout.
  void tell(std::uint64_t meeting, std::string line) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(told_, meeting) == meeting) return;
    pmix_value_t value{PMIX_STRING, {.string = line.data()}};
    pmix_key_t key{};
    key_for(meeting).copy(key, PMIX_MAX_KEYLEN);
    auto outcome = std::make_unique<Outcome>();
    fence_ = outcome->get_future().share();
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    if (status == PMIX_SUCCESS) status = PMIx_Commit();
    if (status != PMIX_SUCCESS) return outcome->set_value(status);
    Outcome* handed_over = outcome.release();
    status = PMIx_Fence_nb(nullptr, 0, &collect_, 1, on_fence, handed_over);
    if (status != PMIX_SUCCESS) on_fence(status, handed_over);
  }

  void await_fence(Time deadline) {
    const std::lock_guard lock(mutex_);
    const pmix_status_t status =
        fence_.wait_until(deadline) == std::future_status::ready ? fence_.get() : PMIX_ERR_TIMEOUT;
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
    throw Error(
        Errc::peer_unreachable,
        fmt::format("not every rank joined the job through PMIx ({}); check that each makes "
                    "a node, or raise ORIEL_JOIN_TIMEOUT_MS",
                    PMIx_Error_string(status)));
  }

 private:
  static void on_fence(pmix_status_t status, void* outcome) {
    std::unique_ptr<Outcome>(static_cast<Outcome*>(outcome))->set_value(status);
  }

  pmix_proc_t self_{};
  pid_t process_ = ::getpid();
  pmix_info_t collect_ = flag(PMIX_COLLECT_DATA);
  std::mutex mutex_;
  std::optional<std::uint64_t> told_;
  std::shared_future<pmix_status_t> fence_;
};

Client& client() {
  static Client one;
  return one;
}

int job_size() {
  const Value size = client().find(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
  if (size && size->data.uint32 <= transport::token_index_mask) {
    return static_cast<int>(size->data.uint32);
  }
  throw Error(Errc::bad_option, fmt::format("the launcher gives no job size, or one over {}",
                                            transport::token_index_mask));
}

std::string job_directory() {
  for (const char* key : {PMIX_NSDIR, PMIX_TMPDIR}) {
    if (const Value path = client().find(PMIX_RANK_WILDCARD, key, PMIX_STRING)) {
      return path->data.string;
    }
  }
  return ".";
}

std::string random_key() {
  using transport::Identity;
  return fmt::format("{:02x}{:02x}", fmt::join(Identity::random_nonce(), ""),
                     fmt::join(Identity::random_nonce(), ""));
}

}  // namespace

// Meeting 0 hands out the key.
const Job& join(Time deadline) {
  static const Job job = [deadline] {
    const Rank rank = client().rank();
    tell(0, rank == 0 ? random_key() : "-");
    return Job{rank, job_size(), hear(0, deadline).front(), job_directory()};
  }();
  return job;
}

std::uint64_t next_meeting(Time deadline) {
  static std::atomic<std::uint64_t> meetings;
  client().await_fence(deadline);
  return ++meetings;
}

void tell(std::uint64_t meeting, const std::string& line) { client().tell(meeting, line); }

std::vector<std::string> hear(std::uint64_t meeting, Time deadline) {
  client().await_fence(deadline);
  const std::string key = key_for(meeting);
  std::vector<std::string> lines(job_size());
  for (pmix_rank_t rank = 0; rank < lines.size(); ++rank) {
    const Value line = client().find(rank, key.c_str(), PMIX_STRING);
    if (!line) {
      throw Error(
          Errc::peer_unreachable,
          fmt::format("rank {} left no address with the launcher; have all ranks make their "
                      "nodes in one order",
                      rank));
    }
    lines[rank] = line->data.string;
  }
  return lines;
}

}  // namespace oriel::dataplane::pmix
