#include "daemon/worker/listen/results.h"

#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"
#include "daemon/worker/cas/stored_message.h"

namespace kiln {
namespace {

std::optional<std::string> read_if_present(DiskCache& cache, const re::Digest& digest) {
  const DiskCache::Pin pin = cache.pin(digest);
  return pin ? std::optional(cache.read(digest)) : std::nullopt;
}

bool has_files_of(DiskCache& cache, const re::Directory& directory) {
  return std::ranges::all_of(directory.files(), [&](const re::FileNode& file) {
    return is_well_formed(file.digest()) && cache.has(file.digest());
  });
}

bool has_tree(DiskCache& cache, const re::Digest& digest) {
  if (digest.size_bytes() > kMaxMessageBytes) return false;
  const std::optional<std::string> bytes = read_if_present(cache, digest);
  re::Tree tree;
  return bytes && parse_stored(*bytes, tree) && has_files_of(cache, tree.root()) &&
         std::ranges::all_of(tree.children(), [&](const auto& child) { return has_files_of(cache, child); });
}

}  // namespace

std::optional<re::ActionResult> find_complete_result(DiskCache& cache, const re::Digest& action) {
  std::optional<re::ActionResult> result = cache.find_result(action);
  if (!result) return std::nullopt;
  for (const re::OutputFile& file : result->output_files()) {
    if (!cache.has(file.digest())) return std::nullopt;
  }
  for (const re::OutputDirectory& directory : result->output_directories()) {
    if (!has_tree(cache, directory.tree_digest())) return std::nullopt;
  }
  if (result->has_stdout_digest() && !cache.has(result->stdout_digest())) return std::nullopt;
  if (result->has_stderr_digest() && !cache.has(result->stderr_digest())) return std::nullopt;
  return result;
}

void store_uploaded_result(DiskCache& cache, const re::Digest& action, re::ActionResult& result) {
  if (result.has_stdout_digest()) require_well_formed(result.stdout_digest());
  if (result.has_stderr_digest()) require_well_formed(result.stderr_digest());
  for (const re::OutputDirectory& directory : result.output_directories())
    require_well_formed(directory.tree_digest());
  for (re::OutputFile& file : *result.mutable_output_files()) {
    require_well_formed(file.digest());
    if (file.contents().empty()) continue;
    if (!is_same(cache.put([&](const Sink& sink) { sink(file.contents()); }).first, file.digest()))
      refuse_as_invalid("the contents of " + file.path() + " do not match its digest");
    file.clear_contents();
  }
  cache.put_result(action, result);
}

int64_t add_inline_contents(DiskCache& cache, InlineWishes wishes, re::ActionResult& result) {
  const int64_t room = kMaxInlineBytes - static_cast<int64_t>(result.ByteSizeLong());
  int64_t added = 0;
  const auto add = [&](const re::Digest& digest, std::string& contents) {
    if (digest.size_bytes() == 0 || digest.size_bytes() > room - added) return;
    contents = read_if_present(cache, digest).value_or("");
    added += digest.size_bytes();
  };
  if (wishes.standard_output) add(result.stdout_digest(), *result.mutable_stdout_raw());
  if (wishes.standard_error) add(result.stderr_digest(), *result.mutable_stderr_raw());
  std::ranges::sort(wishes.files);
  for (re::OutputFile& file : *result.mutable_output_files()) {
    if (std::ranges::binary_search(wishes.files, file.path())) add(file.digest(), *file.mutable_contents());
  }
  return added;
}

}  // namespace kiln
