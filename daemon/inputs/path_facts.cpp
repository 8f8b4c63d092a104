#include "daemon/inputs/path_facts.h"

#include "common/text.h"

namespace kiln {

Digest listing_digest(const std::string& directory) {
  Hasher hasher;
  for (const DirectoryEntry& entry : list_directory(directory)) hasher.add_field(entry.name);
  return hasher.finish();
}

PathFacts::PathFacts() { targets_["/"] = {Kind::Directory, "/"}; }

const PathFacts::Target& PathFacts::resolve(const std::string& path) {
  const Target& target = walk(path, 0);
  if (target.kind == Kind::Directory) need(target.path);
  return target;
}

const PathFacts::Target& PathFacts::walk(const std::string& path, int links) {
  if (const auto known = targets_.find(path); known != targets_.end()) return known->second;
  const Target& parent = walk(std::string(parent_of(path)), links);
  const std::string_view name = base_name(path);
  Target target;
  if (parent.kind != Kind::Directory) {
    target.kind = parent.kind == Kind::Special ? Kind::Special : Kind::Absent;
  } else if (name == "..") {
    need(parent.path);
    target = walk(std::string(parent_of(parent.path)), links);
  } else if (parent.path != parent_of(path)) {
    target = walk(join_path(parent.path, name), links);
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
  Directory& directory = directories_[parent.path];
  const std::optional<Stamp> stamp = own_stamp_of(path);
  if (!stamp) {
    directory.absent.append(name).push_back('\0');
    return {};
  }
  if (stamp->is_directory()) {
    directories_.try_emplace(path);
    return {Kind::Directory, path, *stamp};
  }
  need(parent.path);
  if (stamp->is_link()) {
    const std::string target = link_target(path).value_or("");
    directory.links.append(name).append(1, '\0').append(target).push_back('\0');
    last_link_change_ns_ = std::max(last_link_change_ns_, stamp->changed_ns);
    return walk(absolute_path(parent.path, target), links + 1);
  }
  if (!stamp->is_regular()) return {Kind::Special, path, *stamp};
  return directory.files.emplace(name, File{{Kind::File, path, *stamp}}).first->second.target;
}

void PathFacts::need(const std::string& directory) {
  if (!std::exchange(directories_[directory].needed, true)) need(std::string(parent_of(directory)));
}

PathFacts::File& PathFacts::file(const Target& target) {
  return directories_.at(std::string(parent_of(target.path))).files.find(base_name(target.path))->second;
}

void PathFacts::add_listing(const Target& directory) {
  directories_[directory.path].listing = listing_digest(directory.path).raw();
}

std::vector<PathFacts::File*> PathFacts::files() {
  std::vector<File*> files;
  for (auto& [path, directory] : directories_) {
    for (auto& [name, file] : directory.files) files.push_back(&file);
  }
  return files;
}

void PathFacts::write_to(pb::Inputs& inputs) const {
  for (const auto& [path, directory] : directories_) {
    pb::Directory& record = *inputs.add_directories();
    record.set_path(path);
    record.set_absent(directory.absent);
    record.set_links(directory.links);
    record.set_listing(directory.listing);
    record.set_may_be_missing(!directory.needed);
    for (const auto& [name, file] : directory.files) {
      record.mutable_files()->append(name).push_back('\0');
      record.mutable_digests()->append(file.digest.view());
      const int flags = (file.target.stamp.is_executable() ? pb::EXECUTABLE : pb::PLAIN) |
                        (file.timed ? pb::TIMED : pb::PLAIN) | (file.twin ? pb::TWIN : pb::PLAIN);
      record.mutable_flags()->push_back(static_cast<char>(flags));
      if (file.timed) record.add_modified_s(file.target.stamp.modified_ns / kSecondNs);
    }
  }
}

}  // namespace kiln
