#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/text.h"

namespace kiln {

// A view of NAME=VALUE strings, which must outlive it.
class Environment {
 public:
  template <typename Range>
  explicit Environment(const Range& assignments) : assignments_(assignments.begin(), assignments.end()) {}
  static Environment of_this_process();

  std::optional<std::string_view> find(std::string_view name) const;
  // An empty value counts as unset.
  std::string_view value_or(std::string_view name, std::string_view fallback) const;
  const std::vector<std::string_view>& assignments() const { return assignments_; }

  // The directories on PATH, made absolute against `directory`.
  Strings search_path(std::string_view directory) const;

 private:
  std::vector<std::string_view> assignments_;
};

}  // namespace kiln
