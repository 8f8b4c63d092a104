#include "daemon/store/blob_store.h"

#include <filesystem>

#include "common/text.h"

namespace kiln {

BlobStore::BlobStore(const std::string& store_directory)
    : directory_(store_directory + "/blobs"), scratch_(store_directory + "/scratch") {
  std::filesystem::remove_all(scratch_);  // Left by a daemon that was killed.
  make_private_directory(scratch_);
  make_private_directory(directory_);
}

BlobStore::Staged BlobStore::stage(const Source& source, uint64_t size) const {
  constexpr uint64_t kBlock = 4096;
  Staged blob{std::make_unique<AtomicFile>(scratch_ + "/blob")};
  blob.digest = compress_blob(source, size, [&](std::string_view bytes) {
    blob.file->write(bytes);
    blob.disk_size += bytes.size();
  });
  blob.disk_size = (blob.disk_size + kBlock - 1) / kBlock * kBlock;
  return blob;
}

void BlobStore::commit(Staged& blob) const {
  // Also over an existing blob, which mends a damaged one.
  const std::string path = blob_path(directory_, blob.digest);
  make_private_directory(std::string(parent_of(path)));
  blob.file->commit_as(path);
}

bool BlobStore::contains(const Digest& digest) const {
  return stamp_of(blob_path(directory_, digest)).has_value();
}

void BlobStore::remove(const Digest& digest) const {
  std::error_code already_gone;
  std::filesystem::remove(blob_path(directory_, digest), already_gone);
}

std::string BlobStore::detach_all() const {
  std::string detached = scratch_ + "/cleared-" + std::to_string(wall_clock_ns());
  make_private_directory(directory_);
  std::filesystem::rename(directory_, detached);
  make_private_directory(directory_);
  return detached;
}

}  // namespace kiln
