#include "daemon/remote/cache/redaction.h"

#include <array>

#include "common/base/text.h"
#include "daemon/model/key.h"

namespace kiln {
namespace {

// Where the first macro's name starts. The option may stand inside a list or a variable's value.
size_t find_macro(std::string_view text) {
  size_t first = std::string_view::npos;
  for (const std::string_view option : {"-D", "/D", "--define-macro=", "--define-macro"}) {
    for (size_t at = text.find(option); at != std::string_view::npos; at = text.find(option, at + 1)) {
      if (at != 0 && !has_text(" \t,=:\"'+^/", text.substr(at - 1, 1))) continue;
      const bool has_sign = option == "--define-macro" && text.substr(at + option.size()).starts_with('=');
      if (!has_sign) first = std::min(first, at + option.size());
    }
  }
  return first;
}

}  // namespace

void redact_macros(pb::Entry& entry) {
  bool awaits_macro = false;
  for (pb::KeyPart& part : *entry.mutable_key_parts()) {
    if (part.name() != "argument" && part.name() != "variable") continue;
    std::string& text = *part.mutable_text();
    // A driver's option for passing words on can stand between -D and its macro.
    if (awaits_macro && text.starts_with("-X") && text.find_first_of("=#") == std::string::npos) continue;
    const size_t name = awaits_macro ? 0 : find_macro(text);
    awaits_macro = part.name() == "argument" && name == text.size();
    // Lists and quotes make a value's end uncertain, so all that follows goes too.
    const size_t sign = text.find_first_of("=#", name);
    if (sign != std::string::npos)
      text.replace(sign + 1, std::string::npos, placeholder_for(text.substr(sign + 1)));
  }
}

}  // namespace kiln
