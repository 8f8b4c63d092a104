#include "daemon/worker/base/windows_names.h"

#include <array>

#include "common/base/text.h"

namespace kiln {
namespace {

// Whatever extension follows.
bool is_device(std::string_view name) {
  constexpr std::array kDevices = {"con", "prn", "aux", "nul", "conin$", "conout$"};
  constexpr std::array kSuperscripts = {"\xC2\xB9", "\xC2\xB2", "\xC2\xB3"};
  std::string stem = lower_case(name.substr(0, name.find('.')));
  stem.erase(stem.find_last_not_of(' ') + 1);
  if (!stem.starts_with("com") && !stem.starts_with("lpt")) return contains(kDevices, stem);
  const std::string port = stem.substr(3);
  return (port.size() == 1 && port[0] >= '0' && port[0] <= '9') || contains(kSuperscripts, port);
}

}  // namespace

bool is_plain_windows_name(std::string_view name) {
  const auto is_special = [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' || contains(std::string_view(R"(/\:*?"<>|)"), letter);
  };
  return !name.empty() && !name.ends_with('.') && !name.ends_with(' ') &&
         std::ranges::none_of(name, is_special) && !is_device(name);
}

}  // namespace kiln
