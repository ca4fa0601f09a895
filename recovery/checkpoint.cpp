#include "recovery/checkpoint.hpp"

#include "recovery/checksum.hpp"

namespace oriel::recovery {
namespace {

struct CheckpointHeader {
  Preamble preamble{{'O', 'R', 'I', 'E', 'L', 'C', 'K', 'P'}};
  Le32 crc{};  // of the rest of the file
};

}  // namespace

void Checkpoint::write(const FilePath& path, Bytes state) const {
  std::vector<Le64> words{peers.size(), position.prologue_end, position.next, position.misses_taken,
                          receives,     next_context};
  for (const Peer& peer : peers) {
    words.insert(words.end(), {peer.sent, peer.received.iterative_size()});
    for (const Interval& run : peer.received) words.insert(words.end(), {run.lower(), run.upper()});
  }
  const Bytes own = std::as_bytes(std::span(words));

  const FilePath temporary = FilePath(path).replace_extension(".new");
  const MappedFile file =
      create_file(temporary, sizeof(CheckpointHeader) + own.size() + state.size());
  std::byte* rest = file.bytes().data() + sizeof(CheckpointHeader);
  new (file.bytes().data())
      CheckpointHeader{.crc = Checksum().add(own, rest).add(state, rest + own.size()).value()};
  file.check_written(temporary);
  rename_file(temporary, path);
}

std::optional<Checkpoint> Checkpoint::read(const FilePath& path, int ranks,
                                           std::vector<std::byte>& state) {
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  const MappedFile file = open_file(path, CheckpointHeader().preamble, sizeof(CheckpointHeader));
  Bytes rest = file.bytes();
  const std::uint32_t crc = take<CheckpointHeader>(rest)->crc;
  if (crc != Checksum().add(rest).value()) refuse_file(path, "is damaged: its checksum is wrong");
  const auto next = [&]() -> std::uint64_t {
    const auto* word = take<Le64>(rest);
    if (word == nullptr) refuse_file(path, "is damaged: it is cut short");
    return *word;
  };
  if (next() != static_cast<std::uint64_t>(ranks))
    refuse_file(path, "is from a job of another size");

  Checkpoint checkpoint{{next(), next(), next()}, next(), static_cast<Context>(next()), {}};
  checkpoint.peers.resize(ranks);
  for (Peer& peer : checkpoint.peers) {
    peer.sent = next();
    for (std::uint64_t runs = next(); runs > 0; --runs) {
      const Number first = next();
      peer.received.add(Interval(first, next()));
    }
  }
  state.assign(rest.begin(), rest.end());
  return checkpoint;
}

}  // namespace oriel::recovery
