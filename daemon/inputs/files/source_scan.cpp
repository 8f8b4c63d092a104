#include "daemon/inputs/files/source_scan.h"

#include "common/base/text.h"
#include "daemon/inputs/files/file_digests.h"

namespace kiln {
namespace {

constexpr std::string_view kTime = "__TIME__", kDate = "__DATE__", kTimestamp = "__TIMESTAMP__";
constexpr std::string_view kDependency = "dependency";
constexpr size_t kMaxDelimiter = 16;  // Of a raw string.
// Of bash, Python and Perl.
constexpr std::array<std::string_view, 9> kClockFunctions = {"EPOCHSECONDS", "EPOCHREALTIME", "strftime",
                                                             "datetime",     "localtime",     "gmtime",
                                                             "asctime",      "ctime",         "time_ns"};

bool is_in_identifier(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

// Takes the words in strings too, since _Pragma and -D make code of them.
class Scanner {
 public:
  Scanner(std::string_view text, Language language)
      : text_(text), next_comment_(language == Language::C ? 0 : std::string_view::npos) {}

  SourceScan run() && {
    while (at_ < text_.size()) is_in_identifier(text_[at_]) ? take_identifier() : take_other();
    return scan_;
  }

 private:
  void take_other() {
    const std::string_view rest = text_.substr(at_);
    const bool may_be_comment = !is_in_string_ && at_ >= next_comment_;
    size_t length = 1;
    if (rest[0] == '\n') {
      is_in_string_ = is_in_definition_ = false;
    } else if (rest.starts_with("\\\"") || rest.starts_with("\\\\") ||
               (!is_in_string_ && rest.starts_with("'\"'"))) {
      length = 2;
    } else if (rest[0] == '"') {
      is_in_string_ = !is_in_string_;
    } else if (may_be_comment && rest.starts_with("/*") && has_comment_ends_) {
      const size_t end = rest.find("*/", 2);
      has_comment_ends_ = end != std::string_view::npos;
      if (has_comment_ends_) length = end + 2;
    } else if (may_be_comment && rest.starts_with("//") &&
               (at_ == 0 || has_text(" \t\n;)}", text_.substr(at_ - 1, 1)))) {
      length = std::min(rest.find('\n'), rest.size());  // Elsewhere it may be in a path among options.
    }
    at_ += length;
    if (at_ == next_comment_) is_in_string_ = false;
  }

  // No comment starts in a raw string, whatever lines and quotes it holds, nor in a header's name.
  void pass_literal_after(std::string_view word) {
    if (at_ < next_comment_ || is_in_string_) return;
    std::string closer;
    if (word.ends_with('R') && word.size() <= 3 && text_.substr(at_).starts_with('"')) {
      const std::string_view opener = text_.substr(at_ + 1, kMaxDelimiter + 1);
      if (has_text(opener, "(")) closer = ")" + std::string(opener.substr(0, opener.find('('))) + '"';
    } else if (word.starts_with("include") && trimmed(text_.substr(at_, kMaxDelimiter)).starts_with('<')) {
      closer = ">";
    }
    if (!closer.empty()) next_comment_ = std::min(text_.find(closer, at_), text_.size()) + closer.size();
  }

  void note_include(std::string_view word, std::string_view before) {
    const size_t name = text_.find_first_not_of(" \t(", at_);
    scan_.has_computed_include |= (word.starts_with('_') || trimmed(before).ends_with('#')) &&
                                  name != std::string_view::npos && is_in_identifier(text_[name]);
  }

  void take_identifier() {
    const size_t start = at_;
    while (at_ < text_.size() && is_in_identifier(text_[at_])) ++at_;
    const std::string_view word = text_.substr(start, at_ - start);
    const std::string_view before = text_.substr(0, start);
    const std::string_view previous = std::exchange(previous_, word);
    if (word.size() > kTimestamp.size()) return;
    pass_literal_after(word);
    if (word == "define") is_in_definition_ = true;
    if (word == "once") (previous == "pragma" ? scan_.has_pragma_once : scan_.may_spell_once) = true;
    if (word == "import" && trimmed(before).ends_with('#')) scan_.may_spell_once = true;
    if (word == "incbin" || word == "embed") scan_.embeds_files = true;
    if (word.starts_with("include") || word == "__has_include" || word == "import")
      note_include(word, before);
    if (word == "getenv" && before.ends_with("%:")) scan_.has_getenv_spec = true;
    if (word == "native" && (previous == "march" || previous == "mcpu" || previous == "mtune"))
      scan_.targets_native = true;
    if ((word == "nt" || word == "ot" || word == "N") && before.ends_with(" -"))
      scan_.compares_times_in_shell = true;
    if (contains(kClockFunctions, word) || (word == "time" && previous == "time"))
      scan_.calls_clock_in_script = true;
    if (word == kDependency) {
      const std::string_view after =
          text_.substr(std::min(text_.find_first_not_of(" \t\\", at_), text_.size()));
      const bool is_argument =
          trimmed(before).ends_with('(') && (after.starts_with('"') || after.starts_with('<'));
      scan_.has_dependency_pragma |= previous == "GCC" || previous == "clang" ||
                                     (!is_in_string_ && (is_in_definition_ || after.starts_with('"'))) ||
                                     is_argument;
      return;
    }
    scan_.time.add(kTime, word);
    scan_.date.add(kDate, word);
    scan_.timestamp.add(kTimestamp, word);
    scan_.dependency.add(kDependency, word);
  }

  const std::string_view text_;
  size_t at_ = 0;
  size_t next_comment_;  // None starts before it.
  std::string_view previous_;
  bool is_in_string_ = false;
  bool is_in_definition_ = false;
  bool has_comment_ends_ = true;
  SourceScan scan_;
};

}  // namespace

void Fragments::add(std::string_view word, std::string_view identifier) {
  for (size_t at = word.find(identifier); at != std::string_view::npos; at = word.find(identifier, at + 1))
    pieces_[at * (kMaxLength + 1) + identifier.size()] = true;
}

bool Fragments::has_piece(size_t shortest) const {
  for (size_t index = 0; index < pieces_.size(); ++index) {
    if (pieces_[index] && index % (kMaxLength + 1) >= shortest) return true;
  }
  return false;
}

bool Fragments::can_spell(std::string_view word, size_t shortest) const {
  std::bitset<kMaxLength + 1> reached = 1;
  for (size_t at = 0; at < word.size(); ++at) {
    for (size_t length = shortest; reached[at] && at + length <= word.size(); ++length) {
      if (pieces_[at * (kMaxLength + 1) + length]) reached[at + length] = true;
    }
  }
  return reached[word.size()];
}

void SourceScan::merge(const SourceScan& other) {
  has_pragma_once |= other.has_pragma_once;
  may_spell_once |= other.may_spell_once;
  has_dependency_pragma |= other.has_dependency_pragma;
  targets_native |= other.targets_native;
  has_getenv_spec |= other.has_getenv_spec;
  has_computed_include |= other.has_computed_include;
  embeds_files |= other.embeds_files;
  compares_times_in_shell |= other.compares_times_in_shell;
  calls_clock_in_script |= other.calls_clock_in_script;
  time.merge(other.time);
  date.merge(other.date);
  timestamp.merge(other.timestamp);
  dependency.merge(other.dependency);
}

bool SourceScan::may_expand_clock() const { return time.can_spell(kTime, 1) || date.can_spell(kDate, 1); }

bool SourceScan::may_expand_timestamp() const { return timestamp.can_spell(kTimestamp, 1); }

// Most code has one-letter names for all of this word's letters.
bool SourceScan::may_compare_times() const {
  return has_dependency_pragma || dependency.can_spell(kDependency, 2);
}

SourceScan scan_source(std::string_view text, Language language) {
  const std::string spliced = replace_all(replace_all(text, "\\\r\n", ""), "\\\n", "");
  return Scanner(spliced, language).run();
}

SourceScan SourceScans::of(const std::string& path, const Digest& contents, Language language) {
  Memo<SourceScan>& scans = language == Language::C ? sources_ : others_;
  if (const std::optional<SourceScan> known = scans.find(contents)) return *known;
  std::string text;
  read_verified(path, contents, [&](std::string_view chunk) { text += chunk; });
  const SourceScan scan = scan_source(text, language);
  scans.remember(contents, scan);
  return scan;
}

}  // namespace kiln
