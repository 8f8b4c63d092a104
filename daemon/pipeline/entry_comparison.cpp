#include "daemon/pipeline/entry_comparison.h"

#include <array>
#include <map>
#include <set>

#include "common/base/digest.h"
#include "common/os/files.h"
#include "daemon/compilers/tools/variables.h"
#include "daemon/inputs/review/path_kinds.h"

namespace kiln {
namespace {

using Values = std::map<std::string, std::string>;

std::string short_digest(std::string_view raw) {
  return raw.size() == sizeof(Digest) ? Digest::from_raw(raw).hex().substr(0, 12) : "";
}

// An entry, by name.
struct Facts {
  Facts(const pb::Entry& entry, const PathMap& path_map) {
    for (const pb::KeyPart& part : entry.key_parts()) add(part, path_map.to_local(part.text()));
    for (const pb::Directory& directory : entry.inputs().directories())
      add(directory, path_map.to_local(directory.path()));
    for (const pb::Variable& variable : entry.inputs().variables()) {
      const bool is_hidden = variable.has_value_digest() && variable.value().empty();
      hidden_variables[variable.name()] =
          is_hidden ? "#" + short_digest(variable.value_digest()) : variable.value();
    }
    for (const auto& program : entry.inputs().path_search().programs())
      programs[program.name()] = trimmed(replace_all(path_map.to_local(program.found()), {"\0", 1}, " "));
    for (const pb::LibrarySearch& search : entry.inputs().library_searches())
      searches[search.variable()] = '#' + short_digest(search.found_digest());
  }

  void add(const pb::KeyPart& part, const std::string& text) {
    const size_t sign = text.find('=');
    if (part.name() == "argument") {
      arguments.push_back(text);
    } else if (part.name() == "variable") {
      variables[text.substr(0, sign)] = text.substr(sign + 1);
    } else {
      parts[part.name()] += text;
    }
  }

  void add(const pb::Directory& directory, const std::string& folder) {
    for (const std::string_view name : split(directory.absent(), '\0')) {
      if (!name.empty()) absent.insert(join_path(folder, name));
    }
    const std::vector<std::string_view> pairs = split(directory.links(), '\0');
    for (size_t at = 0; at + 1 < pairs.size(); at += 2) links[join_path(folder, pairs[at])] = pairs[at + 1];
    const std::vector<std::string_view> names = split(directory.files(), '\0');
    const size_t count =
        std::min({names.size(), directory.flags().size(), directory.digests().size() / sizeof(Digest)});
    for (size_t index = 0, timed = 0; index < count; ++index) {
      const std::string path = join_path(folder, names[index]);
      files[path] =
          short_digest(std::string_view(directory.digests()).substr(index * sizeof(Digest), sizeof(Digest)));
      if ((directory.flags()[index] & pb::EXECUTABLE) != 0) executables.insert(path);
      if ((directory.flags()[index] & pb::TIMED) != 0 && timed < static_cast<size_t>(directory.times_size()))
        times[path] = std::to_string(directory.times(static_cast<int>(timed++)));
    }
  }

  // Also if a directory above it is.
  bool lacks(std::string_view path) const {
    for (; parent_of(path) != path; path = parent_of(path)) {
      if (absent.contains(std::string(path))) return true;
    }
    return false;
  }

  Strings arguments;
  Values parts, variables, hidden_variables, programs, searches, files, times, links;
  std::set<std::string> absent, executables;
};

class Comparison {
 public:
  Comparison(const pb::Entry& before, const pb::Entry& after, std::string source, const PathMap& path_map,
             const PathMap& old_map)
      : old_inputs_(before.inputs()),
        new_inputs_(after.inputs()),
        old_(before, old_map),
        new_(after, path_map),
        source_(std::move(source)) {}

  Changes run() && {
    compare_part("base_dir", "setting", "base_dir");
    compare_part("compiler", "tool", "the compiler");
    if (!compare_part("directory", "directory", "the working directory"))
      compare_part("PWD", "variable", "PWD");
    compare_variables();
    if (!compare_arguments()) compare_part("response file", "flag", "a response file's text");
    compare_part("extension", "flag", "the output's extension");
    compare_part("source", "source", source_);
    for (const char* property : {"cpu", "gpu", "code page"}) {
      if (old_.parts.contains(property) && new_.parts.contains(property))
        compare_part(property, "machine", property);
    }
    compare_files();
    compare_common(old_.links, new_.links, "symlink");
    compare_hidden_variables();
    compare_common(old_.searches, new_.searches, "variable");
    for (const auto& [name, before, after] :
         {std::tuple("cpu", &old_inputs_.processor(), &new_inputs_.processor()),
          std::tuple("host", &old_inputs_.host(), &new_inputs_.host())}) {
      if (!before->empty() && !after->empty() && *before != *after && !old_.parts.contains(name))
        add("machine", name, '#' + short_digest(*before), '#' + short_digest(*after));
    }
    if (old_inputs_.path_search().path_digest() != new_inputs_.path_search().path_digest())
      compare_common(old_.programs, new_.programs, "tool");
    if (old_inputs_.has_terminal() && new_inputs_.has_terminal() &&
        old_inputs_.terminal() != new_inputs_.terminal())
      add("terminal", "its widths", old_inputs_.terminal(), new_inputs_.terminal());
    if (changes_.empty() && !compare_part("roots", "directory", "the number of roots"))
      compare_part("root", "checkout", "a macro, a variable or a prefix map, which names it");
    return std::move(changes_);
  }

 private:
  void add(std::string_view kind, std::string_view name, std::string_view before, std::string_view after) {
    add_change(changes_, kind, name, before, after);
  }

