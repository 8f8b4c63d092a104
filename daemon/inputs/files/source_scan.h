#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/memo.h"

namespace kiln {

// The parts of one word that stand in a text as whole identifiers, which ## could paste together.
class Fragments {
 public:
  void add(std::string_view word, std::string_view identifier);
  void merge(const Fragments& other) { pieces_ |= other.pieces_; }
  bool has_piece(size_t shortest) const;
  // Whether pieces of at least `shortest` letters make up the word. The word itself is one.
  bool can_spell(std::string_view word, size_t shortest) const;

 private:
  static constexpr size_t kMaxLength = 16;
  std::bitset<kMaxLength*(kMaxLength + 1)> pieces_;  // By start and length.
};

// What a look at a source, a script or a file of options tells, without preprocessing. It errs towards
// finding too much.
struct SourceScan {
  bool has_pragma_once = false;
  bool may_spell_once = false;         // For a _Pragma that another file expands.
  bool has_dependency_pragma = false;  // It compares two files' mtimes.
  bool targets_native = false;         // As in -march=native.
  bool has_getenv_spec = false;        // gcc's specs read variables with it.
  bool has_computed_include = false;   // A macro gives the name.
  bool embeds_files = false;
  bool compares_times_in_shell = false;
  bool calls_clock_in_script = false;
  Fragments time, date, timestamp, dependency;

  void merge(const SourceScan& other);
  bool may_expand_clock() const;
  bool may_expand_timestamp() const;
  bool may_compare_times() const;
};

// Only C's comments are passed over. In a script, /* may start a pattern.
enum class Language : uint8_t { C, Other };

SourceScan scan_source(std::string_view text, Language language = Language::C);

class SourceScans {
 public:
  // Throws ChangedFile unless the file has these contents.
  SourceScan of(const std::string& path, const Digest& contents, Language language);

 private:
  Memo<SourceScan> sources_{40'000};
  Memo<SourceScan> others_{4'000};
};

}  // namespace kiln
