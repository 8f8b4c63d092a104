#pragma once

#include <string>
#include <vector>

namespace kiln {

enum class Right { None, Read, Write };

// Who may do what, going by a call's token.
class Access {
 public:
  // With no file, every caller may write. Throws on a bad one, naming the line but never its text.
  explicit Access(const std::string& tokens_file);

  // `authorization` is the header's value.
  Right right_of(std::string_view authorization) const;

 private:
  std::vector<std::pair<std::string, Right>> hashed_tokens_;
};

}  // namespace kiln
