#pragma once

#include "common/os/environment.h"
#include "common/os/response_files.h"

// The syntax of cl's commands. What the options mean is the daemon's business.
namespace kiln {

enum class ClDialect { Microsoft, Clang };
// By its file name.
std::optional<ClDialect> cl_dialect_of(std::string_view compiler);

struct ClArgument {
  Strings words;       // As spelled: an input, an option, or an option and its value.
  std::string option;  // Without the / or -, and with the value joined on. Empty for an input.

  // The file that it gives the compiler, if any.
  std::string_view source() const;
};

struct ClCommand {
  std::vector<ClArgument> arguments;
  Strings for_linker;  // Starts with /link, if there is one.

  // Adds one line, or the whole of a variable.
  void add(const Strings& line);
  Strings words() const;
  // Whether words() means the same. A line's end also ends a `--`, and leaves an option without its value.
  bool fits_one_line() const;
  // Whether one of these options is there.
  bool has(std::initializer_list<std::string_view> options) const;
};

// CL, the arguments and _CL_, with every response file expanded. Throws BadResponseFile.
ClCommand expand_cl_command(ClDialect dialect, const Strings& arguments, const Environment& environment,
                            const ReadFile& read_file);
// For options within another command, whose limits they share.
ClCommand expand_cl_command(ClDialect dialect, const Strings& arguments, const Environment& environment,
                            ResponseFiles& files);

// What follows the name in an option like Fo:PATH or FoPATH.
std::string_view path_in_option(std::string_view option, size_t name_length);
// The file that such a path stands for: it may be empty or a folder, or lack the extension.
std::string output_file(std::string_view path, std::string_view default_stem, std::string_view extension);

}  // namespace kiln
