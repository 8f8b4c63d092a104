#pragma once

#include <memory>
#include <string>

#include "common/blob_file.h"

namespace kiln {

// Compressed files named by their contents. The launcher reads them directly.
class BlobStore {
 public:
  // A blob that is written out but not yet in its place.
  struct Staged {
    std::unique_ptr<AtomicFile> file;
    Digest digest;
    uint64_t disk_size = 0;
  };

  explicit BlobStore(const std::string& store_directory);

  const std::string& directory() const { return directory_; }
  Staged stage(const Source& source, uint64_t size) const;
  void commit(Staged& blob) const;
  bool contains(const Digest& digest) const;
  void remove(const Digest& digest) const;

  // Takes every blob away at once, and returns a directory for the caller to delete at leisure.
  std::string detach_all() const;

 private:
  std::string directory_;
  std::string scratch_;
};

}  // namespace kiln
