#include "common/settings.h"

#define TOML_HEADER_ONLY 1
#include <toml++/toml.h>

#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "common/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

// A value as text, with what a relative path in it starts from.
struct Value {
  std::string_view text;
  std::string_view directory;
  std::string_view home;
};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool parse_path(const Value& value, std::string& path) {
  const bool in_home = value.text.starts_with("~/") && !value.home.empty();
  if (value.text.empty()) {
    path.clear();
  } else {
    path = in_home ? absolute_path(value.home, value.text.substr(2))
                   : absolute_path(value.directory, value.text);
  }
  return true;
}

bool parse_switch(const Value& value, bool& on) {
  const std::string word = lower_case(trimmed(value.text));
  on = contains(std::array{"true", "1", "yes", "on"}, word);
  return on || contains(std::array{"false", "0", "no", "off"}, word);
}

bool parse_count(const Value& value, uint64_t& count) {
  const std::string_view text = trimmed(value.text);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() && count <= 1'000'000'000;
}

bool parse_bytes(const Value& value, uint64_t& bytes) {
  const std::optional<uint64_t> size = parse_size(value.text);
  bytes = size.value_or(0);
  return size.has_value();
}

bool parse_names(const Value& value, Strings& names) {
  names.clear();
  for (const std::string_view piece : split(value.text, ',')) {
    const std::string_view name = trimmed(piece);
    const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (!std::ranges::all_of(name, is_allowed)) return false;
    if (!name.empty()) names.emplace_back(name);
  }
  return true;
}

bool parse_roots(const Value& value, Strings& roots) {
  constexpr size_t kMaxRoots = 10;
  roots.clear();
  for (const std::string_view piece : split(value.text, ':')) {
    if (trimmed(piece).empty()) continue;
    parse_path({trimmed(piece), value.directory, value.home}, roots.emplace_back());
    // Compilers would escape these, or split an option at them.
    if (roots.back() == "/" || roots.back().find_first_of("=$#\"\\\t\n") != std::string::npos) return false;
  }
  return roots.size() <= kMaxRoots;
}

template <auto kParse>
bool parse_or_auto(const Value& value, std::optional<uint64_t>& number) {
  number.reset();
  return lower_case(trimmed(value.text)) == "auto" || kParse(value, number.emplace());
}

template <auto kMember, auto kParse>
bool assign(const Value& value, Settings& settings) {
  return kParse(value, settings.*kMember);
}

struct Row {
  std::string_view key;
  std::string_view variable;
  std::string_view fallback;
  std::string_view allowed;
  bool (*assign)(const Value&, Settings&);
};

constexpr std::string_view kSwitch = "true or false (also 1, 0, yes, no, on, off)";
constexpr std::array kRows = {
    Row{"dir", "KILN_DIR", "", "the path of a directory", assign<&Settings::dir, parse_path>},
    Row{"max_size", "KILN_MAX_SIZE", "20G",
        "a size with its unit, such as 500M, 20G or 1.5TiB, or 0 for no limit",
        assign<&Settings::max_size, parse_bytes>},
    Row{"disable", "KILN_DISABLE", "false", kSwitch, assign<&Settings::disable, parse_switch>},
    Row{"recache", "KILN_RECACHE", "false", kSwitch, assign<&Settings::recache, parse_switch>},
    Row{"log", "KILN_LOG", "", "the path of a file", assign<&Settings::log, parse_path>},
    Row{"idle_timeout", "KILN_IDLE_TIMEOUT", "1800", "a whole number of seconds, or 0 for never",
        assign<&Settings::idle_timeout, parse_count>},
    Row{"extra_variables", "KILN_EXTRA_VARIABLES", "", "names of variables, separated by commas",
        assign<&Settings::extra_variables, parse_names>},
    Row{"ignore_source_times", "KILN_IGNORE_SOURCE_TIMES", "false", kSwitch,
        assign<&Settings::ignore_source_times, parse_switch>},
    Row{"base_dir", "KILN_BASE_DIR", "",
        R"(up to 10 directories other than /, separated by colons, without = $ # " \)",
        assign<&Settings::base_dir, parse_roots>},
    Row{"jobs", "KILN_JOBS", "auto", "auto or a whole number",
        assign<&Settings::jobs, parse_or_auto<parse_count>>},
    Row{"max_memory", "KILN_MAX_MEMORY", "auto", "auto or a size with its unit, such as 48G",
        assign<&Settings::max_memory, parse_or_auto<parse_bytes>>},
    Row{"split_nvcc", "KILN_SPLIT_NVCC", "true", kSwitch, assign<&Settings::split_nvcc, parse_switch>},
    Row{"early_cutoff", "KILN_EARLY_CUTOFF", "true", kSwitch, assign<&Settings::early_cutoff, parse_switch>},
};

[[noreturn]] void reject(const Row& row, std::string_view text, const std::string& origin) {
  throw std::runtime_error(origin + ": " + std::string(row.key) + " cannot be '" + std::string(text) +
                           "'; allowed: " + std::string(row.allowed));
}

