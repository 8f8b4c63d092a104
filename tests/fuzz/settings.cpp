// The values of settings. An input's text has lines like KEY VALUE.

#include <stdexcept>

#include "common/config/settings.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

std::string toml_string(std::string_view text) {
  std::string string = "\"";
  for (const unsigned char letter : text)
    string += std::string("\\u00") + "0123456789abcdef"[letter >> 4] + "0123456789abcdef"[letter & 15];
  return string + '"';
}

// Always well-formed, since TOML's syntax is a library's business. Bars make a value a list.
std::string as_toml(std::string_view text) {
  std::string toml;
  for (const std::string& line : lines_of(text)) {
    const size_t blank = line.find(' ');
    const std::string value = line.substr(blank + 1);
    std::string list;
    for (const std::string_view item : split(value, '|')) list += toml_string(item) + ',';
    const bool is_bare = value == "true" || value == "4" || value == "1.5";
    toml += toml_string(std::string_view(line).substr(0, blank)) + '=' +
            (is_bare                ? value
             : has_text(value, "|") ? '[' + list + ']'
                                    : toml_string(value)) +
            '\n';
  }
  return toml;
}

const Target kSettings("settings", [](std::string_view input) {
  Parts parts(input);
  const std::string file = put("kiln.toml", as_toml(parts.text));
  // The first of a name counts, so no other file is read.
  parts.variables.insert(parts.variables.begin(), {"KILN_DIR=" + scratch(), "HOME=", "XDG_CONFIG_HOME="});
  try {
    const Settings settings = load_settings(parts.environment(), "/work");
    REQUIRE(settings.dir == scratch() && settings.http_port <= 65535 && settings.base_dir.size() <= 10);
    REQUIRE(settings.verify_hits >= 0 && settings.verify_hits <= 1);
    for (const std::string& root : settings.base_dir) REQUIRE(is_absolute(root) && root != "/");
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    REQUIRE(message.starts_with(file + ':') || message.starts_with("KILN_"));
  }
});

}  // namespace
}  // namespace kiln::fuzz
