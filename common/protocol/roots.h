#pragma once

#include "common/base/path_map.h"
#include "proto/command.pb.h"

namespace kiln {

// A command's roots. Keys and facts name them all by number. The checkout's come first, and are either mapped
// to those numbers in outputs too, or keep their real paths there. A toolkit's two always keep theirs.
class Roots {
 public:
  explicit Roots(const pb::Command& command);

  const PathMap& all() const { return all_; }
  PathMap mapped() const;

  RootSet every() const { return root_bit(all_.directories().size()) - 1; }
  RootSet of_checkout() const { return root_bit(checkout_count_) - 1; }
  RootSet of_toolkit() const { return every() & ~of_checkout(); }
  RootSet kept() const { return keeps_paths_ ? every() : of_toolkit(); }
  bool are_mapped() const { return !keeps_paths_ && checkout_count_ != 0; }
  bool is_toolkit_linked() const;

  // With both of the toolkit's paths as one number.
  std::string to_portable(std::string_view text) const;
  // The same for the toolkit alone.
  std::string without_toolkit(std::string_view text) const;

 private:
  PathMap all_;
  size_t checkout_count_;
  bool keeps_paths_;
};

}  // namespace kiln
