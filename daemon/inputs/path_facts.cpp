#include "daemon/inputs/path_facts.h"

#include "common/text.h"

namespace kiln {

Digest listing_digest(const std::string& directory) {
  Hasher hasher;
  for (const DirectoryEntry& entry : list_directory(directory)) hasher.add_field(entry.name);
  return hasher.finish();
}

PathFacts::PathFacts(const Roots& roots) : roots_(roots) {
  for (const std::string& root : roots.directories()) {
    const std::optional<Stamp> stamp = own_stamp_of(root);
    if (stamp && stamp->is_directory()) targets_[root] = {Kind::Directory, root, *stamp};
  }
}

const PathFacts::Target& PathFacts::resolve(const std::string& path) {
  const Target& target = walk(path, 0);
  if (target.kind == Kind::Directory) need(target.path);
  return target;
}

const PathFacts::Target& PathFacts::walk(const std::string& path, int links) {
  if (const auto known = targets_.find(path); known != targets_.end()) return known->second;
  if (parent_of(path) == path) return targets_[path] = {Kind::Directory, path};
  const Target& parent = walk(std::string(parent_of(path)), links);
  const std::string_view name = base_name(path);
  Target target;
  if (parent.kind != Kind::Directory) {
    target.kind = parent.kind == Kind::Special ? Kind::Special : Kind::Absent;
  } else if (name == "..") {
    need(parent.path);
    crossed_a_root_ |= is_root(parent.path);
    target = walk(std::string(parent_of(parent.path)), links);
  } else if (parent.path != parent_of(path)) {
    crossed_a_root_ |= is_root(join_path(parent.path, name));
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
    const std::string next = absolute_path(parent.path, target);
    const std::optional<size_t> root = roots_.index_of(next);
    crossed_a_root_ |= root && (target.starts_with('/') || root != roots_.index_of(path));
    return walk(next, links + 1);
  }
  if (!stamp->is_regular()) return {Kind::Special, path, *stamp};
  return directory.files.emplace(name, File{{Kind::File, path, *stamp}}).first->second.target;
}

void PathFacts::need(const std::string& directory) {
  if (!std::exchange(directories_[directory].needed, true) && !is_root(directory))
    need(std::string(parent_of(directory)));
}

PathFacts::File& PathFacts::file(const Target& target) {
  return directories_.at(std::string(parent_of(target.path))).files.find(base_name(target.path))->second;
}

void PathFacts::add_listing(const Target& directory) {
  directories_[directory.path].listing = listing_digest(directory.path).raw();
}

std::optional<std::string> PathFacts::adopt(const pb::Directory& record, FileDigests& digests) {
  const std::string path = roots_.reveal(record.path());
  if (!record.may_be_missing() && resolve(path).path != path) return path;
  for (const std::string_view name : split(record.absent(), '\0')) {
    if (!name.empty() && resolve(join_path(path, name)).kind != Kind::Absent) return join_path(path, name);
  }
  const std::vector<std::string_view> links = split(record.links(), '\0');
  for (size_t index = 0; index + 1 < links.size(); index += 2) {
    const std::string link = join_path(path, links[index]);
    walk(link, 0);
    if (link_target(link) != links[index + 1]) return link;
  }
  const std::vector<std::string_view> names = split(record.files(), '\0');
  const auto* recorded_time = record.modified_s().data();
  for (size_t index = 0; index < record.flags().size(); ++index) {
    const std::string name = join_path(path, names[index]);
    const Target& target = resolve(name);
    const std::optional<Digest> digest = digests.of(name, target.stamp);
    if (target.path != name || !digest || digest->view() != digest_at(record, index)) return name;
    if ((record.flags()[index] & pb::TIMED) != 0) file(target).modified_s = *recorded_time++;
  }
  if (record.listing().empty()) return std::nullopt;
  add_listing(resolve(path));
  return directories_[path].listing == record.listing() ? std::nullopt : std::optional(path);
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
    record.set_path(roots_.hide(path));
    record.set_absent(directory.absent);
    record.set_links(directory.links);
    record.set_listing(directory.listing);
    record.set_may_be_missing(!directory.needed);
    for (const auto& [name, file] : directory.files) {
      record.mutable_files()->append(name).push_back('\0');
      record.mutable_digests()->append(file.digest.view());
      const int flags = (file.target.stamp.is_executable() ? pb::EXECUTABLE : pb::PLAIN) |
                        (file.modified_s ? pb::TIMED : pb::PLAIN) | (file.twin ? pb::TWIN : pb::PLAIN);
      record.mutable_flags()->push_back(static_cast<char>(flags));
      if (file.modified_s) record.add_modified_s(*file.modified_s);
    }
  }
}

}  // namespace kiln
