#include "client/verify/essence.h"

#include <array>
#include <cstdlib>

#include "client/verify/fatbin.h"
#include "common/text.h"

namespace kiln {
namespace {

// Blanks nvcc's process id in tmpxft_0001e2a4_, and the hash of the path in a module id such as
// _1f0c93d2_4_a_cu. Both have a fixed length, so they move nothing else.
std::string masked(std::string_view bytes) {
  std::string text(bytes);
  for (size_t at = bytes.find('_'); at != std::string_view::npos; at = bytes.find('_', at + 1)) {
    const std::string_view rest = bytes.substr(at + 1, 16);
    if (rest.find_first_not_of("0123456789abcdef") != 8 || rest[8] != '_') continue;
    const size_t end = rest.find_first_not_of("0123456789", 9);
    const bool is_module_id = end > 9 && end < rest.size() && rest[end] == '_';
    if (is_module_id || bytes.substr(0, at).ends_with("tmpxft")) text.replace(at + 1, 8, 8, '0');
  }
  return text;
}

// One file's parts so far.
struct Dissection {
  std::string& part(const std::string& name) {
    allowance.spend(name.size());
    return essence[name];
  }

  std::string name_at(std::string_view names, uint64_t offset) {
    names = names.substr(offset);
    const std::string_view name = names.substr(0, names.find('\0'));
    allowance.spend(name.size() + 1);
    return masked(name);
  }

