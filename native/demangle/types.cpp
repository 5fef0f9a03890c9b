// The rules for types and template arguments.
#include "demangle/parser.hpp"

namespace offperf::demangle {
namespace {

// By letter, from a to z.
constexpr std::string_view kBuiltins[26] = {
    "signed char", "bool", "char", "double", "long double", "float", "__float128", "unsigned char", "int",
    "unsigned int", "", "long", "unsigned long", "__int128", "unsigned __int128", "", "", "", "short",
    "unsigned short", "", "void", "wchar_t", "long long", "unsigned long long", "...",
};

constexpr std::pair<std::string_view, std::string_view> kLongerBuiltins[] = {
    {"Da", "auto"},      {"Dc", "decltype(auto)"}, {"Dd", "decimal64"}, {"De", "decimal128"},
    {"Df", "decimal32"}, {"Dh", "half"},           {"Di", "char32_t"},  {"Dn", "decltype(nullptr)"},
    {"Ds", "char16_t"},  {"Du", "char8_t"},        {"DF16b", "std::bfloat16_t"},
};

}  // namespace

const Node* Parser::type() {
    Descent descent(depth_);
    if (const Node* builtin = builtin_type()) return builtin;
    if (peek() == 'S' && peek(1) != 't') {
        const Node* known = substitution();
        return peek() == 'I' ? remember(with_template_args(known)) : known;
    }
    return remember(compound_type());
}

// Null if the type is of another kind. These are the types that no back reference names.
const Node* Parser::builtin_type() {
    char letter = peek();
    if (is_lower(letter) && !kBuiltins[letter - 'a'].empty()) {
        take(1);
        return worded(Kind::Builtin, kBuiltins[letter - 'a'], nullptr, static_cast<u32>(letter));
    }
    if (letter != 'D') return nullptr;
    for (auto [code, spelling] : kLongerBuiltins)
        if (accept(code)) return worded(Kind::Builtin, spelling);
    if (!accept("DF")) return nullptr;
    u32 bits = number();
    if (accept("x")) return worded(Kind::Phrase, "_Float$x", nullptr, bits);
    expect("_");
    return worded(Kind::Phrase, "_Float$", nullptr, bits);
}

const Node* Parser::compound_type() {
    switch (peek()) {
        case 'r':
        case 'V':
        case 'K': return qualified_type();
        case 'F': return function_type();
        case 'A': return array_type();
        case 'D': return extended_type();
        case 'P': take(1); return make(Kind::Pointer, type());
        case 'R': take(1); return worded(Kind::Reference, {}, type(), 1);
        case 'O': take(1); return worded(Kind::Reference, {}, type(), 2);
        case 'C': take(1); return phrase("% _Complex", type());
        case 'G': take(1); return phrase("% _Imaginary", type());
        case 'u': take(1); return with_template_args(source_name());
        case 'M': {
            take(1);
            const Node* owner = type();
            return make(Kind::MemberPointer, type(), owner);
        }
        case 'T': {
            if (accept("Ts") || accept("Tu") || accept("Te")) return name().node;
            const Node* parameter = template_param();
            // In `operator T<int>`, the arguments are the operator's.
            return peek() == 'I' && !in_conversion_ ? with_template_args(remember(parameter)) : parameter;
        }
        case 'U': {
            if (!is_digit(peek(1))) return name().node;
            take(1);
            const Node* qualifier = with_template_args(source_name());
            return phrase("% %", type(), qualifier);
        }
        default:
            if (!is_digit(peek()) && !is_one_of(peek(), "NZSLW")) throw Unreadable{};
            return name().node;
    }
}

// Those whose codes start with D.
const Node* Parser::extended_type() {
    if (accept("Dp")) return make(Kind::Expansion, type());
    if (accept("DT") || accept("Dt")) {
        const Node* node = phrase("decltype (%)", expression());
        expect("E");
        return node;
    }
    if (accept("Dv")) {
        const Node* size = accept("_") ? expression() : identifier(digits());
        expect("_");
        return phrase("% __vector(%)", type(), size);
    }
    if (at("DB") || at("DU")) {
        std::string_view text = take(2) == "DB" ? "_BitInt(%)" : "unsigned _BitInt(%)";
        const Node* node = phrase(text, is_digit(peek()) ? identifier(digits()) : expression());
        expect("_");
        return node;
    }
    if (accept("Dk")) return phrase("% auto", name().node);
    if (accept("DK")) return phrase("% decltype(auto)", name().node);
    return function_type();
}

const Node* Parser::qualified_type() {
    size_t size = 0;
    while (is_one_of(peek(size), "rVK")) ++size;
    if (peek(size) == 'F' || (peek(size) == 'D' && is_one_of(peek(size + 1), "oOwx"))) return function_type();
    bool is_restrict = accept("r"), is_volatile = accept("V"), is_const = accept("K");
    const Node* node = type();
    if (is_const) node = worded(Kind::Qualified, " const", node, 1);
    if (is_volatile) node = worded(Kind::Qualified, " volatile", node, 2);
    if (is_restrict) node = worded(Kind::Qualified, " restrict", node, 4);
    return node;
}

// What stands after a function's parameters; null if nothing does. It is mangled in the reverse order.
const Node* Parser::function_qualifiers() {
    const Node* all = nullptr;
    auto prepend = [&](const Node* one) { all = all ? phrase("%%", one, all) : one; };
    if (accept("r")) prepend(phrase(" restrict"));
    if (accept("V")) prepend(phrase(" volatile"));
    if (accept("K")) prepend(phrase(" const"));
    if (accept("Do")) prepend(phrase(" noexcept"));
    if (accept("DO")) prepend(phrase(" noexcept(%)", expressions()));
    if (accept("Dw")) prepend(phrase(" throw(%)", list_until("E", &Parser::type)));
    if (accept("Dx")) prepend(phrase(" transaction_safe"));
    return all;
}

const Node* Parser::ref_qualifier(const Node* qualifiers) {
    if (peek() != 'R' && peek() != 'O') return qualifiers;
    const Node* reference = phrase(take(1) == "R" ? " &" : " &&");
    return qualifiers ? phrase("%%", qualifiers, reference) : reference;
}

const Node* Parser::function_type() {
    const Node* qualifiers = function_qualifiers();
    expect("F");
    accept("Y");  // extern "C"
    const Node* returned = type();
    const Node* parameters = parameter_types();
    qualifiers = ref_qualifier(qualifiers);
    expect("E");
    return make(Kind::Signature, returned, parameters, qualifiers);
}

const Node* Parser::parameter_types() {
    auto more = [&] { return !rest_.empty() && !is_one_of(peek(), "E.Q") && !at("RE") && !at("OE"); };
    const Node* types = list_while(more, [&] { return type(); });
    if (!types->first) throw Unreadable{};
    bool is_void = !types->second && types->first->kind == Kind::Builtin && types->first->number == 'v';
    return is_void ? make(Kind::List) : types;
}

const Node* Parser::array_type() {
    expect("A");
    const Node* size = is_digit(peek()) || peek() == '_' ? identifier(digits()) : expression();
    expect("_");
    return make(Kind::Array, type(), size);
}

const Node* Parser::template_param() {
    expect("T");
    if (accept("L")) ordinal();  // Its level, which only constraints and lambdas within lambdas give.
    return worded(Kind::Parameter, {}, nullptr, ordinal());
}

bool Parser::at_template_param_decl() const { return peek() == 'T' && is_one_of(peek(1), "ykntp"); }

// A phrase of the parameter's kind and of a name made up for it, as in `typename $T0`.
const Node* Parser::template_param_decl(u32 position) {
    Descent descent(depth_);
    if (accept("Tp")) {
        const Node* element = template_param_decl(position);
        return phrase("% %", phrase("%...", element->first), element->second);
    }
    const Node* kind;
    std::string_view stem = "$T";
    if (accept("Tk")) {
        kind = name().node;
    } else if (accept("Tn")) {
        kind = type();
        stem = "$N";
    } else if (accept("Tt")) {
        auto inner_kind = [&] { return template_param_decl(0)->first; };
        kind = phrase("template<%> class", list_while([&] { return at_template_param_decl(); }, inner_kind));
        skip_constraint();
        expect("E");
        stem = "$TT";
    } else {
        expect("Ty");
        kind = identifier("typename");
    }
    return phrase("% %", kind, worded(Kind::Phrase, "%$", identifier(stem), position));
}

// The name itself if no arguments follow.
const Node* Parser::with_template_args(const Node* name) {
    if (!accept("I")) return name;
    const Node* class_name = class_name_;
    bool in_conversion = std::exchange(in_conversion_, false);
    const Node* arguments = template_args();
    class_name_ = class_name;
    in_conversion_ = in_conversion;
    return make(Kind::Template, name, arguments);
}

const Node* Parser::template_arg() {
    Descent descent(depth_);
    if (at_template_param_decl()) template_param_decl(0);
    const Node* argument;
    if (accept("X")) {
        argument = expression();
        expect("E");
    } else if (accept("J") || accept("I")) {
        argument = make(Kind::Pack, template_args());
    } else {
        argument = peek() == 'L' ? literal() : type();
    }
    skip_constraint();
    return argument;
}

// A requires clause is often longer than the rest of the name, and says nothing about what ran.
void Parser::skip_constraint() {
    if (accept("Q")) expression();
}

}  // namespace offperf::demangle
