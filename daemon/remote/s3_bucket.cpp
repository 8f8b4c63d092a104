#include "daemon/remote/s3_bucket.h"

#include "daemon/reapi/blob_stream.h"
#include "daemon/reapi/in_parallel.h"

namespace kiln {

std::optional<re::ActionResult> S3Bucket::get_result(const re::Digest& action, const Strings& /*wanted*/) {
  const std::optional<std::string> bytes = client_.get_small("ac/" + action.hash(), patience_);
  re::ActionResult result;
  return bytes && result.ParseFromString(*bytes) ? std::optional(std::move(result)) : std::nullopt;
}

void S3Bucket::put_result(const re::Digest& action, const re::ActionResult& result) {
  client_.put("ac/" + action.hash(), result.SerializeAsString());
}

void S3Bucket::upload(const std::vector<Upload>& blobs) {
  std::vector<std::function<void()>> jobs;
  jobs.reserve(blobs.size());
  for (const Upload& blob : blobs) {
    jobs.emplace_back([&] {
      const std::string name = "cas/" + blob.digest.hash();
      if (!take_back_damaged(blob.digest) && client_.has(name)) return;
      std::string packed;  // The request's signature covers it, and its length comes first.
      compress_for_wire(blob.source, blob.digest.size_bytes(),
                        [&](std::string_view bytes) { packed += bytes; });
      client_.put(name, packed);
      sent_ += packed.size();
    });
  }
  in_parallel(jobs);
}

void S3Bucket::download(const std::vector<re::Digest>& digests, const Receive& receive) {
  std::vector<std::function<void()>> jobs;
  for (size_t index = 0; index < digests.size(); ++index) {
    if (!is_well_formed(digests[index])) throw BadBlob("a digest is malformed");
    jobs.emplace_back(
        [&, index] { receive(index, [&](const Sink& sink) { receive_blob(digests[index], sink); }); });
  }
  in_parallel(jobs);
}

void S3Bucket::receive_blob(const re::Digest& digest, const Sink& sink) {
  try {
    BlobReceiver receiver(digest, true, sink);
    const bool is_there = client_.get("cas/" + digest.hash(), patience_, [&](std::string_view bytes) {
      received_ += bytes.size();
      receiver.add(bytes);
    });
    if (!is_there) throw RemoteError(grpc::NOT_FOUND, name_of(digest) + " is gone");
    receiver.finish();
  } catch (const BadBlob&) {
    const std::lock_guard lock(mutex_);
    damaged_.insert(digest.hash());
    throw;
  }
}

bool S3Bucket::take_back_damaged(const re::Digest& digest) {
  const std::lock_guard lock(mutex_);
  return damaged_.erase(digest.hash()) != 0;
}

}  // namespace kiln
