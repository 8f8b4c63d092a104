#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace kiln {

// For rules that differ between the systems. Their calls stay in files of their own.
#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// A file descriptor, or a HANDLE.
using Descriptor = std::conditional_t<kIsWindows, intptr_t, int>;

inline constexpr std::string_view kProgramSuffix = kIsWindows ? ".exe" : "";
inline constexpr char kListSeparator = kIsWindows ? ';' : ':';

}  // namespace kiln
