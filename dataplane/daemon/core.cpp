#include "dataplane/daemon/core.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/heap.hpp"
#include "base/thread.hpp"
#include "dataplane/bootstrap/cores.hpp"
#include "drivers/local_socket.hpp"
#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {

Core::Core(Network& network, std::size_t index, int cpu, bool spins,
           std::function<void(std::size_t)> wake)
    : network_(network),
      index_(index),
      cpu_(cpu),
      spins_(spins),
      switch_(network.board(), index, network.pool(index), std::move(wake)),
      bells_(::epoll_create1(EPOLL_CLOEXEC)),
      own_bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  watch(own_bell_);
}

void Core::start() {
  thread_ = base::start_thread([this] { run(); }, "oriel-core");
  if (pin(thread_.native_handle(), cpu_)) return;
  throw Error(Errc::bad_option, fmt::format("core {} is no longer available; list another", cpu_));
}

void Core::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake();
  thread_.join();
}

void Core::wake() noexcept {
  if (is_asleep_.load() && is_asleep_.exchange(false)) ::eventfd_write(own_bell_.get(), 1);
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

// Only its edges count, so the core never reads a bell, and no program can make it block there.
void Core::watch(const base::Descriptor& bell) const {
  epoll_event edge{EPOLLIN | EPOLLET, {}};
  if (::epoll_ctl(bells_.get(), EPOLL_CTL_ADD, bell.get(), &edge) == 0) return;
  throw Error(Errc::out_of_memory, "the dataplane has run out of descriptors; raise its ulimit -n");
}

ClientSession& Core::add_desk(ClientSession::Program program, const base::Descriptor& bell) {
  watch(bell);
  ClientSession& desk = desks_.emplace_back(std::move(program), switch_);
  share_pool();
  return desk;
}

void Core::remove_desk(const ClientSession& desk, const base::Descriptor& bell) noexcept {
  ::epoll_ctl(bells_.get(), EPOLL_CTL_DEL, bell.get(), nullptr);
  desks_.remove_if([&desk](const ClientSession& one) { return &one == &desk; });
  share_pool();
}

void Core::share_pool() noexcept {
  const std::size_t frames = network_.pool(index_).capacity() / 4;
  for (ClientSession& desk : desks_)
    desk.set_frame_quota(std::max<std::size_t>(frames / desks_.size(), 1));
}

void Core::describe(const telemetry::Report& report) const {
  const base::ReserveScope scope(base::UseReserve::never);
  const telemetry::Report own{report.rows, {{"core", std::to_string(cpu_)}}};
  own.add({"core",
           {},
           {{"clients", desks_.size()},
            {"frames_handed_over_total", switch_.handed_over()},
            {"naps_total", naps_}}});
  own.add(transport::port_row(network_.name(), switch_.counters(), network_.pool(index_)));
  for (const ClientSession& desk : desks_) desk.describe(own);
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
    bool moved = poll();
    const bool is_alone = spins_ || !pacing_.is_crowded();
    for (unsigned left = is_alone ? most_polls : 0; left > 0 && !moved; --left) moved = poll();
    if (has_tasks_.load()) [[unlikely]]
      run_tasks();
    now_ = Clock::now();
    if (moved) {
      last_busy_ = now_;
      if (is_armed_) set_asleep(false);
    } else if (!spins_) {
      rest();
    }
  }
}

bool Core::poll() {
  bool moved = switch_.poll(now_);
  for (ClientSession& desk : desks_) {
    is_out_of_memory_ = false;
    try {
      moved |= desk.poll(now_);
    } catch (const std::exception&) {
      is_out_of_memory_ = true;
    }
    if (is_out_of_memory_) [[unlikely]]
      drop_for_memory(desk);
  }
  return moved;
}

// Only the program whose work met the full heap pays. What it frees may let the others go on.
void Core::drop_for_memory(ClientSession& desk) noexcept try {
  desk.drop("the dataplane ran out of memory");
  desk.cut_off();
} catch (const std::exception&) {
  // Its connections have ended all the same, and the next poll reports the rest of their losses.
}

// A task may add a desk, whose program has not been told to ring.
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
  if (is_armed_) set_asleep(false);
}

// Between the arming and the sleep comes a whole round, which is the last look for news.
void Core::rest() {
  const Duration silence = now_ - last_busy_;
  if (!pacing_.idle(silence, now_)) return;
  if (!is_armed_) return set_asleep(true);
  ++naps_;
  if (drivers::await_readable(bells_, now_ + nap(silence))) {
    std::array<epoll_event, 64> rung;
    ::epoll_wait(bells_.get(), rung.data(), rung.size(), 0);
    set_asleep(false);
  }
  now_ = Clock::now();
}

void Core::set_asleep(bool is_asleep) noexcept {
  is_armed_ = is_asleep;
  is_asleep_ = is_asleep;
  for (ClientSession& desk : desks_) desk.set_asleep(is_asleep);
}

}  // namespace oriel::dataplane
