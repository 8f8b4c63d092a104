#pragma once

#include "daemon/compilers/driver/driver.h"
#include "daemon/inputs/facts/place.h"

namespace kiln {

// Finds what a run's outputs hold of the place where they were made.
class OutputTies {
 public:
  // Begins with what the run's options and its steps' inputs imply.
  OutputTies(const pb::Report& report, const ParsedCommand& parsed, pb::Inputs& inputs);

  // `is_passing` if only later steps read it.
  void add_file(const std::string& path, bool is_passing);
  // For messages and depfiles, whose paths a hit puts back. Returns the text with numbered roots.
  std::string add_text(std::string_view text, const PathMap& path_map);
  std::string add_message(std::string_view text);

 private:
  void tie_by_options();
  void tie_by_step();
  void pass(RootSet roots) { place_.set_passing(place_.passing() | roots); }
  RootSet roots_in(const std::string& path, bool is_output);
  template <typename Test>
  const std::string* find_option(const Test& test) const;

  const pb::Report& report_;
  const ParsedCommand& parsed_;
  pb::Inputs& inputs_;
  pb::Place& place_;
  const Roots roots_;
  std::string module_id_;
  bool trusts_lto_ = false;
};

}  // namespace kiln
