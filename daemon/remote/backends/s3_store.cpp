#include "daemon/remote/backends/s3_store.h"

#include "daemon/reapi/blob_stream.h"
#include "daemon/reapi/in_parallel.h"

namespace kiln {
namespace {

bool is_blob(const ObjectId& id) { return id.kind == ObjectId::Kind::Blob; }

std::string key_of(const ObjectId& id) {
  if (!is_well_formed(id.digest)) throw BadBlob("a digest is malformed");
  return (is_blob(id) ? "cas/" : "ac/") + id.digest.hash();
}

void for_each_index(size_t count, const std::function<void(size_t)>& request) {
  std::vector<std::function<void()>> jobs;
  jobs.reserve(count);
  for (size_t index = 0; index < count; ++index) jobs.emplace_back([&, index] { request(index); });
  in_parallel(jobs);
}

}  // namespace

void S3Store::get(const std::vector<ObjectId>& ids, const Receive& receive) {
  for_each_index(ids.size(), [&](size_t index) {
    const ObjectId& id = ids[index];
    receive(index,
            [&](const Sink& sink) { is_blob(id) ? receive_blob(id, sink) : receive_result(id, sink); });
  });
}

std::vector<bool> S3Store::has(const std::vector<ObjectId>& ids) {
  std::vector<std::atomic<bool>> answers(ids.size());
  for_each_index(ids.size(), [&](size_t index) { answers[index] = client_.has(key_of(ids[index])); });
  return {answers.begin(), answers.end()};
}

void S3Store::put(const std::vector<Object>& objects) {
  for_each_index(objects.size(), [&](size_t index) {
    const Object& object = objects[index];
    is_blob(object.id) ? send_blob(object) : client_.put(key_of(object.id), bytes_of(object.source));
  });
}

void S3Store::receive_result(const ObjectId& id, const Sink& sink) {
  const std::optional<std::string> bytes = client_.get_small(key_of(id), patience_);
  if (!bytes) throw StoreError(Fault::NotFound, name_of(id.digest) + " has no result");
  sink(*bytes);
}

void S3Store::receive_blob(const ObjectId& id, const Sink& sink) {
  const std::string key = key_of(id);
  try {
    BlobReceiver receiver(id.digest, true, sink);
    const bool is_there = client_.get(key, patience_, [&](std::string_view bytes) {
      received_ += bytes.size();
      receiver.add(bytes);
    });
    if (!is_there) throw StoreError(Fault::NotFound, name_of(id.digest) + " is gone");
    receiver.finish();
  } catch (const BadBlob&) {
    const std::lock_guard lock(mutex_);
    damaged_.insert(id.digest.hash());
    throw;
  }
}

void S3Store::send_blob(const Object& blob) {
  if (!take_back_damaged(blob.id.digest) && client_.has(key_of(blob.id))) return;
  std::string packed;  // The request's signature covers it, and its length comes first.
  compress_for_wire(blob.source, blob.id.digest.size_bytes(),
                    [&](std::string_view bytes) { packed += bytes; });
  client_.put(key_of(blob.id), packed);
  sent_ += packed.size();
}

bool S3Store::take_back_damaged(const re::Digest& digest) {
  const std::lock_guard lock(mutex_);
  return damaged_.erase(digest.hash()) != 0;
}

}  // namespace kiln
