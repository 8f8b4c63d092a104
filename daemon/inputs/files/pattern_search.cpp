#include "daemon/inputs/files/pattern_search.h"

#include <cstring>

namespace kiln {
namespace {

uint16_t pair_at(const char* bytes) {
  uint16_t pair = 0;
  std::memcpy(&pair, bytes, sizeof pair);
  return pair;
}

}  // namespace

PatternSearch::PatternSearch(Strings patterns) : patterns_(std::move(patterns)), found_(patterns_.size()) {
  for (size_t index = 0; index < patterns_.size(); ++index) {
    const uint16_t start = pair_at(patterns_[index].c_str());
    starts_[start] = true;
    by_start_.emplace(start, index);
    longest_ = std::max(longest_, patterns_[index].size());
  }
}

void PatternSearch::feed(std::string_view bytes) {
  window_.erase(0, window_.size() - std::min(window_.size(), longest_)).append(bytes);
  const std::string_view window = window_;
  for (size_t at = 0; at + 1 < window.size(); ++at) {
    const uint16_t start = pair_at(window.data() + at);
    if (!starts_[start]) continue;
    for (auto [match, end] = by_start_.equal_range(start); match != end; ++match) {
      if (window.substr(at).starts_with(patterns_[match->second])) found_[match->second] = true;
    }
  }
}

}  // namespace kiln