  bool compare_part(const char* part, const char* kind, std::string_view name) {
    if (old_.parts[part] == new_.parts[part]) return false;
    add(kind, name, old_.parts[part], new_.parts[part]);
    return true;
  }

  void compare_common(const Values& before, const Values& after, const char* kind) {
    for (const auto& [name, value] : before) {
      const auto other = after.find(name);
      if (other != after.end() && other->second != value) add(kind, name, value, other->second);
    }
  }

  void compare_variables() {
    for (const auto& [name, value] : old_.variables) new_.variables.try_emplace(name);
    for (const auto& [name, after] : new_.variables) {
      const std::string& before = old_.variables[name];
      if (before == after) continue;
      add("variable", name, before, after);
      if (name.starts_with("NVCC_"))
        flags_in_variables_.append(" ").append(before).append(" ").append(after).append(" ");
    }
  }

  // An entry lists only those of them that were set, so with equal readers a missing one was unset.
  void compare_hidden_variables() {
    if (!old_inputs_.variable_readers().empty() &&
        old_inputs_.variable_readers() == new_inputs_.variable_readers()) {
      for (auto [from, to] : {std::pair(&old_, &new_), std::pair(&new_, &old_)}) {
        for (const auto& [name, value] : from->hidden_variables) {
          if (!contains(presentation_variables(), name) && !counts_by_effect(name))
            to->hidden_variables.try_emplace(name);
        }
      }
    }
    std::erase_if(old_.hidden_variables,
                  [&](const auto& variable) { return new_.variables.contains(variable.first); });
    compare_common(old_.hidden_variables, new_.hidden_variables, "variable");
  }

  // With the option before it, if it is a value.
  std::string words_only_in(const Strings& words, const Strings& others) const {
    std::multiset<std::string_view> unmatched(others.begin(), others.end());
    std::string text;
    for (size_t at = 0, after_last = 0; at < words.size(); ++at) {
      if (!unmatched.extract(words[at]).empty() || has_text(flags_in_variables_, ' ' + words[at] + ' '))
        continue;
      if (at > after_last && !words[at].starts_with('-') && words[at - 1].starts_with('-'))
        text += words[at - 1] + ' ';
      text += words[at] + ' ';
      after_last = at + 1;
    }
    return std::string(trimmed(text));
  }

  bool compare_arguments() {
    if (old_.arguments == new_.arguments) return false;
    const std::string removed = words_only_in(old_.arguments, new_.arguments);
    const std::string added = words_only_in(new_.arguments, old_.arguments);
    if (!removed.empty() || !added.empty()) {
      add("flag", added.empty() ? removed : added, removed, added);
    } else if (flags_in_variables_.empty()) {
      const auto [first, second] = std::ranges::mismatch(old_.arguments, new_.arguments);
      add("flag", "their order", *first, *second);
    }
    return true;
  }

  const char* kind_of(const std::string& path) const {
    constexpr std::array kHeaders = {"",     ".h",   ".hh",  ".hpp", ".hxx", ".cuh",
                                     ".inl", ".inc", ".ipp", ".tcc", ".def"};
    const std::string extension = lower_case(extension_of(path));
    const bool is_program = extension == kProgramSuffix && new_.executables.contains(path);
    if (is_program || has_library_name(path) || contains(std::array{".exe", ".dll", ".bc"}, extension))
      return "tool";
    return contains(kHeaders, extension) ? "header" : "input";
  }

  void compare_files() {
    for (const auto& [path, digest] : new_.files) {
      const auto old_file = old_.files.find(path);
      const bool is_tool = std::string_view(kind_of(path)) == "tool";
      if (old_file == old_.files.end()) {
        if (old_.lacks(path)) add(is_tool ? "tool" : "new_header", path, "", digest);
      } else if (old_file->second != digest) {
        if (!is_same_path(path, source_)) add(kind_of(path), path, old_file->second, digest);
      } else if (old_.times.contains(path) && new_.times.contains(path) &&
                 old_.times[path] != new_.times[path]) {
        add("source_time", path, old_.times[path], new_.times[path]);
      }
    }
    for (const auto& [path, digest] : old_.files) {
      if (new_.lacks(path) && !lstat_file(path)) add("deleted_header", path, digest, "");
    }
  }

  const pb::Inputs& old_inputs_;
  const pb::Inputs& new_inputs_;
  Facts old_;
  Facts new_;
  const std::string source_;
  std::string flags_in_variables_;
  Changes changes_;
};

}  // namespace

void add_change(Changes& changes, std::string_view kind, std::string_view name, std::string_view before,
                std::string_view after) {
  constexpr int kMaxChanges = 20;
  constexpr size_t kMaxText = 1000;
  if (changes.size() == kMaxChanges) return;
  pb::Change& change = *changes.Add();
  change.set_kind(std::string(kind));
  change.set_name(std::string(name.substr(0, kMaxText)));
  change.set_before(std::string(before.substr(0, kMaxText)));
  change.set_after(std::string(after.substr(0, kMaxText)));
}

Changes changes_between(const pb::Entry& before, const pb::Entry& after, const std::string& source,
                        const PathMap& path_map, const PathMap& old_map) {
  return Comparison(before, after, source, path_map, old_map).run();
}

std::string base_dir_of(const pb::Entry& entry) {
  const auto part = std::ranges::find(entry.key_parts(), "base_dir", &pb::KeyPart::name);
  return part == entry.key_parts().end() ? "" : part->text();
}

void blame_other_checkout(Changes& changes) {
  for (pb::Change& change : changes) {
    if (change.kind().ends_with("header")) change.set_kind("other_checkout");
  }
}

}  // namespace kiln
