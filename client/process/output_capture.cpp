#include "client/process/output_capture.h"

#include "common/os/files.h"
#include "common/os/process.h"

namespace kiln {

void print(const Texts& texts) {
  for (const pb::Text& text : texts) write_all(standard_stream(text.is_stderr()), text.bytes());
}

void OutputCapture::add(bool is_stderr, std::string_view bytes) {
  constexpr size_t kMaxText = 16 << 20;
  if (texts_.empty() || texts_.rbegin()->is_stderr() != is_stderr) texts_.Add()->set_is_stderr(is_stderr);
  texts_.rbegin()->mutable_bytes()->append(bytes);
  size_ += bytes.size();
  if (size_ > kMaxText) {
    overflowed_ = true;
    print(texts_);
    texts_.Clear();
  }
}

}  // namespace kiln
