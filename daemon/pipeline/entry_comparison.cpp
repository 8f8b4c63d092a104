#include "daemon/pipeline/entry_comparison.h"

#include <array>
#include <map>
#include <set>

#include "common/base/digest.h"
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
  explicit Facts(const pb::Entry& entry) {
    for (const pb::KeyPart& part : entry.key_parts()) add(part);
    for (const pb::Directory& directory : entry.inputs().directories()) add(directory);
    for (const pb::Variable& variable : entry.inputs().variables())
      hidden_variables[variable.name()] =
          variable.has_value_digest() ? "#" + short_digest(variable.value_digest()) : "";
    for (const auto& program : entry.inputs().path_search().programs())
      programs[program.name()] = std::string(trimmed(replace_all(program.found(), {"\0", 1}, " ")));
  }

  void add(const pb::KeyPart& part) {
    const std::string& text = part.text();
    const size_t sign = text.find('=');
    if (part.name() == "argument") {
      arguments.push_back(text);
    } else if (part.name() == "variable") {
      variables[text.substr(0, sign)] = text.substr(sign + 1);
    } else {
      parts[part.name()] += text;
    }
  }

  void add(const pb::Directory& directory) {
    for (const std::string_view name : split(directory.absent(), '\0')) {
      if (!name.empty()) absent.insert(join_path(directory.path(), name));
    }
    const std::vector<std::string_view> pairs = split(directory.links(), '\0');
    for (size_t at = 0; at + 1 < pairs.size(); at += 2)
      links[join_path(directory.path(), pairs[at])] = pairs[at + 1];
    const std::vector<std::string_view> names = split(directory.files(), '\0');
    const size_t count =
        std::min({names.size(), directory.flags().size(), directory.digests().size() / sizeof(Digest)});
    for (size_t index = 0, timed = 0; index < count; ++index) {
      const std::string path = join_path(directory.path(), names[index]);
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
  Values parts, variables, hidden_variables, programs, files, times, links;
  std::set<std::string> absent, executables;
};

class Comparison {
 public:
  Comparison(const pb::Entry& before, const pb::Entry& after, const std::string& source,
             const PathMap& path_map)
      : old_inputs_(before.inputs()),
        new_inputs_(after.inputs()),
        old_(before),
        new_(after),
        source_(path_map.to_portable(source)),
        path_map_(path_map) {}

  Changes run() && {
    compare_part("compiler", "tool", "the compiler");
    if (!compare_part("directory", "directory", "the working directory"))
      compare_part("PWD", "variable", "PWD");
    if (!compare_part("roots", "directory", "the number of base directories") && changes_.empty())
      compare_part("root", "directory", "the base directories");
    compare_variables();
    if (!compare_arguments()) compare_part("response file", "flag", "a response file's text");
    compare_part("source", "source", source_);
    for (const char* property : {"cpu", "gpu", "code page"}) {
      if (old_.parts.contains(property) && new_.parts.contains(property))
        compare_part(property, "machine", property);
    }
    compare_files();
    compare_common(old_.links, new_.links, "symlink");
    compare_hidden_variables();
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
    return std::move(changes_);
  }

 private:
  void add(std::string_view kind, std::string_view name, std::string_view before, std::string_view after) {
    add_change(changes_, kind, path_map_.to_local(name), path_map_.to_local(before),
               path_map_.to_local(after));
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
          if (!contains(presentation_variables(), name)) to->hidden_variables.try_emplace(name);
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
      if (new_.lacks(path)) add("deleted_header", path, digest, "");
    }
  }

  const pb::Inputs& old_inputs_;
  const pb::Inputs& new_inputs_;
  Facts old_;
  Facts new_;
  const std::string source_;
  const PathMap& path_map_;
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
                        const PathMap& path_map) {
  return Comparison(before, after, source, path_map).run();
}

}  // namespace kiln
