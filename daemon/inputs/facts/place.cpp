#include "daemon/inputs/facts/place.h"

#include "common/base/digest.h"

namespace kiln {
namespace {

std::string positions_of(const pb::Place& place, const Roots& roots) {
  if ((place.same_parent() | place.same_position()) == 0) return "";
  Hasher hasher;
  const Strings& directories = roots.all().directories();
  for (size_t index = 0; index < directories.size(); ++index) {
    const bool needs_name = (place.same_position() & root_bit(index)) != 0;
    if (needs_name || (place.same_parent() & root_bit(index)) != 0)
      hasher.add_field(roots.to_portable(parent_of(directories[index])));
    if (needs_name) hasher.add_field(base_name(directories[index]));
  }
  return hasher.finish().raw();
}

Uncacheable depends_on(std::string_view what, std::string_view kind) {
  return {Reason::ChangedEnvironment, "the result depends on " + std::string(what), kind};
}

}  // namespace

void tie(pb::Place& place, RootSet tied) { place.set_tied(place.tied() | tied); }

void tie(pb::Place& place, RootSet tied, const Roots& roots, std::string_view cause) {
  tie(place, tied);
  if ((tied & roots.of_checkout()) != 0 && place.cause().empty()) place.set_cause(std::string(cause));
}

void tie_names(pb::Place& place) {
  place.set_names("");
  place.set_names_are_passing(false);
}

void inherit(pb::Place& place, const pb::Place& of_step) {
  tie(place, of_step.tied() | of_step.unproven());
  if (place.cause().empty()) place.set_cause(of_step.cause());
  place.set_same_parent(place.same_parent() | of_step.same_parent());
  place.set_same_position(place.same_position() | of_step.same_position());
  if (of_step.has_names() && !of_step.names_are_passing()) tie_names(place);
}

void seal(pb::Place& place, const Roots& roots, const std::string& names) {
  // Either of the toolkit's paths can stand for the other.
  const auto widened = [&](RootSet set) {
    return (set & roots.of_toolkit()) == 0 ? set : set | roots.of_toolkit();
  };
  place.set_tied(widened(place.tied()) & roots.every());
  place.set_passing(widened(place.passing()) & roots.every());
  place.set_unproven(place.unproven() & ~place.tied());
  place.clear_roots();
  const Strings& directories = roots.all().directories();
  for (size_t index = 0; index < directories.size(); ++index) {
    const bool counts = ((place.tied() | place.passing() | place.unproven()) & root_bit(index)) != 0;
    place.add_roots(counts ? directories[index] : "");
  }
  place.set_positions(positions_of(place, roots));
  if (place.has_names()) place.set_names(names);
}

Result<RootSet> check_place(const pb::Place& place, const Roots& roots, const std::string& names) {
  RootSet others = 0;
  const Strings& directories = roots.all().directories();
  for (size_t index = 0; index < directories.size(); ++index) {
    const bool is_same = static_cast<int>(index) < place.roots_size() &&
                         place.roots(static_cast<int>(index)) == directories[index];
    others |= is_same ? 0 : root_bit(index);
  }
  const RootSet wrong = others & (place.tied() | place.passing());
  if ((wrong & roots.of_checkout()) != 0) return depends_on_checkout(place, roots);
  if (wrong != 0 || (place.needs_plain_toolkit() && roots.is_toolkit_linked()))
    return depends_on("the path of its toolkit", "toolkit_path");
  if (place.positions() != positions_of(place, roots))
    return depends_on("where its build directory lies", "directory");
  if (place.has_names() && place.names() != names) return depends_on("its output's name", "output_name");
  return others & place.unproven();
}

Uncacheable depends_on_checkout(const pb::Place& place, const Roots& roots) {
  return depends_on("the path of its checkout",
                    roots.are_mapped() || !place.cause().empty() ? "checkout" : "real_path");
}

}  // namespace kiln
