#include "common/cl/nvcc_variables.h"

#include "common/base/words.h"

namespace kiln {

Strings with_nvcc_variables(const Strings& arguments, const Environment& environment) {
  Strings words = split_nvcc_words(environment.value_or("NVCC_PREPEND_FLAGS", ""));
  words.insert(words.end(), arguments.begin(), arguments.end());
  for (std::string& word : split_nvcc_words(environment.value_or("NVCC_APPEND_FLAGS", "")))
    words.push_back(std::move(word));
  return words;
}

}  // namespace kiln
