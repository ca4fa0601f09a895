// The header's constants mean what their C++ namesakes do.
#include <set>

#include "job.hpp"

namespace oriel::test {
namespace {

template <class Enum>
consteval bool agree(std::initializer_list<std::pair<int, Enum>> pairs) {
  for (const auto& [in_c, in_cpp] : pairs) {
    if (in_c != static_cast<int>(in_cpp)) return false;
  }
  return true;
}

static_assert(agree<Errc>({
    {ORIEL_WOULD_BLOCK, Errc::would_block},
    {ORIEL_TIMED_OUT, Errc::timed_out},
    {ORIEL_INVALID_ARGUMENT, Errc::invalid_argument},
    {ORIEL_INVALID_RANK, Errc::invalid_rank},
    {ORIEL_OUT_OF_RANGE, Errc::out_of_range},
    {ORIEL_TRUNCATED, Errc::truncated},
    {ORIEL_TOO_LARGE, Errc::too_large},
    {ORIEL_UNSUPPORTED_REDUCTION, Errc::unsupported_reduction},
    {ORIEL_NO_EPOCH, Errc::no_epoch},
    {ORIEL_WINDOW_FREED, Errc::window_freed},
    {ORIEL_OUT_OF_MEMORY, Errc::out_of_memory},
    {ORIEL_BAD_OPTION, Errc::bad_option},
    {ORIEL_WIRE_UNAVAILABLE, Errc::wire_unavailable},
    {ORIEL_PERMISSION_DENIED, Errc::permission_denied},
    {ORIEL_PEER_UNREACHABLE, Errc::peer_unreachable},
    {ORIEL_PEER_LOST, Errc::peer_lost},
    {ORIEL_PROTOCOL_VIOLATION, Errc::protocol_violation},
    {ORIEL_GROUP_BROKEN, Errc::group_broken},
    {ORIEL_NOT_LOCKED, Errc::not_locked},
    {ORIEL_EPOCH_OPEN, Errc::epoch_open},
    {ORIEL_LOCKS_DISABLED, Errc::locks_disabled},
    {ORIEL_NOT_ATTACHED, Errc::not_attached},
    {ORIEL_ALREADY_ATTACHED, Errc::already_attached},
    {ORIEL_WRONG_FLAVOUR, Errc::wrong_flavour},
    {ORIEL_WINDOWS_LEFT, Errc::windows_left},
    {ORIEL_CANNOT_PIN, Errc::cannot_pin},
    {ORIEL_LINK_FAILED, Errc::link_failed},
    {ORIEL_DATAPLANE_LOST, Errc::dataplane_lost},
    {ORIEL_TOO_MANY_CLIENTS, Errc::too_many_clients},
    {ORIEL_WRONG_KEY, Errc::wrong_key},
    {ORIEL_UNKNOWN_NAME, Errc::unknown_name},
    {ORIEL_READ_ONLY, Errc::read_only},
    {ORIEL_OWNER_DIED, Errc::owner_died},
    {ORIEL_LOG_FAILED, Errc::log_failed},
    {ORIEL_DIVERGED, Errc::diverged},
    {ORIEL_NOT_RECOVERABLE, Errc::not_recoverable},
    {ORIEL_ENCRYPTION_MISMATCH, Errc::encryption_mismatch},
}));

static_assert(agree<Path>({
    {ORIEL_MAPPED, Path::mapped},
    {ORIEL_HARDWARE, Path::hardware},
    {ORIEL_SOFTWARE, Path::software},
}));

static_assert(agree<detail::Element>({
    {ORIEL_INT8, detail::element_of<std::int8_t>()},
    {ORIEL_UINT8, detail::element_of<std::uint8_t>()},
    {ORIEL_INT16, detail::element_of<std::int16_t>()},
    {ORIEL_UINT16, detail::element_of<std::uint16_t>()},
    {ORIEL_INT32, detail::element_of<std::int32_t>()},
    {ORIEL_UINT32, detail::element_of<std::uint32_t>()},
    {ORIEL_INT64, detail::element_of<std::int64_t>()},
    {ORIEL_UINT64, detail::element_of<std::uint64_t>()},
    {ORIEL_FLOAT, detail::element_of<float>()},
    {ORIEL_DOUBLE, detail::element_of<double>()},
    {ORIEL_LONG_DOUBLE, detail::element_of<long double>()},
    {ORIEL_COMPLEX_FLOAT, detail::element_of<std::complex<float>>()},
    {ORIEL_COMPLEX_DOUBLE, detail::element_of<std::complex<double>>()},
    {ORIEL_COMPLEX_LONG_DOUBLE, detail::element_of<std::complex<long double>>()},
    {ORIEL_BOOL, detail::element_of<bool>()},
    {ORIEL_LOCATED_INT16, detail::element_of<Located<std::int16_t>>()},
    {ORIEL_LOCATED_INT32, detail::element_of<Located<std::int32_t>>()},
    {ORIEL_LOCATED_INT64, detail::element_of<Located<std::int64_t>>()},
    {ORIEL_LOCATED_FLOAT, detail::element_of<Located<float>>()},
    {ORIEL_LOCATED_DOUBLE, detail::element_of<Located<double>>()},
    {ORIEL_LOCATED_LONG_DOUBLE, detail::element_of<Located<long double>>()},
    {ORIEL_LOCATED_FLOAT_FLOAT, detail::element_of<Located<float, float>>()},
    {ORIEL_LOCATED_DOUBLE_DOUBLE, detail::element_of<Located<double, double>>()},
}));

static_assert(agree<Reduction>({
    {ORIEL_SUM, Reduction::sum},
    {ORIEL_PRODUCT, Reduction::product},
    {ORIEL_MIN, Reduction::min},
    {ORIEL_MAX, Reduction::max},
    {ORIEL_BIT_AND, Reduction::bit_and},
    {ORIEL_BIT_OR, Reduction::bit_or},
    {ORIEL_BIT_XOR, Reduction::bit_xor},
    {ORIEL_LOGICAL_AND, Reduction::logical_and},
    {ORIEL_LOGICAL_OR, Reduction::logical_or},
    {ORIEL_LOGICAL_XOR, Reduction::logical_xor},
    {ORIEL_REPLACE, Reduction::replace},
    {ORIEL_NO_OP, Reduction::no_op},
    {ORIEL_MIN_LOC, Reduction::min_loc},
    {ORIEL_MAX_LOC, Reduction::max_loc},
}));

static_assert(agree<Lock>({
    {ORIEL_SHARED, Lock::shared},
    {ORIEL_EXCLUSIVE, Lock::exclusive},
    {ORIEL_REPAIR, Lock::repair},
}));

static_assert(agree<Acquire>({
    {ORIEL_ON_FIRST_USE, Acquire::on_first_use},
    {ORIEL_IN_RANK_ORDER, Acquire::in_rank_order},
}));

static_assert(agree<Promise>({
    {ORIEL_NO_CHECK, Promise::no_check},
    {ORIEL_NO_STORE, Promise::no_store},
    {ORIEL_NO_PUT, Promise::no_put},
    {ORIEL_NO_PRECEDE, Promise::no_precede},
    {ORIEL_NO_SUCCEED, Promise::no_succeed},
}));

TEST(Constants, EachErrorHasItsOwnText) {
  std::set<std::string> texts;
  for (int error = ORIEL_OK; error <= ORIEL_ENCRYPTION_MISMATCH; ++error) {
    EXPECT_TRUE(texts.insert(oriel_error_text(error)).second) << error;
  }
  EXPECT_FALSE(texts.contains("unknown error"));
  EXPECT_STREQ(oriel_error_text(ORIEL_ENCRYPTION_MISMATCH + 1), "unknown error");
  EXPECT_STREQ(oriel_error_text(-1), "unknown error");
}

TEST(Constants, TheVersionIsTheProjects) { EXPECT_STREQ(oriel_version(), ORIEL_TEST_VERSION); }

TEST(Constants, EachThreadHasItsOwnLastError) {
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "the group", oriel_barrier(nullptr, forever));
  const std::string first = oriel_last_error();
  in_threads(1, [](int) {
    EXPECT_STREQ(oriel_last_error(), "");
    EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "the window", oriel_window_sync(nullptr));
  });
  EXPECT_EQ(oriel_last_error(), first);
}

}  // namespace
}  // namespace oriel::test
