#pragma once

#include "common/base/memo.h"
#include "daemon/worker/cas/blob_fetcher.h"
#include "daemon/worker/toolchains/toolchains.h"

namespace kiln {

// Checked Directory messages, which the actions of one build mostly share.
using DirectoryMemo = Memo<std::shared_ptr<const re::Directory>>;

// An action's inputs, within the limits, and with names that are safe to create.
class ActionInputs {
 public:
  // Has `fetcher` fetch every blob but the installed ones. Usable only if none was missing.
  ActionInputs(re::Digest root, BlobFetcher& fetcher, const Toolchains& toolchains, DirectoryMemo& memo);

  const re::Directory& root() const { return directory(root_); }
  const re::Directory& directory(const re::Digest& digest) const { return *directories_.at(name_of(digest)); }
  // Null for a blob of the cache.
  const Toolchains::File* installed(const re::Digest& digest) const;
  // Null unless its kToolDirectory holds exactly the files of an installed tool.
  const Toolchains::Tool* installed_tool() const { return tool_; }
  // Throws MissingBlobs if an installed file has changed by now.
  void require_unchanged() const;
  // The names of its compiler programs, which tell what kind of work this is.
  const std::string& tools() const { return tools_; }

 private:
  struct Census;
  void load_directories(BlobFetcher& fetcher, DirectoryMemo& memo);
  void count(const re::Digest& digest, size_t depth, size_t path_bytes, Census& census) const;
  bool list_files(const re::Digest& digest, const std::string& path, Toolchains::Listing& files) const;

  re::Digest root_;
  std::unordered_map<std::string, std::shared_ptr<const re::Directory>> directories_;  // Null if missing.
  std::unordered_map<std::string, const Toolchains::File*> installed_;
  const Toolchains::Tool* tool_ = nullptr;
  std::string tools_;
};

}  // namespace kiln
