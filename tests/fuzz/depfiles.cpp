// Line markers, the depfiles made of them, Windows compilers' lists of headers, and the roots in all these.
#include <stdexcept>

#include "client/steps/line_markers.h"
#include "client/trace/listing.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

constexpr size_t kMaxFileSize = 16 << 20;

const Target kLineMarkers("line_markers", [](std::string_view input) {
  const std::string path = put("a.ii", input);
  const std::string copy = join_path(scratch(), "shared.ii");
  copy_with_roots_hidden(path, copy, Roots(Strings()), "");
  REQUIRE(read_file(copy, kMaxFileSize) == input);
  const Roots roots(Strings{"/src", "/src/build"});
  copy_with_roots_hidden(path, copy, roots, "");
  REQUIRE(roots.reveal(read_file(copy, kMaxFileSize)) == roots.reveal(input));

  pb::Depfile depfile;
  depfile.set_path(join_path(scratch(), "a.d"));
  depfile.set_target("a.o");
  depfile.set_source("a.cu");
  depfile.add_preprocessed(path);
  depfile.set_system_headers(input.size() % 2 == 0);
  try {
    write_depfile(depfile, "/src");
  } catch (const std::runtime_error&) {
    REQUIRE(has_text(input, "\\"));
    return;
  }
  // No name may start another rule.
  const Strings lines = lines_of(read_file(depfile.path(), kMaxFileSize));
  for (const std::string& line : lines) REQUIRE(line.ends_with(" \\") == (&line != &lines.back()));
});

const Target kListing("header_listing", [](std::string_view input) {
  static const std::string header = put("a.h", "");
  const std::string path = put("listing", input);
  for (const auto format : {pb::Listing::SOURCE_DEPENDENCIES, pb::Listing::HEADER_LIST, pb::Listing::DEPFILE,
                            pb::Listing::LINE_MARKERS}) {
    AccessLog log;
    read_listing(format, path, scratch(), log);
    const pb::Trace trace = log.take();
    REQUIRE(trace.gap() == pb::Trace::NONE || trace.listed_headers().empty());
    for (const std::string& listed : trace.listed_headers())
      REQUIRE(is_absolute(listed) && (format == pb::Listing::LINE_MARKERS || stamp_of(listed)));
  }
});

// The text, then the roots on a line each.
const Target kRoots("roots", [](std::string_view input) {
  const Parts parts(input);
  Strings directories;
  for (const std::string& line : parts.variables) {
    const std::string directory = absolute_path("/", line);
    if (directory != "/" && directories.size() < 10) directories.push_back(directory);
  }
  // Compilers write the numbered names too, and those are meant to be revealed.
  if (has_text(parts.text, "/kiln-root/")) return;
  const Roots plain(directories);
  for (const Roots& roots : {plain, plain.escaped_for_make()})
    REQUIRE(roots.reveal(roots.hide(parts.text)) == parts.text);
});

}  // namespace
}  // namespace kiln::fuzz
