#pragma once

#include <map>
#include <string>
#include <string_view>

// What is left of a compiler's results without the parts that two honest runs may differ in.
namespace kiln {

// Contents by the name of the part.
using NormalizedObject = std::map<std::string, std::string>;

// A file that it cannot take apart is one part, without a name.
NormalizedObject normalize_object(std::string_view bytes, bool is_from_nvcc);
std::string normalize_nvcc_text(std::string_view text);

}  // namespace kiln
