#include "dwarf/lines.hpp"

namespace offperf::dwarf {
namespace {

// Programs that run on Linux are also built on Windows.
bool is_absolute(std::string_view path) {
    return (!path.empty() && path[0] == '/') || (path.size() > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/'));
}

void prepend_directory(std::string& path, std::string_view directory) {
    if (directory.empty() || is_absolute(path)) return;
    path.insert(0, std::string(directory) + (directory.back() == '/' ? "" : "/"));
}

bool skip_list_end(Cursor& cursor) {
    if (Cursor next = cursor; next.read<u8>()) return false;
    cursor.skip(1);
    return true;
}

// Gives each wanted address the last row at or before it, in the first sequence that holds it.
class RowMatcher {
public:
    RowMatcher(const Wanted& wanted, const Unit& unit) : found(wanted.size()), wanted_(wanted), unit_(unit) {}

    std::vector<SourceLine> found;

    bool done() const { return matched_ == wanted_.size(); }
    void add_row(u64 address, SourceLine line) {
        if (!in_sequence_) start_sequence(address);
        for (; next_ < wanted_.size() && wanted_.addresses[next_] < address; ++next_) {
            unit_.file.budget.spend();
            if (found[next_].file != SourceLine::kNoFile || previous_.file == SourceLine::kNoFile) continue;
            found[next_] = previous_;
            ++matched_;
        }
        previous_ = line;
    }
    void end_sequence(u64 address) {
        add_row(address, {});
        in_sequence_ = false;
    }
    void set_address(u64 address) {
        if (!in_sequence_) discarded_ = address < wanted_.code_start || address >= unit_.encoding.max_address() - 1;
    }

private:
    void start_sequence(u64 address) {
        in_sequence_ = true;
        next_ = discarded_ ? wanted_.size() : wanted_.first_from(address);
        discarded_ = true;
    }

    const Wanted& wanted_;
    const Unit& unit_;
    SourceLine previous_;
    size_t next_ = 0, matched_ = 0;
    bool in_sequence_ = false, discarded_ = true;
};

}  // namespace

LineTable::LineTable(const Unit& unit) : unit_(unit), encoding_(unit.encoding) {
    Cursor section = unit.file.sections.read(&Sections::line).at(unit.root.stmt_list.number);
    program_ = read_contribution(section, encoding_);
    encoding_.version = program_.read<u16>();
    if (encoding_.version < 2 || encoding_.version > 5) program_.fail("the line table's version is not 2 to 5");
    if (encoding_.version == 5) {
        encoding_.address_size = read_address_size(program_);
        program_.skip(1);  // Segment selector size.
    }
    Cursor header = program_.window(program_.read_sized(encoding_.offset_size));
    unit.file.budget.spend(header.remaining() / 4);
    instruction_size_ = header.read<u8>();
    header.skip(encoding_.version >= 4 ? 2 : 1);  // VLIW operations per instruction; the default of is_stmt.
    line_base_ = header.read<i8>();
    line_range_ = header.read<u8>();
    opcode_base_ = header.read<u8>();
    if (!line_range_ || !opcode_base_) header.fail("the line table's header is invalid");
    operand_counts_ = header.bytes(opcode_base_ - 1);
    if (encoding_.version < 5) {
        read_fixed_lists(header);
    } else {
        read_described_list(header, directories_);
        read_described_list(header, files_);
    }
}

void LineTable::read_fixed_lists(Cursor& header) {
    // Before version 5 both lists count from 1.
    directories_.emplace_back();
    files_.emplace_back();
    while (!skip_list_end(header)) directories_.push_back({read_value(header, form::string, encoding_)});
    while (!skip_list_end(header)) read_fixed_file(header);
}

void LineTable::read_fixed_file(Cursor& cursor) {
    Value name = read_value(cursor, form::string, encoding_);
    files_.push_back({name, cursor.uleb()});
    cursor.uleb();  // Time.
    cursor.uleb();  // Size.
}

void LineTable::read_described_list(Cursor& header, std::vector<PathEntry>& list) {
    std::vector<std::pair<u64, unsigned>> fields(header.read<u8>());
    for (auto& [content, code] : fields) {
        content = header.uleb();
        code = static_cast<unsigned>(header.uleb());
    }
    u64 count = header.uleb();
    if (count > header.remaining()) header.fail("a count exceeds the data that follows");
    unit_.file.budget.spend(count * fields.size());
    list.resize(count);
    for (PathEntry& entry : list) {
        for (auto [content, code] : fields) {
            Value value = read_value(header, code, encoding_);
            if (content == line_content::path) entry.name = value;
            if (content == line_content::directory_index) entry.directory = value.number;
        }
    }
}

std::string_view LineTable::string(Value value) const {
    return value.form == form::string ? program_.at(value.number).c_string() : unit_.string(value);
}

std::string LineTable::path(size_t file) const {
    const PathEntry& entry = files_[file];
    std::string path(string(entry.name));
    if (path.empty()) return path;
    std::string_view directory = entry.directory < directories_.size() ? string(directories_[entry.directory].name) : "";
    prepend_directory(path, directory);
    // Directory 0 is the compiler's own, even where a prefix map made it relative.
    if (entry.directory != 0 || directory.empty()) prepend_directory(path, unit_.string(unit_.root.comp_dir));
    return path;
}

std::vector<SourceLine> LineTable::find(const Wanted& wanted) {
    constexpr SourceLine kInitial{1, 1};
    RowMatcher rows(wanted, unit_);
    Cursor program = program_;
    unit_.file.budget.spend(program.remaining());
    u64 address = 0;
    SourceLine row = kInitial;
    while (!program.at_end() && !rows.done()) {
        unsigned opcode = program.read<u8>();
        if (opcode >= opcode_base_) {
            unsigned step = opcode - opcode_base_;
            address += step / line_range_ * instruction_size_;
            row.line += line_base_ + static_cast<int>(step % line_range_);
            rows.add_row(address, row);
            continue;
        }
        switch (opcode) {
        case line_op::copy: rows.add_row(address, row); break;
        case line_op::advance_pc: address += program.uleb() * instruction_size_; break;
        case line_op::advance_line: row.line += program.sleb(); break;
        case line_op::set_file: row.file = program.uleb(); break;
        case line_op::const_add_pc: address += (255 - opcode_base_) / line_range_ * instruction_size_; break;
        case line_op::fixed_advance_pc: address += program.read<u16>(); break;
        case line_op::extended: {
            Cursor operands = program.window(program.uleb());
            unsigned extended = operands.at_end() ? 0 : operands.read<u8>();
            if (extended == extended_line_op::end_sequence) {
                rows.end_sequence(address);
                address = 0;
                row = kInitial;
            } else if (extended == extended_line_op::set_address) {
                address = operands.read_sized(static_cast<unsigned>(operands.remaining()));
                rows.set_address(address);
            } else if (extended == extended_line_op::define_file) {
                read_fixed_file(operands);
            }
            break;
        }
        default:
            for (unsigned operand = 0; operand < operand_counts_[opcode - 1]; ++operand) program.uleb();
        }
    }
    return std::move(rows.found);
}

}  // namespace offperf::dwarf
