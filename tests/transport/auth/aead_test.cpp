// Hosts with different processors use different libraries, which must agree.
#include "transport/auth/aead.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/scope_exit.hpp"

namespace oriel::transport {
namespace {

template <class Byte = std::byte>
std::vector<Byte> from_hex(const std::string& hex) {
  std::vector<Byte> bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<Byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

template <class Cipher>
class EachAead : public testing::Test {
 protected:
  EachAead() { Cipher::load(); }

  Cipher cipher;
};

#ifdef __x86_64__
using Libraries = testing::Types<IpsecMbAead, OpensslAead>;
#else
using Libraries = testing::Types<OpensslAead>;
#endif
TYPED_TEST_SUITE(EachAead, Libraries, );

// Test cases 13, 14 and 16 of McGrew and Viega's "The Galois/Counter Mode of Operation".
TYPED_TEST(EachAead, GivesThePublishedVectorsHoweverTheTextIsSplit) {
  struct Vector {
    std::string key, nonce, header, plaintext, ciphertext, tag;
  };
  const std::string zero_key(64, '0');
  const std::string zero_nonce(24, '0');
  for (const Vector& vector :
       {Vector{zero_key, zero_nonce, "", "", "", "530f8afbc74536b9a963b4f1c4cb738b"},
        Vector{zero_key, zero_nonce, "", std::string(32, '0'), "cea7403d4d606b6e074ec5d3baf39d18",
               "d0d1c8a799996bf0265b98b5d48ab919"},
        Vector{"feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308",
               "cafebabefacedbaddecaf888", "feedfacedeadbeeffeedfacedeadbeefabaddad2",
               "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
               "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39",
               "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
               "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662",
               "76fc6ece0f4e1768cddf8853bb2d551b"}}) {
    ASSERT_TRUE(this->cipher.set_key(AeadKey(from_hex<std::uint8_t>(vector.key))));
    AeadNonce nonce{};
    std::ranges::copy(from_hex<std::uint8_t>(vector.nonce), nonce.begin());
    const std::vector header = from_hex(vector.header);
    const std::vector plaintext = from_hex(vector.plaintext);
    for (std::size_t split = 0; split <= plaintext.size(); ++split) {
      std::vector<std::byte> text(plaintext.size());
      AuthTag tag{};
      this->cipher.seal(nonce, header, Bytes(plaintext).first(split),
                        Bytes(plaintext).subspan(split), text.data(), tag);
      ASSERT_EQ(text, from_hex(vector.ciphertext)) << split;
      ASSERT_EQ(std::vector(tag.begin(), tag.end()), from_hex<std::uint8_t>(vector.tag));
      ASSERT_TRUE(this->cipher.open(nonce, header, text, tag));
      ASSERT_EQ(text, plaintext);
      text = from_hex(vector.ciphertext);
      tag.back() ^= 1;
      ASSERT_FALSE(this->cipher.open(nonce, header, text, tag));
    }
  }
}

// The cipher reads the program's own buffers, which may begin or end at an unmapped page.
TYPED_TEST(EachAead, StaysWithinItsBuffersAndAgreesWithOpensslAtEverySize) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  auto* pages = static_cast<std::byte*>(
      ::mmap(nullptr, 5 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(pages, MAP_FAILED);
  const base::ScopeExit unmap{[&] { ::munmap(pages, 5 * page); }};
  const MutableBytes in(pages + page, page);
  const MutableBytes out(pages + 3 * page, page);
  for (const MutableBytes one : {in, out}) ::mprotect(one.data(), page, PROT_READ | PROT_WRITE);
  for (std::size_t at = 0; at < page; ++at) in[at] = static_cast<std::byte>(at * 7);

  const std::array<std::uint8_t, 32> key{1, 2, 3};
  OpensslAead other;
  ASSERT_TRUE(this->cipher.set_key(key) && other.set_key(key));
  for (std::size_t size = 0; size <= 2100; ++size) {
    const Bytes head = in.first(size % 31);
    for (const Bytes tail : {in.first(size), in.last(size)}) {
      const MutableBytes text = out.last(head.size() + size);
      AuthTag tag{};
      this->cipher.seal({}, in.last(24), head, tail, text.data(), tag);
      ASSERT_TRUE(other.open({}, in.last(24), text, tag)) << size;
      ASSERT_TRUE(std::ranges::equal(text.last(size), tail));
      other.seal({}, in.first(24), text, {}, text.data(), tag);
      ASSERT_TRUE(this->cipher.open({}, in.first(24), text, tag)) << size;
    }
  }
}

}  // namespace
}  // namespace oriel::transport
