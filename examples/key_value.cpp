// A key-value store whose server only lends its memory. Clients find, read and write the entries
// themselves, with one-sided operations:
//
//   (umask 077 && head -c 32 /dev/urandom >key) && export ORIEL_KEY_FILE=key
//   key_value ./store.sock serve 100000 &
//   key_value ./store.sock set colour green
//   key_value ./store.sock get colour
//
// The window is a hash table with linear probing. Readers share its lock, and a writer has it
// alone.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <oriel/oriel.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.hpp"

namespace {

constexpr std::string_view usage =
    "usage: key_value ADDRESS serve ENTRIES | set KEY VALUE | get KEY | erase KEY\n"
    "A key has up to 60 bytes and a value up to 192. ORIEL_KEY_FILE names the store's secret.\n";
constexpr std::string_view window_name = "key_value";

/// Small enough for one record, so a writer that dies leaves either all of it or none.
struct Entry {
  enum class State : std::uint16_t { never_used, used, erased };

  // Any client may have written the sizes.
  [[nodiscard]] std::string_view key() const {
    return {key_bytes.data(), std::min<std::size_t>(key_size, key_bytes.size())};
  }
  [[nodiscard]] std::string_view value() const {
    return {value_bytes.data(), std::min<std::size_t>(value_size, value_bytes.size())};
  }

  State state = State::never_used;
  std::uint8_t key_size = 0;
  std::uint8_t value_size = 0;
  std::array<char, 60> key_bytes{};
  std::array<char, 192> value_bytes{};
};

Entry entry_for(std::string_view key, std::string_view value) {
  Entry entry{Entry::State::used};
  if (key.size() > entry.key_bytes.size() || value.size() > entry.value_bytes.size()) {
    throw std::length_error("a key has up to 60 bytes, and a value up to 192");
  }
  entry.key_size = static_cast<std::uint8_t>(key.copy(entry.key_bytes.data(), key.size()));
  entry.value_size = static_cast<std::uint8_t>(value.copy(entry.value_bytes.data(), value.size()));
  return entry;
}

// FNV-1a: unlike `std::hash`, it is the same in every client.
std::uint64_t hash_of(std::string_view key) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : key) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 0x100000001b3;
  return hash;
}

class Store {
 public:
  explicit Store(oriel::Node& node) : table_(oriel::Window<Entry>::open(node, window_name)) {}

  std::optional<std::string> get(std::string_view key) {
    const Place place =
        with_lock(oriel::Lock::shared, [&](auto& epoch) { return find(epoch, key); });
    return place.entry ? std::optional<std::string>(place.entry->value()) : std::nullopt;
  }

  void set(std::string_view key, std::string_view value) {
    const Entry entry = entry_for(key, value);
    const Place place = with_lock(oriel::Lock::exclusive, [&](auto& epoch) {
      const Place found = find(epoch, key);
      if (found.index) epoch.put(*found.index, entry);
      return found;
    });
    if (!place.index) throw std::length_error("the store is full");
  }

  bool erase(std::string_view key) {
    const Place place = with_lock(oriel::Lock::exclusive, [&](auto& epoch) {
      const Place found = find(epoch, key);
      if (found.entry && found.index) epoch.put(*found.index, Entry{Entry::State::erased});
      return found;
    });
    return place.entry.has_value();
  }

 private:
  /// Where a key is, or else where it could go.
  struct Place {
    std::optional<std::size_t> index;
    std::optional<Entry> entry;
  };

  // One round trip fetches several neighbours, which is usually the whole search.
  [[nodiscard]] Place find(const oriel::Epoch<Entry>& epoch, std::string_view key) const {
    const std::size_t size = table_.size(0);
    std::array<Entry, 4> batch;
    Place vacancy;
    for (std::size_t seen = 0; seen < size;) {
      const std::size_t first = (hash_of(key) % size + seen) % size;
      const auto entries = std::span(batch).first(std::min(batch.size(), size - first));
      epoch.get(first, entries);
      for (std::size_t index = first; const Entry& entry : entries) {
        if (entry.state == Entry::State::used && entry.key() == key) return {index, entry};
        if (entry.state != Entry::State::used && !vacancy.index) vacancy.index = index;
        if (entry.state == Entry::State::never_used) return vacancy;
        ++index;
      }
      seen += entries.size();
    }
    return vacancy;
  }

  // No entry is ever half written, so after a writer's death there is nothing to put right.
  template <class Work>
  Place with_lock(oriel::Lock mode, Work work) {
    for (;; mode = oriel::Lock::repair) {
      try {
        auto epoch = table_.lock(0, mode);
        const Place place = work(epoch);
        epoch.unlock();
        return place;
      } catch (const oriel::Error& error) {
        if (error.code() != oriel::Errc::owner_died) throw;
      }
    }
  }

  oriel::Window<Entry> table_;
};

void serve(std::string_view address, std::size_t entries) {
  sigset_t stop;
  sigemptyset(&stop);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&stop, number);
  sigprocmask(SIG_BLOCK, &stop, nullptr);

  oriel::Node node = oriel::Node::listen(address);
  const auto table = oriel::Window<Entry>::serve(node, window_name, entries);
  std::cout << "serving " << entries << " entries" << std::endl;
  int received = 0;
  sigwait(&stop, &received);
}

/// Returns whether the key was there, or has been set.
bool act(std::span<const std::string_view> words) {
  oriel::Node node = oriel::Node::connect(words[0]);
  Store store(node);
  if (words[1] == "erase") return store.erase(words[2]);
  if (words[1] == "set") {
    store.set(words[2], words[3]);
    return true;
  }
  const std::optional<std::string> value = store.get(words[2]);
  if (value) std::cout << *value << '\n';
  return value.has_value();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  const auto is = [&](std::string_view verb, std::size_t operands) {
    return words.size() == 2 + operands && words[1] == verb;
  };
  if (const auto entries = is("serve", 1) ? number_in(words[2], 1, 1 << 30) : std::nullopt) {
    serve(words[0], *entries);
  } else if (!is("set", 2) && !is("get", 1) && !is("erase", 1)) {
    std::cerr << usage;
    return EXIT_FAILURE;
  } else if (!act(words)) {
    throw std::out_of_range("no such key");
  }
} catch (const std::exception& error) {
  std::cerr << "key_value: " << error.what() << '\n';
  return EXIT_FAILURE;
}
