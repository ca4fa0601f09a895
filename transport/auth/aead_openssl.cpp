#include <openssl/evp.h>

#include <oriel/error.hpp>

#include "transport/auth/aead.hpp"

namespace oriel::transport {
namespace {

const EVP_CIPHER* aes_256_gcm() noexcept {
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  return cipher;
}

/// With a null `out`, the bytes are only authenticated. Nothing can fail once the key is set.
void feed(EVP_CIPHER_CTX* context, Bytes in, std::byte* out) noexcept {
  if (in.empty()) return;
  int written = 0;
  EVP_CipherUpdate(context, reinterpret_cast<unsigned char*>(out), &written,
                   reinterpret_cast<const unsigned char*>(in.data()), static_cast<int>(in.size()));
}

bool finish(EVP_CIPHER_CTX* context) noexcept {
  unsigned char none = 0;  // GCM holds no bytes back
  int written = 0;
  return EVP_CipherFinal_ex(context, &none, &written) == 1;
}

}  // namespace

void OpensslAead::load() {
  if (aes_256_gcm() != nullptr) return;
  throw Error(Errc::wire_unavailable, "OpenSSL offers no AES-256-GCM; check its openssl.cnf");
}

OpensslAead::~OpensslAead() { EVP_CIPHER_CTX_free(context_); }

// Naming the cipher again would have OpenSSL allocate again.
bool OpensslAead::set_key(AeadKey key) noexcept {
  const bool is_new = context_ == nullptr;
  if (is_new) context_ = EVP_CIPHER_CTX_new();
  if (context_ != nullptr && EVP_CipherInit_ex2(context_, is_new ? aes_256_gcm() : nullptr,
                                                key.data(), nullptr, 1, nullptr) == 1) {
    return true;
  }
  EVP_CIPHER_CTX_free(context_);
  context_ = nullptr;
  return false;
}

void OpensslAead::seal(const AeadNonce& nonce, Bytes header, Bytes head, Bytes tail, std::byte* out,
                       AuthTag& tag) noexcept {
  EVP_EncryptInit_ex2(context_, nullptr, nullptr, nonce.data(), nullptr);
  feed(context_, header, nullptr);
  feed(context_, head, out);
  feed(context_, tail, out + head.size());
  finish(context_);
  EVP_CIPHER_CTX_ctrl(context_, EVP_CTRL_AEAD_GET_TAG, sizeof tag, tag.data());
}

bool OpensslAead::open(const AeadNonce& nonce, Bytes header, MutableBytes text,
                       const AuthTag& tag) noexcept {
  EVP_DecryptInit_ex2(context_, nullptr, nullptr, nonce.data(), nullptr);
  feed(context_, header, nullptr);
  feed(context_, text, text.data());
  EVP_CIPHER_CTX_ctrl(context_, EVP_CTRL_AEAD_SET_TAG, sizeof tag,
                      const_cast<std::uint8_t*>(tag.data()));
  return finish(context_);
}

}  // namespace oriel::transport