std::optional<std::string> text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return std::nullopt;
}

class Loader {
 public:
  Loader(const Environment& environment, std::string_view working_directory)
      : environment_(environment), directory_(working_directory), home_(environment.value_or("HOME", "")) {
    settings_.choices.resize(kRows.size());
  }

  Settings load() && {
    for (const Row& row : kRows) set(row, row.fallback, "default", directory_);
    set(kRows[0], standard_directory("XDG_CACHE_HOME", ".cache"), "default", directory_);
    const std::string user_directory = standard_directory("XDG_CONFIG_HOME", ".config");
    if (!user_directory.empty()) read(user_directory + "/kiln.toml", true);
    read_variable(kRows[0]);
    if (settings_.dir.empty()) throw std::runtime_error("no cache directory is known; set KILN_DIR or HOME");
    if (settings_.dir != user_directory) read(settings_.dir + "/kiln.toml", false);
    for (const Row& row : kRows) read_variable(row);
    return std::move(settings_);
  }

 private:
  std::string standard_directory(std::string_view variable, std::string_view in_home) const {
    const std::string_view base = environment_.value_or(variable, "");
    if (base.starts_with('/')) return absolute_path(base, "kiln");
    return home_.empty() ? "" : join_path(home_, in_home) + "/kiln";
  }

  void set(const Row& row, std::string_view text, const std::string& origin, std::string_view directory) {
    if (!row.assign({text, directory, home_}, settings_)) reject(row, text, origin);
    settings_.choices[&row - kRows.data()] = {std::string(row.key), std::string(text), origin};
  }

  void read_variable(const Row& row) {
    const std::string_view text = environment_.value_or(row.variable, "");
    if (!text.empty()) set(row, text, std::string(row.variable), directory_);
  }

  void read(const std::string& file, bool may_set_dir) {
    settings_.files.push_back(file);
    if (!stamp_of(file)) return;
    toml::table table;
    try {
      table = toml::parse(read_file(file, kMaxFileSize));
    } catch (const toml::parse_error& error) {
      throw std::runtime_error(file + ':' + std::to_string(error.source().begin.line) + ": " +
                               std::string(error.description()) +
                               " (a line reads like: max_size = \"20G\", in UTF-8)");
    }
    std::vector<const Row*> seen;
    for (const auto& [key, node] : table) {
      const std::string origin = file + ':' + std::to_string(key.source().begin.line);
      const Row& row = row_for(key.str(), origin);
      if (contains(seen, &row))
        throw std::runtime_error(origin + ": " + std::string(row.key) + " is set twice");
      seen.push_back(&row);
      if (row.key == "dir" && !may_set_dir) {
        throw std::runtime_error(origin + ": dir is allowed only in the user's kiln.toml or as KILN_DIR");
      }
      set(row, flatten(row, node, origin), origin, parent_of(file));
    }
  }

  static const Row& row_for(std::string_view key, const std::string& origin) {
    std::string known;
    for (const Row& row : kRows) {
      if (row.key == lower_case(key)) return row;
      known.append(known.empty() ? "" : ", ").append(row.key);
    }
    throw std::runtime_error(origin + ": unknown key '" + std::string(key) + "'; allowed: " + known);
  }

  static std::string flatten(const Row& row, const toml::node& node, const std::string& origin) {
    const toml::array* list = node.as_array();
    if (list != nullptr && (row.key == "extra_variables" || row.key == "base_dir")) {
      const char* separator = row.key == "base_dir" ? ":" : ",";
      std::string names;
      for (const toml::node& name : *list)
        names += (names.empty() ? "" : separator) + text_of(name).value_or("$");
      return names;
    }
    if (std::optional<std::string> text = text_of(node)) return *text;
    std::ostringstream shown;
    shown << toml::toml_formatter(node);
    reject(row, shown.str(), origin);
  }

  const Environment& environment_;
  std::string_view directory_;
  std::string_view home_;
  Settings settings_;
};

}  // namespace

std::optional<uint64_t> parse_size(std::string_view spelled) {
  const std::string_view text = trimmed(spelled);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  std::string unit = lower_case(trimmed({end, text.end()}));
  // ccache reads a bare number as gigabytes and sccache as bytes, so a small one is ambiguous.
  if (unit.empty() && number != 0 && number < 10'000) return std::nullopt;
  if (unit.ends_with('b')) unit.pop_back();
  if (!unit.empty()) {
    const size_t power = std::string_view("kmgt").find(unit[0]);
    if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return std::nullopt;
    number *= std::pow(unit.size() > 1 ? 1024.0 : 1000.0, static_cast<double>(power + 1));
  }
  if (!(number == 0 || (number >= 1 && number < 1e18))) return std::nullopt;
  return static_cast<uint64_t>(number);
}

Settings load_settings(const Environment& environment, const std::string& working_directory) {
  return Loader(environment, working_directory).load();
}

}  // namespace kiln
