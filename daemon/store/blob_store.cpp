#include "daemon/store/blob_store.h"

#include <fmt/format.h>

#include <charconv>
#include <filesystem>

#include "common/base/text.h"

namespace kiln {

namespace {

uint64_t in_whole_blocks(uint64_t size) {
  return (size + BlobStore::kBlock - 1) / BlobStore::kBlock * BlobStore::kBlock;
}

}  // namespace

std::optional<Digest> blob_named(std::string_view name) {
  const std::string hex = replace_all(name, "/", "");
  Digest digest;
  if (hex.size() != 2 * digest.bytes.size()) return std::nullopt;
  for (size_t index = 0; index < digest.bytes.size(); ++index) {
    uint8_t byte = 0;
    std::from_chars(&hex[2 * index], &hex[2 * index + 2], byte, 16);
    digest.bytes[index] = static_cast<char>(byte);
  }
  return blob_path("", digest).substr(1) == name ? std::optional(digest) : std::nullopt;
}

BlobStore::BlobStore(const std::string& store_directory)
    : directory_(store_directory + "/blobs"),
      scratch_(store_directory + "/scratch"),
      was_closed_(!is_open()) {
  std::filesystem::remove_all(scratch_);  // Left by a daemon that was killed.
  make_private_directory(scratch_);
  make_private_directory(directory_);
}

void BlobStore::close() const {
  std::error_code still_in_use;
  std::filesystem::remove(scratch_, still_in_use);
}

BlobStore::Staged BlobStore::stage(const Source& source, uint64_t size, uint64_t max_disk_size) const {
  Staged blob{std::make_unique<AtomicFile>(scratch_ + "/blob")};
  blob.digest = compress_blob(source, size, [&](std::string_view bytes) {
    blob.file->write(bytes);
    blob.disk_size += bytes.size();
    if (blob.disk_size > max_disk_size) throw TooLarge();
  });
  blob.disk_size = in_whole_blocks(blob.disk_size);
  return blob;
}

void BlobStore::commit(Staged& blob) const {
  // Also over an existing blob, which mends a damaged one.
  const std::string path = blob_path(directory_, blob.digest);
  make_private_directory(std::string(parent_of(path)));
  blob.file->commit_as(path);
}

bool BlobStore::contains(const Digest& digest) const {
  return stat_file(blob_path(directory_, digest)).has_value();
}

uint64_t BlobStore::disk_size(const Digest& digest) const {
  return in_whole_blocks(stat_file(blob_path(directory_, digest)).value_or(FileStat{}).size);
}

bool BlobStore::remove(const Digest& digest) const {
  std::error_code already_gone;
  return std::filesystem::remove(blob_path(directory_, digest), already_gone);
}

std::vector<Digest> BlobStore::list_folder(int number) const {
  const std::string folder = fmt::format("{:02x}", number);
  std::vector<Digest> digests;
  for (const DirectoryEntry& file : list_directory(join_path(directory_, folder))) {
    if (const std::optional<Digest> digest = blob_named(folder + '/' + file.name)) digests.push_back(*digest);
  }
  return digests;
}

std::string BlobStore::detach_all() const {
  std::string detached = scratch_ + '/' + unique_name();
  make_private_directory(directory_);
  std::filesystem::rename(directory_, detached);
  make_private_directory(directory_);
  return detached;
}

}  // namespace kiln
