#include "daemon/inputs/path_facts.h"

#include "common/text.h"

namespace kiln {

Digest listing_digest(const std::string& directory) {
  Hasher hasher;
  for (const DirectoryEntry& entry : list_directory(directory)) hasher.add_field(entry.name);
  return hasher.finish();
}

PathFacts::PathFacts() { targets_["/"] = {Kind::Directory, "/"}; }

const PathFacts::Target& PathFacts::resolve(const std::string& path, int links) {
  if (const auto known = targets_.find(path); known != targets_.end()) return known->second;
  const Target& parent = resolve(std::string(parent_of(path)), links);
  const std::string_view name = base_name(path);
  Target target;
  if (parent.kind != Kind::Directory) {
    target.kind = parent.kind == Kind::Special ? Kind::Special : Kind::Absent;
  } else if (name == "..") {
    target = resolve(std::string(parent_of(parent.path)), links);
  } else if (parent.path != parent_of(path)) {
    target = resolve(join_path(parent.path, name), links);
  } else {
    target = step(parent, name, links);
  }
  return targets_.emplace(path, std::move(target)).first->second;
}

PathFacts::Target PathFacts::step(const Target& parent, std::string_view name, int links) {
  constexpr int kMaxLinks = 40;  // The kernel's limit.
  const std::string path = join_path(parent.path, name);
  // What these hold depends on who looks.
  if (path == "/proc" || path == "/sys" || links > kMaxLinks) return {Kind::Special};
  pb::Directory& directory = directories_[parent.path];
  const std::optional<Stamp> stamp = own_stamp_of(path);
  if (!stamp) {
    directory.mutable_absent()->append(name).push_back('\0');
    return {};
  }
  if (stamp->is_link()) {
    pb::Link& link = *directory.add_links();
    link.set_name(std::string(name));
    link.set_target(link_target(path).value_or(""));
    last_link_change_ns_ = std::max(last_link_change_ns_, stamp->changed_ns);
    return resolve(absolute_path(parent.path, link.target()), links + 1);
  }
  if (stamp->is_directory()) {
    directories_.try_emplace(path);
    return {Kind::Directory, path, *stamp};
  }
  if (!stamp->is_regular()) return {Kind::Special, path, *stamp};
  pb::File* file = files_[path] = directory.add_files();
  file->set_name(std::string(name));
  file->set_executable(stamp->is_executable());
  return {Kind::File, path, *stamp};
}

pb::File& PathFacts::file(const Target& target) { return *files_.at(target.path); }

void PathFacts::add_listing(const Target& directory) {
  directories_[directory.path].set_listing(listing_digest(directory.path).raw());
}

void PathFacts::for_each_file(const std::function<void(const Target&, pb::File&)>& visit) {
  for (auto& [path, directory] : directories_) {
    for (pb::File& file : *directory.mutable_files()) visit(targets_.at(join_path(path, file.name())), file);
  }
}

void PathFacts::move_into(pb::Inputs& inputs) {
  for (auto& [path, directory] : directories_) {
    directory.set_path(path);
    *inputs.add_directories() = std::move(directory);
  }
}

}  // namespace kiln
