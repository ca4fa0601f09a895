// Stable storage for a rank's determinants: it survives the rank's death.
#pragma once

#include <string>
#include <vector>

#include "recovery/determinant.hpp"
#include "recovery/log.hpp"

namespace oriel::recovery {

/// Determinants are numbered from 0 as they are appended. Failures throw `log_failed`.
class EventLogger {
 public:
  virtual ~EventLogger() = default;

  /// For errors.
  [[nodiscard]] virtual std::string name() const = 0;
  /// What has not been dropped, and last an empty determinant that has the next number.
  virtual std::vector<NumberedDeterminant> read() = 0;
  virtual void append(const Determinant& determinant) = 0;
  /// Returns once all that has been appended is stable.
  virtual void make_stable() = 0;
  virtual void drop(Number first, Number end) = 0;
  /// The job has succeeded, and nobody wants its logs. Requests that outlive `Node::close` may
  /// still append, which must not fail.
  virtual void erase() = 0;
};

/// Logs to mapped files, which outlast this process. A determinant is stable as soon as it is
/// appended.
class FileEventLogger final : public EventLogger {
 public:
  explicit FileEventLogger(FilePath directory) : log_(std::move(directory)) {}

  [[nodiscard]] std::string name() const override { return log_.directory(); }

  std::vector<NumberedDeterminant> read() override {
    std::vector<NumberedDeterminant> determinants;
    for (Number number = log_.next_kept(0); const auto record = log_.find(number);
         number = log_.next_kept(number + 1)) {
      if (record->body.size() > body_size) refuse_file(name(), "holds no events");
      Determinant& determinant =
          determinants.emplace_back(NumberedDeterminant{number, {}}).determinant;
      determinant.subject = record->word;
      determinant.call = record->kind;
      copy_bytes(reinterpret_cast<std::byte*>(&determinant) + body_offset, record->body);
    }
    determinants.push_back({log_.end(), {}});
    return determinants;
  }

  void append(const Determinant& determinant) override {
    const bool has_result =
        (determinant.result_source | determinant.result_tag | determinant.result_bytes) != 0;
    const Bytes body = std::as_bytes(std::span(&determinant, 1)).subspan(body_offset);
    log_.append(
        {determinant.call, determinant.subject, has_result ? body : body.first(2 * sizeof(Le32))});
  }
  void make_stable() override {}

  void drop(Number first, Number end) override { log_.drop(NumberSet(Interval(first, end))); }
  void erase() override {}

 private:
  static constexpr std::size_t body_offset = offsetof(Determinant, context);
  static constexpr std::size_t body_size = sizeof(Determinant) - body_offset;

  Log log_;
};

}  // namespace oriel::recovery
