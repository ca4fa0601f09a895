#include <intel-ipsec-mb.h>
#include <sodium.h>

#include <memory>
#include <oriel/error.hpp>

#include "transport/auth/aead.hpp"

namespace oriel::transport {
namespace {

/// The library's functions for this processor. Unlike its job manager, which is large and serves
/// one thread, they keep no state.
struct GcmFunctions {
  aes_gcm_pre_t expand;
  aes_gcm_enc_dec_t encrypt;
  aes_gcm_enc_dec_t decrypt;
  aes_gcm_init_t begin;
  aes_gcm_enc_dec_update_t encrypt_more;
  aes_gcm_enc_dec_finalize_t finish;
};

GcmFunctions choose_gcm_functions() {
  const std::unique_ptr<IMB_MGR, void (*)(IMB_MGR*)> manager(alloc_mb_mgr(0), free_mb_mgr);
  if (!manager) throw std::bad_alloc();
  init_mb_mgr_auto(manager.get(), nullptr);
  if (manager->imb_errno != 0 || (manager->features & IMB_FEATURE_AESNI) == 0) {
    throw Error(Errc::wire_unavailable,
                "this processor has no AES instructions; in a virtual machine, pass the host's "
                "through, or on a trusted network give both sides the wire option encrypt=off");
  }
  return {manager->gcm256_pre,  manager->gcm256_enc,        manager->gcm256_dec,
          manager->gcm256_init, manager->gcm256_enc_update, manager->gcm256_enc_finalize};
}

const GcmFunctions& gcm() {
  static const GcmFunctions functions = choose_gcm_functions();
  return functions;
}

const std::uint8_t* octets(const std::byte* bytes) noexcept {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}
std::uint8_t* octets(std::byte* bytes) noexcept { return reinterpret_cast<std::uint8_t*>(bytes); }

gcm_key_data* key_in(std::array<std::byte, 1024>& storage) noexcept {
  static_assert(sizeof(gcm_key_data) <= sizeof storage);
  return reinterpret_cast<gcm_key_data*>(storage.data());
}

}  // namespace

void IpsecMbAead::load() { gcm(); }

IpsecMbAead::~IpsecMbAead() { sodium_memzero(expanded_.data(), expanded_.size()); }

bool IpsecMbAead::set_key(AeadKey key) noexcept {
  gcm().expand(key.data(), key_in(expanded_));
  return true;
}

void IpsecMbAead::seal(const AeadNonce& nonce, Bytes header, Bytes head, Bytes tail, std::byte* out,
                       AuthTag& tag) noexcept {
  const GcmFunctions& run = gcm();
  const gcm_key_data* key = key_in(expanded_);
  alignas(16) gcm_context_data context;
  if (tail.empty()) {
    return run.encrypt(key, &context, octets(out), octets(head.data()), head.size(), nonce.data(),
                       octets(header.data()), header.size(), tag.data(), tag.size());
  }
  run.begin(key, &context, nonce.data(), octets(header.data()), header.size());
  run.encrypt_more(key, &context, octets(out), octets(head.data()), head.size());
  run.encrypt_more(key, &context, octets(out + head.size()), octets(tail.data()), tail.size());
  run.finish(key, &context, tag.data(), tag.size());
}

// The library only computes the tag, and leaves the comparison to its caller.
bool IpsecMbAead::open(const AeadNonce& nonce, Bytes header, MutableBytes text,
                       const AuthTag& tag) noexcept {
  alignas(16) gcm_context_data context;
  AuthTag expected;
  gcm().decrypt(key_in(expanded_), &context, octets(text.data()), octets(text.data()), text.size(),
                nonce.data(), octets(header.data()), header.size(), expected.data(),
                expected.size());
  return crypto_verify_16(expected.data(), tag.data()) == 0;
}

}  // namespace oriel::transport
