#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "common/formats/blob_file.h"

namespace kiln {

struct TooLarge : std::runtime_error {
  TooLarge() : runtime_error("a file would take over half of max_size") {}
};

// Nothing unless `name` is a blob's path within the directory.
std::optional<Digest> blob_named(std::string_view name);

// Compressed files named by their contents. The launcher reads them directly.
class BlobStore {
 public:
  // A blob that is written out but not yet in its place.
  struct Staged {
    std::unique_ptr<AtomicFile> file;
    Digest digest;
    uint64_t disk_size = 0;
  };

  static constexpr int kFolders = 256;
  static constexpr uint64_t kBlock = 4096;
  static constexpr uint64_t kSizeOfFolders = kFolders * kBlock;

  explicit BlobStore(const std::string& store_directory);

  // Whether the last daemon got as far as close().
  bool was_closed() const { return was_closed_; }
  void close() const;
  bool is_open() const { return stat_file(scratch_).has_value(); }

  const std::string& directory() const { return directory_; }
  // Throws TooLarge past `max_disk_size`.
  Staged stage(const Source& source, uint64_t size, uint64_t max_disk_size) const;
  void commit(Staged& blob) const;
  bool contains(const Digest& digest) const;
  uint64_t disk_size(const Digest& digest) const;
  bool remove(const Digest& digest) const;
  std::vector<Digest> list_folder(int number) const;

  // Takes every blob away at once, and returns a directory for the caller to delete at leisure.
  std::string detach_all() const;

 private:
  std::string directory_;
  std::string scratch_;
  bool was_closed_;
};

}  // namespace kiln
