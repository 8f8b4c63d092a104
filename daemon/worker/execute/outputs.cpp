#include "daemon/worker/execute/outputs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <unordered_set>

#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"
#include "daemon/worker/base/tree_walk.h"

namespace kiln {
namespace {

using Kind = DeclaredOutput::Kind;

[[noreturn]] void refuse_output(const std::string& name, const char* why) {
  throw RemoteError(grpc::FAILED_PRECONDITION, fmt::format("the output {} {}", name, why));
}

// No client could parse a message with other text.
std::string as_utf8(std::string text) {
  try {
    static_cast<void>(nlohmann::json(text).dump());
  } catch (const nlohmann::json::type_error&) {
    refuse_output(text, "is not UTF-8");
  }
  return text;
}

std::string target_of(const Handle& directory, const std::string& name) {
  const std::optional<std::string> target = link_target_in(directory, name);
  if (!target) refuse_output(name, kIsWindows ? "is a reparse point" : "cannot be read");
  return as_utf8(*target);
}

class Collector {
 public:
  Collector(const ActionRoot& root, DiskCache& cache, StoredBlobs& stored)
      : root_(root), cache_(cache), stored_(stored) {}

  void collect(const DeclaredOutput& output, re::ActionResult& result) {
    Handle parent = open_subdirectory(root_.inputs, ".");
    for (const std::string_view name : split(parent_of(output.path), '/'))
      parent = open_subdirectory(parent, std::string(name));
    const std::string name(output.path.empty() ? "." : base_name(output.path));
    const std::optional<FileStat> stamp = entry_in(parent, name);
    if (!stamp) return;
    if (stamp->is_link()) {
      re::OutputSymlink& link = output.kind == Kind::Any    ? *result.add_output_symlinks()
                                : output.kind == Kind::File ? *result.add_output_file_symlinks()
                                                            : *result.add_output_directory_symlinks();
      link.set_path(output.name);
      link.set_target(target_of(parent, name));
    } else if (stamp->is_directory()) {
      if (output.kind == Kind::File) refuse_output(output.name, "is a directory");
      re::OutputDirectory& directory = *result.add_output_directories();
      directory.set_path(output.name);
      *directory.mutable_tree_digest() = store_tree(parent, name);
    } else {
      if (output.kind == Kind::Directory) refuse_output(output.name, "is no directory");
      re::OutputFile& file = *result.add_output_files();
      file.set_path(output.name);
      file.set_is_executable(stamp->is_executable());
      *file.mutable_digest() = store_file(parent, name);
    }
  }

 private:
  re::Digest store(const Source& source) {
    const auto counted = [&](const Sink& sink) {
      source([&](std::string_view chunk) {
        bytes_ += static_cast<int64_t>(chunk.size());
        if (bytes_ > cache_.max_blob_size())
          refuse_as_too_much(fmt::format("the outputs take more than {} bytes", cache_.max_blob_size()));
        sink(chunk);
      });
    };
    return stored_.emplace_back(cache_.put(counted)).first;
  }

  re::Digest store_file(const Handle& directory, const std::string& name) {
    Handle file = open_file_in(directory, name);
    if (!file || !stat_file(file).is_regular()) refuse_output(name, "is no readable file");
    // The action may have renamed a directory that holds a mounted input.
    const auto mounted = root_.mounted_sources.find(stat_file(file).inode);
    if (mounted != root_.mounted_sources.end()) file = open_for_reading(mounted->second);
    return store([&](const Sink& sink) { read_chunks(file, sink); });
  }

  re::Digest store_tree(const Handle& parent, const std::string& name) {
    re::Tree tree;
    std::unordered_set<std::string> listed;
    *tree.mutable_root() = list(parent, name, 0, tree, listed);
    const std::string bytes = tree.SerializeAsString();
    if (std::cmp_greater(bytes.size(), kMaxMessageBytes)) refuse_as_too_much("an output's Tree is too large");
    return store([&](const Sink& sink) { sink(bytes); });
  }

  re::Directory list(const Handle& parent, const std::string& own_name, size_t depth, re::Tree& tree,
                     std::unordered_set<std::string>& listed) {
    if (depth > kMaxTreeDepth)
      refuse_as_too_much(fmt::format("an output is more than {} directories deep", kMaxTreeDepth));
    const Handle directory = open_subdirectory(parent, own_name);
    if (!directory || !open_subdirectory(directory, ".")) refuse_output(own_name, "cannot be read");
    re::Directory listing;
    for (const std::string& name : names_in(directory, kMaxTreeEntries)) {
      if (++entries_ > kMaxTreeEntries)
        refuse_as_too_much(fmt::format("there are more than {} outputs", kMaxTreeEntries));
      const FileStat stamp = entry_in(directory, name).value_or(FileStat());
      if (stamp.is_link()) {
        re::SymlinkNode& link = *listing.add_symlinks();
        link.set_name(as_utf8(name));
        link.set_target(target_of(directory, name));
      } else if (stamp.is_directory()) {
        re::Directory child = list(directory, name, depth + 1, tree, listed);
        re::DirectoryNode& node = *listing.add_directories();
        node.set_name(as_utf8(name));
        *node.mutable_digest() = sha256_of(child.SerializeAsString());
        if (listed.insert(node.digest().hash()).second) *tree.add_children() = std::move(child);
      } else {
        re::FileNode& file = *listing.add_files();
        file.set_name(as_utf8(name));
        file.set_is_executable(stamp.is_executable());
        *file.mutable_digest() = store_file(directory, name);
      }
    }
    return listing;
  }

  const ActionRoot& root_;
  DiskCache& cache_;
  StoredBlobs& stored_;
  int64_t bytes_ = 0;
  size_t entries_ = 0;
};

}  // namespace

void collect_outputs(const CheckedCommand& command, const ActionRoot& root, DiskCache& cache,
                     re::ActionResult& result, StoredBlobs& stored) {
  Collector collector(root, cache, stored);
  for (const DeclaredOutput& output : command.outputs) collector.collect(output, result);
}

}  // namespace kiln
