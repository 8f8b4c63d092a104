#include "client/graph/pause_point.h"

#include <unordered_set>

#include "client/observe/line_markers.h"
#include "common/os/files.h"

namespace kiln {
namespace {

// Text of one file, up to the next of another.
struct Stretch {
  std::string_view name;
  size_t start = 0;  // Of its first line marker.
  size_t end = 0;
};

std::vector<Stretch> stretches_of(std::string_view text) {
  std::vector<Stretch> stretches;
  for_each_marker(text, [&](std::string_view name, std::string_view /*flags*/) {
    if (!stretches.empty() && stretches.back().name == name) return;
    const size_t start = text.rfind('#', name.data() - text.data() - 1);
    if (!stretches.empty()) stretches.back().end = start;
    stretches.push_back({name, start, text.size()});
  });
  return stretches;
}

size_t size_of_code(std::string_view text) {
  size_t size = 0;
  for (const std::string_view line : split(text, '\n'))
    size += line.starts_with('#') ? 0 : trimmed(line).size();
  return size;
}

}  // namespace

uint64_t pause_point_of(std::string_view preprocessed, const PathMap& path_map,
                        const std::string& directory) {
  std::vector<Stretch> stretches = stretches_of(preprocessed);
  std::unordered_set<std::string_view> seen;
  std::string_view newest;
  int64_t newest_ns = INT64_MIN;
  for (const Stretch& stretch : stretches) {
    if (!seen.insert(stretch.name).second) continue;
    const FileStat stamp =
        stat_file(absolute_path(directory, path_map.to_local(unescaped_name(stretch.name))))
            .value_or(FileStat{});
    if (!stamp.is_regular() || stamp.changed_ns <= newest_ns) continue;
    newest = stretch.name;
    newest_ns = stamp.changed_ns;
  }
  std::erase_if(stretches, [&](const Stretch& stretch) { return stretch.name != newest; });

  // A few lines between its includes are no reason to parse the later ones again.
  constexpr size_t kNegligiblePart = 8;
  std::vector<size_t> sums = {0};
  for (const Stretch& stretch : stretches)
    sums.push_back(sums.back() +
                   size_of_code(preprocessed.substr(stretch.start, stretch.end - stretch.start)));
  for (size_t index = 0; index < stretches.size(); ++index) {
    if (sums[index + 1] > sums.back() / kNegligiblePart) return stretches[index].start;
  }
  return 0;
}

}  // namespace kiln
