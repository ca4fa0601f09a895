// Cuts text files into shares, and shares into words.
#pragma once

#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdlib>
#include <cwchar>
#include <cwctype>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

/// Reads one of a file's `shares` parts. They are about equal, and meet at white space, so that no
/// word or character is cut. Throws `std::system_error`.
inline std::string read_share(const std::filesystem::path& path, int share, int shares) {
  const auto size = static_cast<std::streamoff>(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category());
  file.exceptions(std::ios::badbit);

  const auto start_of = [&](int part) -> std::streamoff {
    if (part == 0) return 0;
    std::string straddling;
    file.seekg(size * part / shares) >> straddling;
    const std::streamoff start = file.eof() ? size : std::streamoff(file.tellg());
    file.clear();
    return start;
  };
  const std::streamoff start = start_of(share);
  std::string text(start_of(share + 1) - start, '\0');
  file.seekg(start).read(text.data(), std::ssize(text));
  return text;
}

struct Character {
  std::wint_t code;  ///< `WEOF` for a byte that starts no character.
  std::string_view bytes;
};

/// Decodes the start of a text that is not empty, in the encoding of `LC_CTYPE`.
inline Character first_character(std::string_view text) {
  // Most characters are one byte, for which this call is several times as fast as the next.
  const std::wint_t single = std::btowc(static_cast<unsigned char>(text.front()));
  if (single != WEOF) return {single, text.substr(0, 1)};

  wchar_t code = 0;
  std::mbstate_t state{};
  const std::size_t length = std::mbrtowc(&code, text.data(), text.size(), &state);
  if (length > text.size()) return {WEOF, text.substr(0, 1)};
  return {static_cast<std::wint_t>(code), text.substr(0, length)};
}

/// Calls `visit` with each word, in lower case. A word is a run of letters and digits of any
/// script, with their accents; all else separates words, apostrophes and hyphens too. So do bytes
/// that cannot be decoded: returns whether there were none.
bool for_each_word(std::string_view text, auto visit) {
  const std::wctype_t accent = std::wctype("combining");
  bool well_formed = true;
  std::string word;
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    text.remove_prefix(bytes.size());
    well_formed &= code != WEOF;

    if (std::iswupper(code)) {
      char lower[MB_LEN_MAX];
      word.append(lower, std::wctomb(lower, static_cast<wchar_t>(std::towlower(code))));
    } else if (std::iswalnum(code) || (!word.empty() && std::iswctype(code, accent))) {
      word += bytes;
    } else if (!word.empty()) {
      visit(word);
      word.clear();
    }
  }
  if (!word.empty()) visit(word);
  return well_formed;
}