  Allowance allowance;
  Essence essence;
  bool is_in_fatbin = false;
};

bool is_elf64(std::string_view bytes) { return bytes.starts_with("\177ELF\2\1"); }

void add_parts(std::string_view bytes, const std::string& name, Dissection& file);

void add_ptx(std::string_view text, std::string& part) {
  bool is_debug = false;
  for (std::string_view line : split(text.substr(0, text.find('\0')), '\n')) {
    line = trimmed(line);
    is_debug |= line.starts_with(".section") && has_text(line, ".debug");
    if (!is_debug && !line.empty() && !line.starts_with(".file") && !line.starts_with("//"))
      part += masked(line) + '\n';
    if (is_debug && line.ends_with('}')) is_debug = false;
  }
}

// The loaded sections with their relocations and symbols, all by name: nvcc's process id changes their order.
void add_elf(std::string_view bytes, const std::string& prefix, Dissection& file) {
  constexpr uint32_t kSymbols = 2, kRela = 4, kNoBits = 8, kRel = 9;
  constexpr uint64_t kAlloc = 2, kHeaderSize = 64, kSymbolSize = 24;
  const std::string_view table = bytes.substr(number_at<uint64_t>(bytes, 40));
  const auto header = [&](uint64_t index) { return table.substr(index * kHeaderSize, kHeaderSize); };
  const auto contents = [&](uint64_t index) {
    return bytes.substr(number_at<uint64_t>(header(index), 24), number_at<uint64_t>(header(index), 32));
  };
  // Numbers that do not fit into the file's header are in the first section's.
  uint64_t count = number_at<uint16_t>(bytes, 60);
  if (count == 0) count = number_at<uint64_t>(header(0), 32);
  uint32_t names = number_at<uint16_t>(bytes, 62);
  if (names == 0xFFFF) names = number_at<uint32_t>(header(0), 40);
  const auto name_of = [&](uint64_t index) {
    return file.name_at(contents(names), number_at<uint32_t>(header(index), 0));
  };
  // A relocation section's own link is no guide: in CUDA 12's cubins it leads elsewhere.
  uint64_t symbols = 0;
  while (symbols < count && number_at<uint32_t>(header(symbols), 4) != kSymbols) ++symbols;
  const auto is_loaded = [&](uint64_t index) {
    return index < count && (number_at<uint64_t>(header(index), 8) & kAlloc) != 0;
  };
  const auto symbol_name = [&](uint64_t number) {
    const std::string_view symbol = contents(symbols).substr(number * kSymbolSize);
    const std::string name =
        file.name_at(contents(number_at<uint32_t>(header(symbols), 40)), number_at<uint32_t>(symbol, 0));
    const auto section = number_at<uint16_t>(symbol, 6);
    return name.empty() && is_loaded(section) ? name_of(section) : name;
  };
  for (uint64_t index = 1; index < count; ++index) {
    const auto type = number_at<uint32_t>(header(index), 4);
    const std::string name = prefix + name_of(index);
    if (type == kSymbols) {
      file.allowance.spend(contents(index).size());
      for (uint64_t number = 1; number < contents(index).size() / kSymbolSize; ++number) {
        const std::string_view symbol = contents(index).substr(number * kSymbolSize);
        const auto section = number_at<uint16_t>(symbol, 6);
        const bool is_local = number_at<uint8_t>(symbol, 4) >> 4 == 0;
        if (is_local && !is_loaded(section)) continue;
        file.part(prefix + "symbol " + symbol_name(number))
            .append(symbol.substr(4, 2))
            .append(symbol.substr(8, 8))
            .append(is_loaded(section) ? name_of(section) : "");
      }
    } else if (type == kRela || type == kRel) {
      if (!is_loaded(number_at<uint32_t>(header(index), 44))) continue;
      const size_t size = type == kRela ? 24 : 16;
      file.allowance.spend(contents(index).size());
      std::string& part = file.part(name);
      for (std::string_view rest = contents(index); !rest.empty(); rest = rest.substr(size))
        part.append(rest.substr(0, 12))
            .append(rest.substr(16, size - 16))
            .append(symbol_name(number_at<uint32_t>(rest, 12)));
    } else if (is_loaded(index) && type == kNoBits) {
      file.part(name) += header(index).substr(32, 8);
    } else if (is_loaded(index)) {
      add_parts(contents(index), name, file);
    }
  }
}

bool is_big_coff(std::string_view bytes) {
  return bytes.starts_with(std::string_view("\0\0\xFF\xFF\2\0", 6));
}

bool is_coff(std::string_view bytes) {
  return is_big_coff(bytes) ||
         std::ranges::any_of(std::array{"\x64\x86", "\x4C\x01", "\x64\xAA"},
                             [&](const char* machine) { return bytes.starts_with(machine); });
}

// The sections that reach a program with their relocations, and the external symbols. Not the time.
void add_coff(std::string_view bytes, Dissection& file) {
  constexpr uint32_t kRemoved = 0x800, kDiscardable = 0x200'0000;
  constexpr uint64_t kHeaderSize = 40, kRelocationSize = 10;
  constexpr char kExternal = 2;
  const bool is_big = is_big_coff(bytes);
  const uint32_t count = is_big ? number_at<uint32_t>(bytes, 44) : number_at<uint16_t>(bytes, 2);
  const uint64_t symbol_size = is_big ? 20 : 18;
  const std::string_view symbols = bytes.substr(number_at<uint32_t>(bytes, is_big ? 48 : 8),
                                                number_at<uint32_t>(bytes, is_big ? 52 : 12) * symbol_size);
  const std::string_view names = bytes.substr(symbols.data() - bytes.data() + symbols.size());
  const auto symbol_name = [&](uint64_t number) {
    const std::string_view field = symbols.substr(number * symbol_size, 8);
    return number_at<uint32_t>(field, 0) == 0 ? file.name_at(names, number_at<uint32_t>(field, 4))
                                              : file.name_at(field, 0);
  };
  for (uint64_t index = 0; index < count; ++index) {
    const std::string_view header = bytes.substr((is_big ? 56 : 20) + index * kHeaderSize);
    std::string name = file.name_at(header.substr(0, 8), 0);
    if (name.starts_with('/')) name = file.name_at(names, std::strtoul(name.c_str() + 1, nullptr, 10));
    if ((number_at<uint32_t>(header, 36) & (kRemoved | kDiscardable)) != 0 && name != ".drectve") continue;
    const auto start = number_at<uint32_t>(header, 20);
    add_parts(start == 0 ? header.substr(16, 4) : bytes.substr(start, number_at<uint32_t>(header, 16)), name,
              file);
    file.allowance.spend(number_at<uint16_t>(header, 32) * kRelocationSize);
    for (uint64_t number = 0; number < number_at<uint16_t>(header, 32); ++number) {
      const std::string_view relocation =
          bytes.substr(number_at<uint32_t>(header, 24) + number * kRelocationSize);
      file.part("relocations of " + name)
          .append(relocation.substr(0, 4))
          .append(relocation.substr(8, 2))
          .append(symbol_name(number_at<uint32_t>(relocation, 4)));
    }
  }
  for (uint64_t number = 0; number < symbols.size() / symbol_size; ++number) {
    const std::string_view symbol = symbols.substr(number * symbol_size, symbol_size);
    if (symbol[symbol_size - 2] == kExternal)
      file.part("symbol " + symbol_name(number)) += symbol.substr(8, 4);
    number += static_cast<uint8_t>(symbol.back());  // Its auxiliary records.
  }
}

void add_parts(std::string_view bytes, const std::string& name, Dissection& file) {
  file.allowance.spend(bytes.size());
  // In a cubin, it is the program's own data.
  if (!is_fatbin(bytes) || file.is_in_fatbin) {
    file.part(name) += masked(bytes);
    return;
  }
  file.is_in_fatbin = true;
  for (const DeviceImage& image : images_in_fatbin(bytes, file.allowance)) {
    is_elf64(image.bytes) ? add_elf(image.bytes, image.name + ' ', file)
                          : add_ptx(image.bytes, file.part(image.name));
  }
  file.is_in_fatbin = false;
}

}  // namespace

Essence essence_of_file(std::string_view bytes, bool is_from_nvcc) {
  // Far more than compilers need, even for an array that is nearly all zeros.
  Dissection file{Allowance((uint64_t{256} << 20) + 32 * uint64_t{bytes.size()})};
  Essence& essence = file.essence;
  try {
    if (is_coff(bytes)) {
      add_coff(bytes, file);
    } else if (is_elf64(bytes) && (is_from_nvcc || has_text(bytes, ".nvFatBinSegment"))) {
      add_elf(bytes, "", file);
    } else if (is_from_nvcc && has_text(bytes.substr(0, 1024), "\n.version ") && !is_fatbin(bytes)) {
      add_ptx(bytes, essence[""]);
    } else if (is_from_nvcc) {
      add_parts(bytes, "", file);
    }
  } catch (const std::logic_error&) {
    essence.clear();
  }
  if (essence.empty()) essence[""] = bytes;
  return std::move(essence);
}

// Without the times that ptxas reports, and without directories, which steps spell differently.
std::string essence_of_nvcc_text(std::string_view text) {
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    if (has_text(line, "Compile time = ")) continue;
    for (const std::string_view word : split(line, ' ')) {
      const size_t start = word.find_first_of(kSlashes) == std::string_view::npos
                               ? word.find_first_not_of("\"'")
                               : word.find_last_of(kSlashes) + 1;
      kept += masked(word.substr(std::min(start, word.size()))) + ' ';
    }
    kept += '\n';
  }
  return kept;
}

}  // namespace kiln
