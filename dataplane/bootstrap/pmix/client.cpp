#include "dataplane/bootstrap/pmix/client.hpp"

#include <pmix.h>
#include <unistd.h>

#include <future>
#include <memory>
#include <optional>
#include <utility>

#include "base/thread.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "pools/headroom.hpp"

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

std::string key_for(std::uint64_t generation) { return fmt::format("oriel.{}", generation); }

/// It finalises at exit, because a launcher treats a client that does not as failed.
class Client final : public LaunchedJob {
 public:
  Client() {
    pmix_status_t status = PMIX_ERROR;
    pools::require_headroom("PMIx", std::size_t{64} << 20);  // without it, PMIx exits or crashes
    // PMIx's own thread inherits the signal mask, so it is started from one that blocks all
    // signals.
    base::start_thread([&] { status = PMIx_Init(&self_, nullptr, 0); }).join();
    if (status != PMIX_SUCCESS) {
      throw bad_option(
          "PMIX_NAMESPACE is set, but the launcher's PMIx server does not answer ({}); to run "
          "alone, set ORIEL_SIZE=1",
          PMIx_Error_string(status));
    }
    rank = static_cast<Rank>(self_.rank);
    if (const Value count = lookup(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)) {
      size = static_cast<int>(count->data.uint32);
    }
    Value path = lookup(PMIX_RANK_WILDCARD, PMIX_NSDIR, PMIX_STRING);
    if (!path) path = lookup(PMIX_RANK_WILDCARD, PMIX_TMPDIR, PMIX_STRING);
    if (path) directory = path->data.string;
  }
  ~Client() override {
    if (::getpid() == process_) PMIx_Finalize(nullptr, 0);
  }

  // It uses the non-blocking fence, since not every server honours a timeout.
  void put_and_fence(std::uint64_t generation, const std::string& line, Time deadline) override {
    std::string text = line;
    pmix_value_t value{PMIX_STRING, {.string = text.data()}};
    pmix_key_t key{};
    key_for(generation).copy(key, PMIX_MAX_KEYLEN);
    auto outcome = std::make_unique<Outcome>();
    fence_ = outcome->get_future().share();
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    if (status == PMIX_SUCCESS) status = PMIx_Commit();
    if (status != PMIX_SUCCESS) return outcome->set_value(status);
    Outcome* handed_over = outcome.release();
    status = PMIx_Fence_nb(nullptr, 0, &collect_, 1, on_fence, handed_over);
    if (status != PMIX_SUCCESS) on_fence(status, handed_over);
    fence_.wait_until(deadline);  // If this process exited first, other hosts would lose its line.
  }

  void await_barrier(Time deadline) override {
    const pmix_status_t status =
        fence_.wait_until(deadline) == std::future_status::ready ? fence_.get() : PMIX_ERR_TIMEOUT;
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
    throw Error(
        Errc::peer_unreachable,
        fmt::format("not every rank joined the job through PMIx ({}); check that each makes "
                    "a node, or raise ORIEL_JOIN_TIMEOUT_MS",
                    PMIx_Error_string(status)));
  }

  std::optional<std::string> get(std::uint64_t generation, Rank source) override {
    const Value line = lookup(source, key_for(generation).c_str(), PMIX_STRING);
    return line ? std::optional<std::string>(line->data.string) : std::nullopt;
  }

 private:
  /// Null unless the value is here already, and of that type.
  [[nodiscard]] Value lookup(pmix_rank_t source, const char* key, pmix_data_type_t type) const {
    pmix_proc_t owner = self_;
    owner.rank = source;
    const pmix_info_t at_once = flag(PMIX_IMMEDIATE);
    pmix_value_t* found = nullptr;
    if (PMIx_Get(&owner, key, &at_once, 1, &found) != PMIX_SUCCESS) return nullptr;
    Value value(found);
    return value->type == type ? std::move(value) : nullptr;
  }

  static void on_fence(pmix_status_t status, void* outcome) {
    std::unique_ptr<Outcome>(static_cast<Outcome*>(outcome))->set_value(status);
  }

  pmix_proc_t self_{};
  pid_t process_ = ::getpid();
  pmix_info_t collect_ = flag(PMIX_COLLECT_DATA);
  std::shared_future<pmix_status_t> fence_;
};

}  // namespace

LaunchedJob& job() {
  static Client one;
  return one;
}

}  // namespace oriel::dataplane::pmix
