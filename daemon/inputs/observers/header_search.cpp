#include "daemon/inputs/observers/header_search.h"

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

namespace kiln {
namespace {

class Search {
 public:
  explicit Search(const HeaderSearch& given) : given_(given) {}

  HeaderSearch::Findings run() && {
    use(given_.source);
    for (const std::string& path : given_.listed) use(path);
    for (const std::string& name : given_.forced_includes) {
      files_[0].names.push_back({name, true, true});
      look(given_.working_directory, files_[0].names.back());
    }
    // Looking can add files, whose names lead to more.
    for (size_t done = 0; done < files_.size();) {
      for (; done < files_.size(); ++done) look_for_names(files_[done]);
      for (size_t index = 0; index < done; ++index) look_for_file(files_[index]);
      find_includers();
      for (size_t index = 0; index < done; ++index) look_beside_includers(files_[index]);
    }
    HeaderSearch::Findings findings;
    for (const auto& [folded, place] : places_)
      (place.is_used  ? findings.used
       : place.exists ? findings.passed_over
                      : findings.absent)
          .push_back(place.path);
    return findings;
  }

 private:
  struct Place {
    std::string path;
    bool exists = false;
    bool is_used = false;
  };
  struct File {
    std::string path;
    std::vector<IncludeScan::Name> names;
    bool includes_by_macro = false;
    std::vector<IncludeScan::Name> not_beside;  // Quoted names that its own directory lacks.
    std::set<std::string> includer_directories;
  };

  Place& place_of(const std::string& path) {
    const auto [place, is_new] = places_.try_emplace(folded_path(path));
    if (is_new) place->second = {path, given_.is_file(path)};
    return place->second;
  }

  void use(const std::string& path) {
    Place& place = place_of(path);
    if (!place.exists && !files_.empty()) return;
    if (std::exchange(place.is_used, true)) return;
    const std::shared_ptr<const IncludeScan> scan = given_.scan(path);
    files_.push_back({path, scan->names, scan->includes_by_macro});
  }

  bool look(std::string_view directory, const IncludeScan::Name& name) {
    const std::string path = absolute_path(directory, name.text);
    Place& place = place_of(path);
    if (place.exists && given_.uses_all) use(path);
    place.is_used |= place.exists && !name.is_included;
    return place.exists;
  }

  void look_in_directories(const IncludeScan::Name& name) {
    if (!searched_.emplace(name.text, name.is_included).second) return;
    for (const std::string& directory : given_.directories) look(directory, name);
  }

  void look_for_names(File& file) {
    for (const IncludeScan::Name& name : file.names) {
      if (name.is_quoted && !look(parent_of(file.path), name)) file.not_beside.push_back(name);
      look_in_directories(name);
    }
  }

  // A macro may have spelled its name.
  void look_for_file(const File& file) {
    for (std::string& name : names_for(file.path)) look_in_directories({std::move(name), false, true});
  }

  Strings names_for(const std::string& path) const {
    Strings names;
    const std::string folded = folded_path(path);
    for (const std::string& directory : folded_directories_) {
      if (is_within(folded, directory) && folded.size() == path.size() && path.size() > directory.size())
        names.push_back(path.substr(directory.size() + 1));
    }
    return names;
  }

  // Goes by base names, and so finds too many rather than too few.
  void find_includers() {
    std::unordered_map<std::string, std::vector<File*>> by_name;
    for (File& file : files_) by_name[folded_path(base_name(file.path))].push_back(&file);
    std::vector<std::pair<const File*, File*>> inclusions;
    std::set<const File*> named = {&files_[0]};
    for (const File& file : files_) {
      for (const IncludeScan::Name& name : file.names) {
        for (File* included : by_name[folded_path(base_name(name.text))]) {
          inclusions.emplace_back(&file, included);
          if (name.is_included) named.insert(included);
        }
      }
    }
    for (File& file : files_) {
      for (File& other : files_) {
        if (!file.includes_by_macro) break;
        if (named.contains(&other)) continue;
        inclusions.emplace_back(&file, &other);
        for (std::string& name : names_for(other.path))
          file.not_beside.push_back({std::move(name), true, true});
      }
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const auto& [includer, included] : inclusions) {
        std::set<std::string>& directories = included->includer_directories;
        const size_t before = directories.size();
        directories.emplace(parent_of(includer->path));
        if (includer != included)
          directories.insert(includer->includer_directories.begin(), includer->includer_directories.end());
        has_grown |= directories.size() != before;
      }
    }
  }

  // cl tries a quoted name beside every file that is open.
  void look_beside_includers(const File& file) {
    for (const IncludeScan::Name& name : file.not_beside) {
      look(parent_of(file.path), name);
      for (const std::string& directory : file.includer_directories) look(directory, name);
    }
  }

  static Strings folded(Strings paths) {
    for (std::string& path : paths) path = folded_path(path);
    return paths;
  }

  const HeaderSearch& given_;
  const Strings folded_directories_ = folded(given_.directories);
  std::map<std::string, Place> places_;
  std::deque<File> files_;
  std::set<std::pair<std::string, bool>> searched_;
};

}  // namespace

HeaderSearch::Findings HeaderSearch::run() const { return Search(*this).run(); }

}  // namespace kiln
