// The rules for whole symbols and for the names of functions, classes and variables.
#include "demangle/parser.hpp"

namespace offperf::demangle {
namespace {

struct Abbreviation {
    std::string_view code;
    std::string_view brief;
    std::string_view class_name;
    std::string_view full;  // Before a constructor or destructor, which has the class's own name.
};

constexpr Abbreviation kAbbreviations[] = {
    {"a", "std::allocator", "allocator", "std::allocator"},
    {"b", "std::basic_string", "basic_string", "std::basic_string"},
    {"s", "std::string", "basic_string", "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"},
    {"i", "std::istream", "basic_istream", "std::basic_istream<char, std::char_traits<char> >"},
    {"o", "std::ostream", "basic_ostream", "std::basic_ostream<char, std::char_traits<char> >"},
    {"d", "std::iostream", "basic_iostream", "std::basic_iostream<char, std::char_traits<char> >"},
};

// Only a function template's return type is mangled, and some functions have none.
bool has_return_type(const Node* name) {
    name = declared_entity(name);
    if (name->kind != Kind::Template) return false;
    Kind kind = last_component(name->first)->kind;
    return kind != Kind::Structor && kind != Kind::Conversion;
}

}  // namespace

const Node* Parser::symbol() {
    if (accept("_GLOBAL_")) {
        std::string_view kind = take(3);
        if (!is_one_of(kind[0], "._$") || !is_one_of(kind[1], "ID") || kind[2] != '_' || rest_.empty()) throw Unreadable{};
        const Node* key = at("_Z") ? symbol() : identifier(rest_);
        return phrase(kind[1] == 'I' ? "global constructors keyed to %" : "global destructors keyed to %", key);
    }
    expect("_Z");
    const Node* node = encoding();
    while (!rest_.empty()) node = clone_suffix(node);
    return node;
}

// As .cold or .isra.0, which a compiler appends to the copies that it makes of a function.
const Node* Parser::clone_suffix(const Node* function) {
    size_t size = 1;
    while (is_lower(peek(size)) || is_digit(peek(size)) || peek(size) == '_') ++size;
    if (peek() != '.' || size == 1) throw Unreadable{};
    while (peek(size) == '.' && is_digit(peek(size + 1)))
        for (++size; is_digit(peek(size));) ++size;
    return phrase("% [clone %]", function, identifier(take(size)));
}

const Node* Parser::encoding(bool shows_return_type) {
    Descent descent(depth_);
    if (peek() == 'T' || peek() == 'G') return special_name();
    bool is_outermost = depth_ == 1;
    Name entity = name();
    if (rest_.empty() || peek() == 'E' || peek() == '.') return entity.node;
    if (accept("Ua9enable_ifI")) template_args();
    const Node* returned = has_return_type(entity.node) ? type() : nullptr;
    if (!shows_return_type || (!is_outermost && entity.node->kind == Kind::Local)) returned = nullptr;
    const Node* signature = make(Kind::Signature, returned, parameter_types(), entity.qualifiers);
    skip_constraint();
    return make(Kind::Function, entity.node, signature);
}

const Node* Parser::special_name() {
    if (accept("TV")) return phrase("vtable for %", type());
    if (accept("TT")) return phrase("VTT for %", type());
    if (accept("TI")) return phrase("typeinfo for %", type());
    if (accept("TS")) return phrase("typeinfo name for %", type());
    if (accept("TF")) return phrase("typeinfo fn for %", type());
    if (accept("TH")) return phrase("TLS init function for %", name().node);
    if (accept("TW")) return phrase("TLS wrapper function for %", name().node);
    if (accept("TA")) return phrase("template parameter object for %", template_arg());
    if (accept("GV")) return phrase("guard variable for %", name().node);
    if (accept("GA")) return phrase("hidden alias for %", encoding());
    if (accept("GTt")) return phrase("transaction clone for %", encoding());
    if (accept("GTn")) return phrase("non-transaction clone for %", encoding());
    if (accept("GIW")) return phrase("initializer for module %", source_name());
    if (accept("GR")) {
        Node* node = phrase("reference temporary #$ for %", name().node);
        if (is_digit(peek()) || peek() == '_') node->number = ordinal();
        return node;
    }
    if (accept("TC")) {
        const Node* derived = type();
        ordinal();
        return phrase("construction vtable for %-in-%", type(), derived);
    }
    expect("T");
    std::string_view text = peek() == 'h' ? "non-virtual thunk to %" : "virtual thunk to %";
    if (accept("c")) {
        text = "covariant return thunk to %";
        call_offset();
    }
    call_offset();
    return phrase(text, encoding());
}

void Parser::call_offset() {
    int offsets = accept("v") ? 2 : 1;
    if (offsets == 1) expect("h");
    while (offsets--) {
        accept("n");
        ordinal();
    }
}

Parser::Name Parser::name() {
    Descent descent(depth_);
    if (accept("N")) return nested_name();
    if (accept("Z")) return local_name();
    const Node* node;
    if (accept("St")) {
        node = make(Kind::Scoped, identifier("std"), unqualified_name());
    } else if (peek() == 'S') {
        return {with_template_args(substitution())};
    } else {
        node = unqualified_name();
    }
    return {peek() == 'I' ? with_template_args(remember(node)) : node};
}

Parser::Name Parser::nested_name() {
    accept("H");  // The object is an explicit parameter, and is printed among the others.
    const Node* qualifiers = ref_qualifier(function_qualifiers());
    return {prefix(true), qualifiers};
}

// The components of a qualified name, and the E that ends them.
const Node* Parser::prefix(bool is_substitutable) {
    const Node* node = nullptr;
    do {
        if (node && accept("M")) continue;  // What follows was declared in this variable's initializer.
        if (!node && peek() == 'S') {
            node = accept("St") ? identifier("std") : substitution();
            continue;
        }
        if (node && peek() == 'I') {
            node = with_template_args(node);
        } else if (!node && peek() == 'T') {
            node = template_param();
        } else if (!node && (at("DT") || at("Dt"))) {
            node = extended_type();
        } else {
            const Node* component = unqualified_name();
            node = node ? make(Kind::Scoped, node, component) : component;
        }
        if (is_substitutable && peek() != 'E') remember(node);
    } while (!accept("E"));
    return node;
}

Parser::Name Parser::local_name() {
    const Node* function = encoding(false);
    expect("E");
    if (accept("d")) {
        Node* argument = phrase("%::{default arg#$}", function);
        argument->number = ordinal() + 1;
        function = argument;
    }
    Name entity = accept("s") ? Name{identifier("string literal")} : name();
    discriminator();
    return {make(Kind::Local, function, entity.node), entity.qualifiers};
}

// Tells apart the entities of one name in one function. It is not printed.
void Parser::discriminator() {
    if (peek() == '_' && is_digit(peek(1))) {
        take(1);
        digits();
    } else if (at("__") && is_digit(peek(2))) {
        take(2);
        if (number() >= 10) expect("_");
    }
}

const Node* Parser::unqualified_name() {
    const Node* module = nullptr;
    while (accept("W")) {
        std::string_view joined = accept("P") ? "%:%" : "%.%";
        const Node* part = source_name();
        module = remember(module ? phrase(joined, module, part) : part);
    }
    accept("F");  // A friend that is mangled as a member.
    const Node* node;
    if (is_digit(peek())) {
        node = source_name();
    } else if (accept("L")) {
        node = source_name();
        discriminator();
    } else if (accept("DC")) {
        node = phrase("[%]", list_until("E", &Parser::source_name));
    } else if (peek() == 'C' || peek() == 'D') {
        node = structor_name();
    } else if (accept("Ut")) {
        node = worded(Kind::Phrase, "{unnamed type#$}", nullptr, ordinal() + 1);
    } else if (accept("Ul")) {
        node = closure_name();
    } else {
        node = operator_name();
    }
    if (module) node = phrase("%%%", node, identifier("@"), module);
    return abi_tags(node);
}

const Node* Parser::source_name() {
    std::string_view text = take(number());
    if (text.empty()) throw Unreadable{};
    bool is_anonymous = text.size() >= 10 && text.substr(0, 8) == "_GLOBAL_" && text[9] == 'N';
    return class_name_ = identifier(is_anonymous ? "(anonymous namespace)" : text);
}

const Node* Parser::operator_name() {
    if (accept("cv")) {
        bool outer = std::exchange(in_conversion_, true);
        const Node* target = type();
        in_conversion_ = outer;
        return make(Kind::Conversion, target);
    }
    if (accept("li")) return phrase("operator\"\" %", source_name());
    std::string_view code = take(2);
    if (code[0] == 'v' && is_digit(code[1])) return phrase("operator %", source_name());
    const Operator* found = find_operator(code);
    if (!found) throw Unreadable{};
    return phrase(is_lower(found->spelling[0]) ? "operator %" : "operator%", identifier(found->spelling));
}

const Node* Parser::structor_name() {
    bool is_destructor = take(1) == "D";
    bool is_inherited = !is_destructor && accept("I");
    if (!is_digit(take(1)[0])) throw Unreadable{};
    if (is_inherited) type();
    if (!class_name_) throw Unreadable{};
    return worded(Kind::Structor, is_destructor ? "~" : "", class_name_);
}

const Node* Parser::closure_name() {
    u32 position = 0;
    const Node* declared =
        list_while([&] { return at_template_param_decl(); }, [&] { return template_param_decl(position++); });
    skip_constraint();
    Node* lambda = make(Kind::Lambda, parameter_types(), declared);
    skip_constraint();
    expect("E");
    lambda->number = ordinal() + 1;
    return lambda;
}

const Node* Parser::abi_tags(const Node* name) {
    while (accept("B")) name = worded(Kind::Tagged, take(number()), name);
    return name;
}

const Node* Parser::substitution() {
    expect("S");
    if (is_lower(peek())) return standard_abbreviation();
    size_t index = 0;
    if (!accept("_")) {
        while (!accept("_")) {
            size_t digit = std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ").find(take(1));
            if (digit == std::string_view::npos || index > substitutions_.size()) throw Unreadable{};
            index = index * 36 + digit;
        }
        ++index;
    }
    if (index >= substitutions_.size()) throw Unreadable{};
    return substitutions_[index];
}

const Node* Parser::standard_abbreviation() {
    for (const Abbreviation& known : kAbbreviations) {
        if (!accept(known.code)) continue;
        class_name_ = identifier(known.class_name);
        bool names_structor = is_one_of(peek(), "CD") && is_digit(peek(1));
        const Node* node = phrase(names_structor ? known.full : known.brief);
        return peek() == 'B' ? remember(abi_tags(node)) : node;
    }
    throw Unreadable{};
}

}  // namespace offperf::demangle
