#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/text.h"

namespace kiln {

// Windows ignores the case of a variable's name, so kiln keeps those in upper case.
std::string with_upper_case_name(std::string_view assignment);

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
  std::string temporary_directory() const;

 private:
  std::shared_ptr<const Strings> own_;
  std::vector<std::string_view> assignments_;
};

}  // namespace kiln
