#include "daemon/compilers/response_files.h"

#include <iconv.h>

#include <system_error>

namespace kiln {
namespace {

// Stops at the first unit that is no UTF-16, where the compiler will complain.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* input = bytes.data();
  char* output = text.data();
  size_t input_left = bytes.size();
  size_t output_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw std::system_error(errno, std::generic_category(), "UTF-16");
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  text.resize(text.size() - output_left);
  return text;
}

}  // namespace

Result<std::string> ResponseFiles::read(const std::string& path, int depth, Encodings encodings) {
  if (depth >= kMaxDepth) return Refusal{Reason::ResponseFile, path + " is nested over 32 deep"};
  if (++count_ > kMaxCount) return Refusal{Reason::ResponseFile, "over 1000 files"};
  try {
    std::string text = read_file_(path);
    bytes_ += text.size();
    if (bytes_ > kMaxBytes) return Refusal{Reason::ResponseFile, "over 16 MiB in all"};
    if (encodings == Encodings::ByMark) {
      if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(std::move(text));
      if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    }
    if (has_text(text, {"\0", 1})) return Refusal{Reason::ResponseFile, path + " is UTF-16 or not text"};
    return text;
  } catch (const std::system_error& error) {
    return Refusal{Reason::ResponseFile, error.what()};
  }
}

}  // namespace kiln
