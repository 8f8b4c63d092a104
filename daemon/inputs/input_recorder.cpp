#include "daemon/inputs/input_recorder.h"

#include <set>

#include "common/environment.h"
#include "common/stamp_message.h"
#include "daemon/inputs/loader_cache.h"
#include "daemon/inputs/path_facts.h"
#include "daemon/inputs/path_kinds.h"
#include "daemon/inputs/surroundings.h"
#include "daemon/inputs/twins.h"

namespace kiln {
namespace {

using Kind = PathFacts::Kind;
using Target = PathFacts::Target;

bool is_as_seen(const Target& target, const pb::Access& access) {
  const std::optional<Stamp> seen = first_stamp(access);
  if (!seen) return target.kind == Kind::Absent;
  if (seen->is_directory() && !access.listed()) return target.kind == Kind::Directory;
  return target.kind != Kind::Absent && (target.stamp == *seen || target.path == parent_of(target.path));
}

// The state of one call to InputRecorder::record.
class Recording {
 public:
  Recording(const pb::Report& report, FileDigests& digests, SourceScans& scans)
      : report_(report),
        environment_(report.command().environment()),
        path_directories_(environment_.search_path(report.command().directory())),
        roots_(report.command().roots()),
        digests_(digests),
        scans_(scans) {}

  std::optional<Refusal> add(const Footprint::Input& input) {
    const pb::Access& access = *input.access;
    const std::string& path = access.path();
    if (path == kLoaderCache) {
      used_loader_cache_ = true;
      return std::nullopt;
    }
    const Target& target = facts_.resolve(path);
    if (target.kind == Kind::Special) return Refusal{Reason::SpecialInput, path};
    if (!is_as_seen(target, access)) return Refusal{Reason::EditedDuringCompile, path};
    if (contains(path_directories_, parent_of(path))) {
      programs_.emplace(base_name(path));
      is_tied_ |= target.kind == Kind::File && target.stamp.is_executable() && roots_.index_of(path);
    }
    if (target.kind == Kind::Directory) {
      vantage_points_.insert(target.path);
      if (access.listed()) facts_.add_listing(target);
      if (input.by_gcc_front_end) searched_.insert(target.path);
    }
    if (target.kind != Kind::File) return std::nullopt;

    const std::optional<Digest> digest = digests_.of(target.path, target.stamp);
    if (!digest) return Refusal{Reason::SpecialInput, path + " cannot be read"};
    if (is_library(path) && access.read()) libraries_.emplace(base_name(path));
    if (is_library(path) || target.stamp.size == 0) return std::nullopt;
    // For line information, ptxas looks at each source and records its mtime.
    if (input.by_ptxas && is_source(path))
      facts_.file(target).modified_s = target.stamp.modified_ns / kSecondNs;
    if (!access.read()) return std::nullopt;
    read_.insert(target.path);
    vantage_points_.emplace(parent_of(target.path));
    if (input.by_script || base_name(path) == "nvcc.profile") add_script(target);
    if (input.by_gcc_front_end || clock_may_be_unseen()) {
      headers_.push_back({std::string(parent_of(path)), scans_.of(target.path, *digest)});
    }
    return std::nullopt;
  }

  std::optional<Refusal> add_step(const pb::Inputs& step) {
    is_tied_ |= !step.roots().empty();
    for (const pb::Variable& variable : step.variables()) variables_.insert(variable.name());
    for (const auto& program : step.path_search().programs()) programs_.insert(program.name());
    used_loader_cache_ |= step.has_loader_cache();
    libraries_.insert(step.loader_cache().libraries().begin(), step.loader_cache().libraries().end());
    for (const pb::Directory& directory : step.directories()) {
      if (auto changed = facts_.adopt(directory, digests_))
        return Refusal{Reason::EditedDuringCompile, *changed};
    }
    return std::nullopt;
  }

  void find_ties(RootMentions& mentions) {
    if (roots_.empty() || is_tied_) return;
    const Strings ways_in = relative_ways_into(roots_, vantage_points_);
    is_tied_ = std::ranges::any_of(read_, [&](const std::string& path) {
      return mentions.in_text_file(path, scratch_.resolve(path).stamp, roots_, ways_in);
    });
  }

  std::optional<Refusal> check_clock(bool gcc_read_the_clock) const {
    if (!gcc_read_the_clock && !clock_may_be_unseen()) return std::nullopt;
    SourceScan all;
    const auto merge = [&](const SourceScan& scan) {
      all.mentions_clock |= scan.mentions_clock;
      all.mentions_timestamp |= scan.mentions_timestamp;
    };
    for (const HeaderLinks::Header& header : headers_) merge(*header.scan);
    for (const std::string& argument : report_.command().arguments()) merge(scan_source(argument));
    // gcc takes __TIME__ and __DATE__ from this variable, but not __TIMESTAMP__.
    const bool is_fixed =
        gcc_read_the_clock && environment_.find("SOURCE_DATE_EPOCH") && !all.mentions_timestamp;
    const bool may_have_read = gcc_read_the_clock || all.mentions_clock || all.mentions_timestamp;
    return may_have_read && !is_fixed ? std::optional(Refusal{Reason::TimeMacro}) : std::nullopt;
  }

