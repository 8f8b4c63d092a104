#include "daemon/worker/execute/action_inputs.h"

#include <fmt/format.h>

#include <unordered_set>

#include "daemon/compilers/tools/toolchain_files.h"
#include "daemon/reapi/toolchain.h"
#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"
#include "daemon/worker/base/windows_names.h"

namespace kiln {
namespace {

constexpr int64_t kMaxRememberedBytes = 32 << 10;

void require_safe_names(const re::Directory& directory) {
  std::unordered_set<std::string> names;
  const auto check = [&](const std::string& name) {
    if (name.empty() || name == "." || name == ".." || name.size() > 255 || contains(name, '/') ||
        contains(name, '\0') || (kIsWindows && !is_plain_windows_name(name))) {
      refuse_as_invalid("an input cannot be named '" + name + "'");
    }
    if (!names.insert(folded_path(name)).second) refuse_as_invalid("two inputs are named '" + name + "'");
  };
  for (const re::FileNode& file : directory.files()) {
    check(file.name());
    require_well_formed(file.digest());
  }
  for (const re::DirectoryNode& child : directory.directories()) check(child.name());
  for (const re::SymlinkNode& link : directory.symlinks()) {
    check(link.name());
    if (kIsWindows)
      refuse_as_invalid("the input '" + link.name() + "' is a link, which Windows workers do not create");
    if (link.target().empty() || link.target().size() > kMaxPathBytes || contains(link.target(), '\0'))
      refuse_as_invalid("the link '" + link.name() + "' has no usable target");
  }
}

[[noreturn]] void refuse_depth() {
  refuse_as_invalid(fmt::format("the inputs are more than {} directories deep", kMaxTreeDepth));
}

}  // namespace

struct ActionInputs::Census {
  size_t entries = 0;
  int64_t bytes = 0;
  std::vector<const re::FileNode*> files;
};

ActionInputs::ActionInputs(re::Digest root, BlobFetcher& fetcher, const Toolchains& toolchains,
                           DirectoryMemo& memo)
    : root_(std::move(root)) {
  load_directories(fetcher, memo);
  Census census;
  count(root_, 0, 0, census);
  std::vector<re::Digest> blobs;
  for (const re::FileNode* file : census.files) {
    if (is_toolchain_file(file->name())) tools_ += file->name() + ' ';
    if (const Toolchains::File* installed = toolchains.find(file->digest())) {
      installed_.emplace(name_of(file->digest()), installed);
    } else {
      blobs.push_back(file->digest());
    }
  }
  fetcher.fetch(blobs);
  if (!kIsWindows || !directories_.at(name_of(root_))) return;
  Toolchains::Listing files;
  for (const re::DirectoryNode& child : directory(root_).directories()) {
    if (child.name() == kToolDirectory && list_files(child.digest(), "", files))
      tool_ = toolchains.find_tool(files);
  }
}

// False if there is more to the directory than its files tell.
bool ActionInputs::list_files(const re::Digest& digest, const std::string& path,
                              Toolchains::Listing& files) const {
  const std::shared_ptr<const re::Directory>& listing = directories_.at(name_of(digest));
  if (!listing || digest.size_bytes() == 0) return false;
  for (const re::FileNode& file : listing->files())
    files.emplace(folded_path(join_path(path, file.name())), name_of(file.digest()));
  return std::ranges::all_of(listing->directories(), [&](const re::DirectoryNode& child) {
    return list_files(child.digest(), join_path(path, child.name()), files);
  });
}

// Level by level, so that a remote CAS is asked once for each.
void ActionInputs::load_directories(BlobFetcher& fetcher, DirectoryMemo& memo) {
  int64_t bytes = 0;
  std::vector<re::Digest> level = {root_};
  for (size_t depth = 0; !level.empty(); ++depth) {
    if (depth > kMaxTreeDepth) refuse_depth();
    std::vector<re::Digest> unknown;
    std::vector<std::shared_ptr<const re::Directory>> loaded;
    for (const re::Digest& digest : level) {
      require_well_formed(digest);
      BlobFetcher::require_message_size(digest);
      const auto [place, is_new] = directories_.try_emplace(name_of(digest));
      if (!is_new) continue;
      bytes += digest.size_bytes();
      if (bytes > kMaxDirectoryBytes)
        refuse_as_invalid(fmt::format("the inputs' directories take more than {} bytes", kMaxDirectoryBytes));
      place->second = memo.find(digest_of(place->first)).value_or(nullptr);
      place->second ? loaded.push_back(place->second) : unknown.push_back(digest);
    }
    fetcher.fetch(unknown);
    for (const re::Digest& digest : unknown) {
      const auto parsed = std::make_shared<re::Directory>();
      if (!fetcher.parse(digest, *parsed)) continue;
      require_safe_names(*parsed);
      if (digest.size_bytes() <= kMaxRememberedBytes) memo.remember(digest_of(name_of(digest)), parsed);
      loaded.push_back(directories_[name_of(digest)] = parsed);
    }
    level.clear();
    for (const auto& parent : loaded) {
      for (const re::DirectoryNode& child : parent->directories()) level.push_back(child.digest());
    }
  }
}

// A directory may appear many times, so a few small messages can describe a huge tree.
void ActionInputs::count(const re::Digest& digest, size_t depth, size_t path_bytes, Census& census) const {
  if (depth > kMaxTreeDepth) refuse_depth();
  const std::shared_ptr<const re::Directory>& listing = directories_.at(name_of(digest));
  if (!listing) return;
  const auto note = [&](const std::string& name) {
    if (++census.entries > kMaxTreeEntries)
      refuse_as_invalid(fmt::format("there are more than {} inputs", kMaxTreeEntries));
    if (path_bytes + name.size() > kMaxPathBytes)
      refuse_as_invalid(fmt::format("an input's path is longer than {} bytes", kMaxPathBytes));
  };
  for (const re::FileNode& file : listing->files()) {
    note(file.name());
    if (file.digest().size_bytes() > kMaxInputBytes - census.bytes)
      refuse_as_invalid(fmt::format("the inputs take more than {} bytes", kMaxInputBytes));
    census.bytes += file.digest().size_bytes();
    census.files.push_back(&file);
  }
  for (const re::SymlinkNode& link : listing->symlinks()) note(link.name());
  for (const re::DirectoryNode& child : listing->directories()) {
    note(child.name());
    count(child.digest(), depth + 1, path_bytes + child.name().size() + 1, census);
  }
}

const Toolchains::File* ActionInputs::installed(const re::Digest& digest) const {
  const auto found = installed_.find(name_of(digest));
  return found == installed_.end() ? nullptr : found->second;
}

void ActionInputs::require_unchanged() const {
  std::vector<re::Digest> changed;
  for (const auto& [name, file] : installed_) {
    if (!file->is_unchanged()) changed.push_back(file->digest);
  }
  if (changed.empty() && tool_ != nullptr) changed = tool_->changed_files();
  if (!changed.empty()) throw MissingBlobs(std::move(changed));
}

}  // namespace kiln
