#pragma once

#include <string>
#include <string_view>

// Between kiln's UTF-8 and the UTF-16 of Windows' calls.
namespace kiln::win32 {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// In the form that has no limit of 260 characters, if it needs that.
std::wstring long_path(std::string_view path);

}  // namespace kiln::win32
