#include "common/os/response_files.h"

#include <system_error>

#include "common/base/text.h"
#include "common/os/files.h"

namespace kiln {

std::string read_response_file(const std::string& directory, const std::string& spelled) {
  const std::string path = absolute_path(directory, spelled);
  const std::optional<FileStat> stamp = stat_file(path);
  if (path.starts_with("/proc/") || path.starts_with("/dev/fd/") || (stamp && !stamp->is_regular()))
    throw std::system_error(std::make_error_code(std::errc::invalid_argument), path + " is no regular file");
  return read_file(path, ResponseFiles::kMaxBytes);
}

std::string ResponseFiles::read(const std::string& path, int depth, std::optional<Unmarked> unmarked) {
  if (depth >= kMaxDepth) throw BadResponseFile(path + " is nested over 32 deep");
  if (++count_ > kMaxCount) throw BadResponseFile("over 1000 files");
  try {
    std::string text = read_file_(path);
    bytes_ += text.size();
    if (bytes_ > kMaxBytes) throw BadResponseFile("over 16 MiB in all");
    if (unmarked) text = decode_text_file(text, *unmarked);
    if (has_text(text, {"\0", 1})) throw BadResponseFile(path + " is UTF-16 or not text");
    return text;
  } catch (const std::system_error& error) {
    throw BadResponseFile(error.what());
  }
}

}  // namespace kiln
