#include "dataplane/daemon/daemon.hpp"

#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <set>

#include "base/heap.hpp"
#include "dataplane/bootstrap/cores.hpp"
#include "dataplane/bootstrap/option.hpp"

namespace oriel::dataplane {
namespace {

std::vector<int> cpus_in(const std::string& list) {
  constexpr std::size_t most_cores = 64;
  const std::string what = fmt::format("the cores '{}'", list);
  std::vector<int> cpus = parse_cores(what, list);
  if (std::set(cpus.begin(), cpus.end()).size() == cpus.size() && cpus.size() <= most_cores) {
    return cpus;
  }
  throw bad_option("{} must name at most {}, and each of them once", what, most_cores);
}

drivers::Permissions permissions_in(const detail::DaemonOptions& options) {
  drivers::Permissions permissions;
  const std::string& mode = options.socket_mode;
  const auto [end, error] =
      std::from_chars(mode.data(), mode.data() + mode.size(), permissions.mode, 8);
  if (error != std::errc() || end != mode.data() + mode.size() || permissions.mode > 0777) {
    throw bad_option("the socket_mode is '{}'; give octal digits, such as 0660", mode);
  }
  if (options.socket.starts_with('@')) {
    throw bad_option("the socket '{}' would have no permissions; give a path", options.socket);
  }
  if (options.socket_group.empty()) return permissions;
  const group* found = ::getgrnam(options.socket_group.c_str());  // NOLINT(concurrency-mt-unsafe)
  if (found == nullptr) {
    throw bad_option("the socket_group '{}' does not exist; make it with groupadd",
                     options.socket_group);
  }
  permissions.group = found->gr_gid;
  return permissions;
}

}  // namespace

Daemon::Daemon(const detail::DaemonOptions& options, std::function<void(const std::string&)> log)
    : max_clients_(options.max_clients),
      cpus_(cpus_in(options.cores)),
      telemetry_(parse_telemetry("the telemetry", options.telemetry)),
      socket_(std::make_unique<drivers::PublicSocket>(options.socket, permissions_in(options))),
      network_(options.wire, cpus_.size(), options.pool_frames),
      context_{network_, options.client_memory_mib << 20, std::move(log),
               base::Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))} {
  for (std::size_t index = 0; index < cpus_.size(); ++index) {
    cores_.push_back(std::make_unique<Core>(network_, index, cpus_[index], options.spin,
                                            [this](std::size_t other) { cores_[other]->wake(); }));
  }
  for (const auto& core : cores_) core->start();
  if (!telemetry_) return;
  telemetry::start_telemetry(*telemetry_);
  publication_.emplace([this](const telemetry::Report& report) {
    for (const auto& core : cores_) core->call([&] { core->describe(report); });
  });
}

Daemon::~Daemon() {
  socket_.reset();
  context_.is_stopping = true;
  for (const ControlThread& thread : control_threads_) thread.request_stop();
}

void Daemon::serve(int stop) {
  std::array<pollfd, 3> watched{{{stop, POLLIN, 0},
                                 {context_.finished.get(), POLLIN, 0},
                                 {socket_->listener().get(), POLLIN, 0}}};
  for (eventfd_t count = 0; watched[0].revents == 0;) {
    ::poll(watched.data(), watched.size(), -1);
    ::eventfd_read(context_.finished.get(), &count);
    control_threads_.remove_if([](const ControlThread& thread) { return thread.has_finished(); });
    if (base::Descriptor socket = socket_->accept()) {
      accept(std::move(socket));
    } else if (errno != EAGAIN) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // until a descriptor is free
    }
  }
}

void Daemon::accept(base::Descriptor socket) {
  const base::ReserveScope scope(base::UseReserve::always);  // so that it cannot throw
  if (control_threads_.size() >= max_clients_) {
    return ControlSocket(socket, "", {})
        .reject({Errc::too_many_clients,
                 fmt::format("it has {} programs already; raise its max_clients", max_clients_)});
  }
  try {
    control_threads_.emplace_back(context_, least_busy_core(), std::move(socket),
                                  ++clients_accepted_);
  } catch (const std::exception& error) {
    context_.log(fmt::format("cannot take client {}: {}", clients_accepted_, error.what()));
  }
}

Core& Daemon::least_busy_core() const {
  std::vector<std::size_t> clients(cores_.size());
  for (const ControlThread& thread : control_threads_) ++clients[thread.core().index()];
  return *cores_[std::ranges::min_element(clients) - clients.begin()];
}

}  // namespace oriel::dataplane
