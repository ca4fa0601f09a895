// Where a rank's events are safe from its death.
#pragma once

#include <string>
#include <vector>

#include "recovery/determinant.hpp"
#include "recovery/log.hpp"

namespace oriel::recovery {

/// Events are numbered from 0 as they are appended. Failures throw `log_failed`.
class EventLogger {
 public:
  virtual ~EventLogger() = default;

  /// For errors.
  [[nodiscard]] virtual std::string name() const = 0;
  /// What has not been dropped, and last an empty event that has the next number.
  virtual std::vector<NumberedDeterminant> read() = 0;
  virtual void append(const Determinant& event) = 0;
  /// Returns once all that has been appended is safe.
  virtual void secure() = 0;
  virtual void drop(Number first, Number end) = 0;
  /// The job has succeeded, and nobody wants its logs.
  virtual void erase() = 0;
};

/// Files that another process owns, and so outlast this one. An event is safe once it is stored.
class FileEventLogger final : public EventLogger {
 public:
  explicit FileEventLogger(FilePath directory) : log_(std::move(directory)) {}

  [[nodiscard]] std::string name() const override { return log_.directory(); }

  std::vector<NumberedDeterminant> read() override {
    std::vector<NumberedDeterminant> events;
    for (Number number = log_.next_kept(0); const auto record = log_.find(number);
         number = log_.next_kept(number + 1)) {
      if (record->body.size() > body_size) refuse_file(name(), "holds no events");
      Determinant& event = events.emplace_back(NumberedDeterminant{number, {}}).event;
      event.subject = record->word;
      event.call = record->kind;
      copy_bytes(reinterpret_cast<std::byte*>(&event) + body_offset, record->body);
    }
    events.push_back({log_.end(), {}});
    return events;
  }

  void append(const Determinant& event) override {
    const bool has_answer = (event.found_source | event.found_tag | event.found_bytes) != 0;
    const Bytes body = std::as_bytes(std::span(&event, 1)).subspan(body_offset);
    log_.append({event.call, event.subject, has_answer ? body : body.first(2 * sizeof(Le32))});
  }
  void secure() override {}

  void drop(Number first, Number end) override {
    NumberSet needless;
    needless.add(first, end);
    log_.drop(needless);
  }
  void erase() override {}

 private:
  static constexpr std::size_t body_offset = offsetof(Determinant, context);
  static constexpr std::size_t body_size = sizeof(Determinant) - body_offset;

  Log log_;
};

}  // namespace oriel::recovery
