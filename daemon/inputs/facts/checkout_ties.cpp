#include "daemon/inputs/facts/checkout_ties.h"

#include "daemon/inputs/files/file_digests.h"

namespace kiln {

RootSearch::RootSearch(const PathMap& path_map, RootSet inner, const Strings& marks)
    : search_(list_patterns(path_map, inner, marks)) {}

Strings RootSearch::list_patterns(const PathMap& path_map, RootSet inner, Strings patterns) {
  for (size_t index = 0; index < path_map.directories().size(); ++index) {
    for (std::string& spelling : path_map.spellings(index)) {
      paths_.emplace_back(patterns.size(), root_bit(index));
      patterns.push_back(std::move(spelling));
    }
    if ((inner & root_bit(index)) == 0) continue;
    for (const char opening : {'"', '<', '/', '\0'}) {
      names_.emplace_back(patterns.size(), root_bit(index));
      patterns.push_back(opening + std::string(base_name(path_map.directories()[index])) + '/');
    }
  }
  return patterns;
}

RootSet RootSearch::found(const Owners& owners) const {
  RootSet roots = 0;
  for (const auto& [pattern, root] : owners) roots |= search_.has_found(pattern) ? root : 0;
  return roots;
}

RootSet roots_below(const PathMap& path_map, const std::set<std::string>& directories) {
  RootSet roots = 0;
  for (size_t index = 0; index < path_map.directories().size(); ++index) {
    const std::string_view parent = parent_of(path_map.directories()[index]);
    const auto is_above = [&](const std::string& directory) {
      return directory == "/" || is_within(parent, directory);
    };
    if (std::ranges::any_of(directories, is_above)) roots |= root_bit(index);
  }
  return roots;
}

RootMentions::Answer RootMentions::in_file(const HashedFile& file, const PathMap& path_map, RootSet inner) {
  Hasher question;
  question.add(file.contents.view());
  for (const std::string& root : path_map.directories()) question.add_field(root);
  question.add_field(std::to_string(inner));
  if (const std::optional<Answer> answer = answers_.find(question.finish())) return *answer;
  RootSearch search(path_map, inner);
  read_verified(file.path, file.contents, [&](std::string_view chunk) { search.feed(chunk); });
  const Answer answer{search.by_path(), search.by_name()};
  answers_.remember(question.finish(), answer);
  return answer;
}

}  // namespace kiln
