#pragma once

#include <cstddef>
#include <cstdint>

// What a worker refuses, beyond what its flags set. docs/worker.md lists them.
namespace kiln {

inline constexpr size_t kMaxTreeDepth = 128;
inline constexpr size_t kMaxTreeEntries = 200'000;  // Of the inputs, and of the outputs.
inline constexpr size_t kMaxPathBytes = 3000;
inline constexpr int64_t kMaxInputBytes = int64_t{16} << 30;
inline constexpr int64_t kMaxBlobBytes = int64_t{8} << 30;
inline constexpr int64_t kMaxMessageBytes = 16 << 20;    // An Action, a Command, a Directory or a Tree.
inline constexpr int64_t kMaxDirectoryBytes = 64 << 20;  // All Directory messages of one tree.
inline constexpr size_t kMaxMessageEntries = 500'000;    // A Tree has two for each directory.
// bubblewrap takes 9000 words in all, and a variable takes three.
inline constexpr size_t kMaxCommandWords = 8000;
inline constexpr size_t kMaxPrintedBytes = 16 << 20;
inline constexpr size_t kMaxProcesses = 1024;

inline constexpr size_t kMaxResourceNameBytes = 8192;
inline constexpr int64_t kMaxBatchBytes = 4'000'000;  // Leaves room in gRPC's usual 4 MiB.
inline constexpr int kMaxBatchBlobs = 250'000;        // More well-formed digests fit into no message.
inline constexpr int64_t kMaxInlineBytes = 3 << 20;
inline constexpr size_t kMaxOpenOperations = 2048;

}  // namespace kiln
