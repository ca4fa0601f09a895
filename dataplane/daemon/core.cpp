#include "dataplane/daemon/core.hpp"

#include "base/heap.hpp"
#include "base/thread.hpp"
#include "dataplane/bootstrap/cores.hpp"
#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {

Core::Core(Network& network, std::size_t index, int cpu, bool spins,
           std::function<void(std::size_t)> wake)
    : network_(network),
      index_(index),
      cpu_(cpu),
      switch_(network.mux(), index, network.pool(index), std::move(wake)),
      backoff_(spins) {}

void Core::start() {
  thread_ = base::start_thread([this] { run(); }, "oriel-core");
  if (pin(thread_.native_handle(), cpu_)) return;
  throw bad_option("core {} is no longer available; list another", cpu_);
}

void Core::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake();
  thread_.join();
}

void Core::submit(std::function<void()> act) {
  Task task{std::move(act)};
  std::unique_lock lock(mutex_);
  tasks_.push_back(task);
  has_tasks_ = true;
  wake();
  task_done_.wait(lock, [&task] { return !task.hook.is_linked(); });
  if (task.failure) std::rethrow_exception(task.failure);
}

// Edge-triggered, so that the core never reads the eventfd, and no client can make it block there.
ClientSession& Core::add_session(ClientSession::Client client, const base::Descriptor& wakeup) {
  client_wakeups_.add(wakeup.get(), 0, base::EpollSet::Trigger::edge);
  ClientSession& session = sessions_.emplace_back(std::move(client), switch_);
  share_pool();
  return session;
}

void Core::remove_session(const ClientSession& session, const base::Descriptor& wakeup) noexcept {
  client_wakeups_.remove(wakeup.get());
  sessions_.remove_if([&session](const ClientSession& one) { return &one == &session; });
  share_pool();
}

void Core::share_pool() noexcept {
  const std::size_t frames = network_.pool(index_).capacity() / 4;
  for (ClientSession& session : sessions_)
    session.set_frame_quota(std::max<std::size_t>(frames / sessions_.size(), 1));
}

void Core::describe(const telemetry::Report& report) const {
  const base::ReserveScope scope(base::UseReserve::never);
  const telemetry::Report own{report.rows, {{"core", std::to_string(cpu_)}}};
  own.add({"core",
           {},
           {{"clients", sessions_.size()},
            {"frames_handed_over_total", switch_.handed_over()},
            {"busy_polls_total", busy_polls_},
            {"naps_total", sleeps_}}});
  own.add(transport::port_row(network_.name(), switch_.counters(), network_.pool(index_)));
  for (const ClientSession& session : sessions_) session.describe(own);
}

void Core::run() {
  // The clock is slower than an empty poll, so most polls go without it.
  constexpr unsigned most_polls = 32;
  const base::ReserveUser reserve_user([this, thread = std::this_thread::get_id()] {
    if (std::this_thread::get_id() != thread) return false;
    is_out_of_memory_ = true;
    return true;
  });
  ask_for_short_slices();
  now_ = last_busy_ = Clock::now();
  while (!stopping_.load(std::memory_order_relaxed)) {
    Activity activity = poll();
    const bool is_alone = !backoff_.is_crowded();
    for (unsigned left = is_alone ? most_polls : 0; left > 0 && activity == Activity::none; --left)
      activity = poll();
    if (has_tasks_.load()) [[unlikely]]
      run_tasks();
    now_ = Clock::now();
    if (activity == Activity::work) {
      ++busy_polls_;
      last_busy_ = now_;
      if (has_told_clients_) disarm();
    } else if (activity == Activity::keepalives) {
      is_armed_ = false;  // they are no sign that more is to come, but they have disarmed the wire
    } else {
      back_off();
    }
  }
}

// What the switch has moved is work, unless a session finds that it was only keepalives.
Core::Activity Core::poll() {
  const bool has_switched = switch_.poll(now_);
  Activity activity = Activity::none;
  for (ClientSession& session : sessions_) {
    is_out_of_memory_ = false;
    try {
      activity = std::max(activity, session.poll(now_));
    } catch (const std::exception&) {
      is_out_of_memory_ = true;
    }
    if (is_out_of_memory_) [[unlikely]]
      drop_for_memory(session);
  }
  return has_switched && activity == Activity::none ? Activity::work : activity;
}

// Only the client whose work found the heap full is dropped. What that frees may save the others.
void Core::drop_for_memory(ClientSession& session) noexcept try {
  session.drop("the dataplane ran out of memory");
  session.abort();
} catch (const std::exception&) {
  // Its connections have ended all the same, and the next poll reports the rest of their losses.
}

// A task may add a session whose client does not know that the core sleeps, so this disarms.
void Core::run_tasks() {
  const std::lock_guard lock(mutex_);
  has_tasks_ = false;
  tasks_.clear_and_dispose([](Task* task) {
    try {
      task->act();
    } catch (...) {
      task->failure = std::current_exception();
    }
  });
  task_done_.notify_all();
  is_armed_ = false;
}

// The first call only arms the core, so that a whole round runs before it sleeps.
void Core::back_off() try {
  const Duration idle_time = now_ - last_busy_;
  if (!backoff_.idle(idle_time, now_)) return;
  is_armed_ ? sleep(idle_time) : arm();
} catch (const std::exception&) {
  // The heap is full. The core stays awake, and the next poll that needs memory drops its client.
}

void Core::arm() {
  is_armed_ = has_told_clients_ = true;
  sleep_.invite_interrupt();
  client_wakeups_.for_each_readable([](std::uint32_t /*id*/) {});
  if (drivers::dpdk::QueueWakeup* queue = switch_.wakeup()) queue->arm();
  for (ClientSession& session : sessions_) session.arm();
}

void Core::disarm() noexcept {
  is_armed_ = has_told_clients_ = false;
  sleep_.withdraw_invitation();
  for (ClientSession& session : sessions_) session.disarm();
}

void Core::sleep(Duration idle_time) {
  constexpr std::chrono::seconds link_check_interval(1);
  is_armed_ = false;
  transport::Wakeups& wakeups = sleep_.prepare();
  wakeups.add_descriptor(client_wakeups_.get());
  if (network_.pool(index_).exhausted()) {
    wakeups.needs_polling = true;
  } else if (const drivers::dpdk::QueueWakeup* queue = switch_.wakeup()) {
    wakeups.add_descriptor(queue->descriptor());
    wakeups.needs_polling = queue->descriptor() < 0;
  }
  for (const ClientSession& session : sessions_) session.add_wakeups(wakeups);
  ++sleeps_;
  if (!stopping_) sleep_.sleep(now_, idle_time, now_ + link_check_interval);
  now_ = Clock::now();
}

}  // namespace oriel::dataplane
