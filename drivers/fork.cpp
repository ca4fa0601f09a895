#include "drivers/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "base/directory.hpp"

namespace oriel::drivers {

/// A descriptor that a library owns, and so may close at any time.
struct DeviceFile {
  int number;
  std::string name;  ///< As /proc has it, for the descriptor and for its mappings.
  ForkStamp stamp{};
  bool is_open = false;  ///< At the latest fork.
};

namespace {

std::string name_of_file(int number) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(number), ignored);
}

bool is_device(int number, std::string_view name) {
  constexpr std::array prefixes{"/dev/infiniband/uverbs", "/dev/vfio/", "anon_inode:[vfio-device]",
                                "/dev/uio"};
  int domain = 0;
  socklen_t size = sizeof domain;
  ::getsockopt(number, SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain == AF_XDP ||
         std::ranges::any_of(prefixes, [name](const char* one) { return name.starts_with(one); });
}

std::vector<DeviceFile> open_device_files() {
  std::vector<DeviceFile> files;
  base::for_each_entry("/proc/self/fd", [&files](std::string_view entry) {
    const int number = std::stoi(std::string(entry));
    std::string name = name_of_file(number);
    if (is_device(number, name)) files.push_back({number, std::move(name)});
  });
  return files;
}

// A mapping holds its file open too. Verbs maps more with each queue pair, so each fork looks anew.
void hide_mappings(const std::vector<std::string>& names) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (std::ranges::find(names, line.substr(line.rfind(' ') + 1)) == names.end()) continue;
    std::size_t dash = 0;
    const std::uintptr_t start = std::stoull(line, &dash, 16);
    const std::uintptr_t end = std::stoull(line.substr(dash + 1), nullptr, 16);
    ::madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTFORK);
  }
}

// The descriptor's number stays in use, so that the child's copy of its owner can never reach a
// file that the child opens later.
void replace_with_placeholder(int number) noexcept {
  ::close(number);
  const int placeholder = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (placeholder < 0 || placeholder == number) return;
  ::dup3(placeholder, number, O_CLOEXEC);
  ::close(placeholder);
}

}  // namespace

class ForkHandlers {
 public:
  // Never destroyed: a node may outlive the static destructors.
  static ForkHandlers& get() noexcept {
    alignas(ForkHandlers) static std::array<std::byte, sizeof(ForkHandlers)> room;
    static ForkHandlers& handlers = *new (room.data()) ForkHandlers;
    return handlers;
  }

  std::mutex mutex;  ///< Held across each fork.
  std::vector<int> descriptors;
  std::list<std::vector<DeviceFile>> devices;

 private:
  ForkHandlers() noexcept {
    ::pthread_atfork([] { get().prepare(); }, [] { get().mutex.unlock(); },
                     [] { get().start_child(); });
  }

  void prepare() noexcept try {
    mutex.lock();
    std::vector<std::string> names;
    for (std::vector<DeviceFile>& files : devices) {
      for (DeviceFile& file : files) {
        file.is_open = !file.stamp.is_inherited() && name_of_file(file.number) == file.name;
        if (file.is_open) names.push_back(file.name);
      }
    }
    if (!names.empty()) hide_mappings(names);
  } catch (const std::exception&) {
    // Memory has run out. A handler cannot refuse the fork, so the child keeps the devices.
  }

  void start_child() noexcept {
    ++ForkStamp::generation;
    std::ranges::for_each(descriptors, replace_with_placeholder);
    descriptors.clear();
    for (std::vector<DeviceFile>& files : devices) {
      for (DeviceFile& file : files) {
        if (std::exchange(file.is_open, false)) replace_with_placeholder(file.number);
      }
    }
    mutex.unlock();
  }
};

ForkStamp::ForkStamp() noexcept { ForkHandlers::get(); }

base::Descriptor close_on_fork(const std::function<int()>& open) noexcept {
  ForkHandlers& handlers = ForkHandlers::get();
  const std::lock_guard lock(handlers.mutex);
  base::Descriptor opened(open());
  if (!opened) return opened;
  try {
    handlers.descriptors.push_back(opened.get());
  } catch (const std::exception&) {
    errno = ENOMEM;
    return base::Descriptor();
  }
  opened.close_with([](int number) {
    const std::lock_guard again(ForkHandlers::get().mutex);
    std::erase(ForkHandlers::get().descriptors, number);
    return ::close(number);
  });
  return opened;
}

std::shared_ptr<void> close_devices_on_fork(const std::function<void()>& open) {
  const std::vector<DeviceFile> before = open_device_files();
  open();
  std::vector<DeviceFile> added = open_device_files();
  std::erase_if(added, [&before](const DeviceFile& file) {
    return std::ranges::find(before, file.number, &DeviceFile::number) != before.end();
  });
  ForkHandlers& handlers = ForkHandlers::get();
  std::unique_lock lock(handlers.mutex);
  const auto entry = handlers.devices.insert(handlers.devices.end(), std::move(added));
  lock.unlock();
  return {nullptr, [&handlers, entry](void*) {
            const std::lock_guard again(handlers.mutex);
            handlers.devices.erase(entry);
          }};
}

}  // namespace oriel::drivers
