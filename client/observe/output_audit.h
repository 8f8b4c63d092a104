#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>

namespace kiln {

// Finds out whether a traced run wrote all that it meant to. NVIDIA's tools ignore a failed write, so a disk
// that is full for a moment, a quota or a limit on file sizes can leave a part of an output missing.
class OutputAudit {
 public:
  void note_output(const std::string& path) { outputs_.insert(path); }
  // Call before the file goes. nvcc removes its intermediate files.
  void note_removal(const std::string& path);
  void note_write(uint32_t thread, uint64_t size, const std::string& program);
  // Call before its process ends, while the kernel still has the count of written bytes.
  void note_exit(uint32_t thread);

  // Call after the run. Says what was lost, or is empty.
  std::string loss();

 private:
  struct Writer {
    std::string program;
    uint64_t bytes = 0;
  };

  void check_count(uint32_t thread, const std::string& program, uint64_t expected);
  void check_file(const std::string& path);

  std::set<std::string> outputs_;
  std::unordered_map<uint32_t, uint32_t> processes_;  // By thread.
  std::unordered_map<uint32_t, Writer> writers_;      // By process.
  bool lacks_counts_ = false;
  std::string loss_;
};

}  // namespace kiln
