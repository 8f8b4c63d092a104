#include "daemon/worker/cas/blob_fetcher.h"

#include <fmt/format.h>

#include <unordered_set>

#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"
#include "daemon/worker/cas/stored_message.h"

namespace kiln {

void BlobFetcher::fetch(const std::vector<re::Digest>& digests) {
  std::vector<re::Digest> absent = pin_present(digests);
  if (remote_ == nullptr) {
    for (const re::Digest& digest : absent) missing_.emplace(name_of(digest), digest);
    return;
  }
  // All slots of a new worker want the same compiler at the same moment. One download serves them.
  static std::mutex large_downloads;
  std::unique_lock lock(large_downloads, std::defer_lock);
  if (std::ranges::any_of(absent, [](const re::Digest& digest) { return digest.size_bytes() > 16 << 20; })) {
    lock.lock();
    absent = pin_present(absent);
  }
  if (!absent.empty()) download(absent);
}

std::vector<re::Digest> BlobFetcher::pin_present(const std::vector<re::Digest>& digests) {
  std::vector<re::Digest> absent;
  std::unordered_set<std::string> seen;
  for (const re::Digest& digest : digests) {
    require_well_formed(digest);
    if (!seen.insert(name_of(digest)).second) continue;
    if (DiskCache::Pin pin = cache_.pin(digest)) {
      pins_.push_back(std::move(pin));
    } else {
      cache_.require_storable(digest.size_bytes());
      absent.push_back(digest);
    }
  }
  return absent;
}

void BlobFetcher::download(const std::vector<re::Digest>& digests) {
  struct SomeAreMissing {};
  std::mutex mutex;
  size_t left = digests.size();
  const auto receive = [&](size_t index, const Source& source) {
    DiskCache::Pin pin;
    try {
      DiskCache::Writer writer(cache_);
      source([&](std::string_view chunk) { writer.write(chunk); });
      pin = writer.commit(digests[index]);
      if (downloaded_ != nullptr) *downloaded_ += digests[index].size_bytes();
    } catch (const RemoteError& error) {
      if (error.code != grpc::NOT_FOUND) throw;
    }
    const std::lock_guard lock(mutex);
    if (!pin) missing_.emplace(name_of(digests[index]), digests[index]);
    pins_.push_back(std::move(pin));
    // A download that ended well would let the service believe that the server has them all.
    if (--left == 0 && !missing_.empty()) throw SomeAreMissing();
  };
  try {
    remote_->download(digests, receive);
  } catch (const SomeAreMissing&) {
    return;
  }
}

void BlobFetcher::require_all() const {
  if (missing_.empty()) return;
  std::vector<re::Digest> digests;
  digests.reserve(missing_.size());
  for (const auto& [name, digest] : missing_) digests.push_back(digest);
  throw MissingBlobs(std::move(digests));
}

bool BlobFetcher::parse(const re::Digest& digest, google::protobuf::Message& message) {
  if (missing_.contains(name_of(digest))) return false;
  if (!parse_stored(cache_.read(digest), message))
    refuse_as_invalid((name_of(digest) + " is no ").append(message.GetTypeName()));
  return true;
}

void BlobFetcher::require_message_size(const re::Digest& digest) {
  if (digest.size_bytes() > kMaxMessageBytes)
    refuse_as_invalid(fmt::format("{} is above a message's limit of {}", name_of(digest), kMaxMessageBytes));
}

}  // namespace kiln