  void add_header_links(HeaderLinks& finder) {
    if (searched_.empty()) return;
    std::vector<HeaderLinks::Header> headers = headers_;
    headers.push_back({report_.command().directory(), names_in_arguments()});
    for (const std::string& path : finder.find(searched_, headers)) {
      if (leads_to_input(path)) facts_.resolve(path);
    }
  }

  Result<pb::Inputs> finish() && {
    pb::Inputs inputs;
    const std::vector<PathFacts::File*> files = facts_.files();
    std::unordered_map<Digest, int> copies;
    for (PathFacts::File* file : files) {
      const std::optional<Digest> digest = digests_.of(file->target.path, file->target.stamp);
      if (!digest) return Refusal{Reason::EditedDuringCompile, file->target.path};
      file->digest = *digest;
      ++copies[*digest];
    }
    const int64_t link_change = facts_.last_link_change_ns();
    if (link_change > report_.trace().started_ns() && link_change < wall_clock_ns()) {
      return Refusal{Reason::EditedDuringCompile, "a symbolic link"};
    }
    Twins twins;
    for (PathFacts::File* file : files) {
      file->twin = copies[file->digest] > 1 && scans_.of(file->target.path, file->digest)->has_pragma_once;
      if (file->twin) twins.add(file->digest.view(), file->target.stamp);
    }
    inputs.set_twins(twins.signature());
    facts_.write_to(inputs);
    if (is_tied_ || facts_.crossed_a_root()) *inputs.mutable_roots() = report_.command().roots();
    if (used_loader_cache_) {
      *inputs.mutable_loader_cache() = record_loader_cache({libraries_.begin(), libraries_.end()}, digests_);
    }
    record_surroundings(report_, std::move(variables_), programs_, inputs);
    return inputs;
  }

 private:
  static bool is_source(std::string_view path) {
    return base_name(path) != "ptxas" && !has_text(path, "/locale/") && !has_text(path, "/gconv/") &&
           !path.ends_with(".ptx");
  }

  // glibc looks for a zone under a "zoneinfo" directory, where the trace shows it, unless a variable
  // sends it elsewhere. Other C libraries, which have no loader cache, may look for none.
  bool clock_may_be_unseen() const {
    const std::string_view zone = environment_.find("TZ").value_or("UTC");
    const bool is_path =
        (zone.starts_with('/') || zone.starts_with(":/")) && !zone.ends_with("/etc/localtime");
    return is_path || zone == ":" || environment_.find("TZDIR") ||
           (environment_.find("TZ") && !used_loader_cache_);
  }

  void add_script(const Target& target) {
    constexpr uint64_t kMaxScriptSize = 1 << 20;
    if (target.stamp.size > kMaxScriptSize) return;
    const std::string text = read_file(target.path, kMaxScriptSize);
    if (!has_text(text, {"\0", 1})) add_variables_in_script(text, variables_);
  }

  // -include NAME and -DHEADER=<NAME> name headers too.
  std::shared_ptr<const SourceScan> names_in_arguments() const {
    SourceScan scan;
    for (const std::string& argument : report_.command().arguments()) {
      scan.header_names += scan_source('#' + argument).header_names;
      if (!argument.starts_with('-')) scan.header_names.append(argument).push_back('\0');
    }
    return std::make_shared<const SourceScan>(std::move(scan));
  }

  // Whether the link leads to a file that was read, or to a directory above one.
  bool leads_to_input(const std::string& path) {
    const Target& target = scratch_.resolve(path);
    if (target.kind == Kind::File) return read_.contains(target.path);
    if (target.kind != Kind::Directory) return false;
    const std::string prefix = target.path + '/';
    const auto next = read_.lower_bound(prefix);
    return next != read_.end() && next->starts_with(prefix);
  }

  const pb::Report& report_;
  const Environment environment_;
  const Strings path_directories_;
  const Roots roots_;
  FileDigests& digests_;
  SourceScans& scans_;
  PathFacts facts_{roots_};
  PathFacts scratch_{roots_};  // For paths that may turn out not to matter.
  std::set<std::string> read_;
  std::set<std::string> searched_;
  std::set<std::string> programs_;
  std::set<std::string> libraries_;
  std::set<std::string> variables_;
  std::vector<HeaderLinks::Header> headers_;
  std::set<std::string> vantage_points_;  // Directories that a relative name may have started from.
  bool used_loader_cache_ = false;
  bool is_tied_ = false;
};

}  // namespace

Result<pb::Inputs> InputRecorder::record(const pb::Report& report, const Footprint& footprint,
                                         const std::vector<pb::Entry>& steps) {
  Recording recording(report, digests_, scans_);
  for (const Footprint::Input& input : footprint.inputs) {
    if (auto refusal = recording.add(input)) return *refusal;
  }
  if (auto refusal = recording.check_clock(footprint.gcc_read_the_clock)) return *refusal;
  recording.add_header_links(header_links_);
  recording.find_ties(root_mentions_);
  for (const pb::Entry& step : steps) {
    if (auto refusal = recording.add_step(step.inputs())) return *refusal;
  }
  return std::move(recording).finish();
}

}  // namespace kiln
