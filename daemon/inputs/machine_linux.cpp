#include <array>
#include <set>

#include "common/files.h"
#include "common/text.h"
#include "daemon/inputs/machine.h"

namespace kiln {

const std::string& cpu_identity() {
  static const std::string identity = [] {
    constexpr std::array kFields = {"vendor_id",        "cpu family",  "model",    "stepping",
                                    "cache size",       "flags",       "Features", "CPU implementer",
                                    "CPU architecture", "CPU variant", "CPU part"};
    const std::string text = read_file("/proc/cpuinfo", 64 << 20);
    std::set<std::string_view> lines;
    for (const std::string_view line : split(text, '\n')) {
      if (std::ranges::any_of(kFields, [&](const char* field) { return line.starts_with(field); })) {
        lines.insert(line);
      }
    }
    std::string joined;
    for (const std::string_view line : lines) joined.append(line).append("\n");
    return joined;
  }();
  return identity;
}

}  // namespace kiln
