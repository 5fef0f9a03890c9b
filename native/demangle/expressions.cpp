// The rules for expressions, which occur in template arguments, array bounds and decltype.
#include "demangle/parser.hpp"

namespace offperf::demangle {
namespace {

constexpr Operator kOperators[] = {
    {"cl", "()", 0},  {"ix", "[]", 0},  {"pt", "->", 0},  {"qu", "?", 0},   {"nw", "new", 0},      {"na", "new[]", 0},
    {"ps", "+", 1},   {"ng", "-", 1},   {"ad", "&", 1},   {"de", "*", 1},   {"dl", "delete", 1},   {"da", "delete[]", 1},
    {"co", "~", 1},   {"nt", "!", 1},   {"pp", "++", 1},  {"mm", "--", 1},  {"aw", "co_await", 1}, {"aS", "=", 2},
    {"pl", "+", 2},   {"mi", "-", 2},   {"ml", "*", 2},   {"dv", "/", 2},   {"rm", "%", 2},        {"an", "&", 2},
    {"pL", "+=", 2},  {"mI", "-=", 2},  {"mL", "*=", 2},  {"dV", "/=", 2},  {"rM", "%=", 2},       {"aN", "&=", 2},
    {"or", "|", 2},   {"eo", "^", 2},   {"ls", "<<", 2},  {"rs", ">>", 2},  {"aa", "&&", 2},       {"oo", "||", 2},
    {"oR", "|=", 2},  {"eO", "^=", 2},  {"lS", "<<=", 2}, {"rS", ">>=", 2}, {"cm", ",", 2},        {"ss", "<=>", 2},
    {"eq", "==", 2},  {"ne", "!=", 2},  {"lt", "<", 2},   {"gt", ">", 2},   {"le", "<=", 2},       {"ge", ">=", 2},
    {"pm", "->*", 2}, {"ds", ".*", 2},
};

// How a number of a builtin type is written, by the type's letter; empty if it needs a cast.
std::string_view suffixed_number(u32 letter) {
    switch (letter) {
        case 'i': return "%";
        case 'j': return "%u";
        case 'l': return "%l";
        case 'm': return "%ul";
        case 'x': return "%ll";
        case 'y': return "%ull";
        default: return {};
    }
}

Node* as_primary(Node* node) {
    node->is_primary = true;
    return node;
}

}  // namespace

const Operator* find_operator(std::string_view code) {
    for (const Operator& known : kOperators)
        if (known.code == code) return &known;
    return nullptr;
}

const Node* Parser::expression() {
    Descent descent(depth_);
    if (peek() == 'L') return literal();
    if (peek() == 'T') return template_param();
    if (is_digit(peek()) || at("on") || at("dn")) return base_unresolved_name();
    if (accept("sr")) return unresolved_name();
    if (at("fp") || (at("fL") && is_digit(peek(2)))) return function_param();
    if (accept("f")) return fold_expression();
    if (at("nw") || at("na")) return new_expression();
    if (const Node* node = keyword_expression()) return node;
    return operator_expression();
}

// Null if the expression is a plain unary or binary one.
const Node* Parser::keyword_expression() {
    constexpr Rule value = &Parser::expression, values = &Parser::expressions, a_type = &Parser::type;
    struct Form {
        std::string_view code, text;
        Rule first, second = nullptr, third = nullptr;
    };
    static constexpr Form kForms[] = {
        {"gs", "::%", value},
        {"ix", "@[%]", value, value},
        {"dt", "@.@", value, value},
        {"pt", "@->@", value, value},
        {"qu", "@?@ : @", value, value, value},
        {"sc", "static_cast<%>(%)", a_type, value},
        {"dc", "dynamic_cast<%>(%)", a_type, value},
        {"cc", "const_cast<%>(%)", a_type, value},
        {"rc", "reinterpret_cast<%>(%)", a_type, value},
        {"st", "sizeof (%)", a_type},
        {"sz", "sizeof @", value},
        {"at", "alignof (%)", a_type},
        {"az", "alignof @", value},
        {"ti", "typeid (%)", a_type},
        {"te", "typeid (%)", value},
        {"nx", "noexcept(%)", value},
        {"tw", "throw @", value},
        {"pp_", "++@", value},
        {"mm_", "--@", value},
        {"pp", "@++", value},
        {"mm", "@--", value},
        {"di", ".%=@", &Parser::source_name, value},
        {"dx", "[%]=@", value, value},
        {"dX", "[% ... %]=@", value, value, value},
        {"u", "%(%)", &Parser::source_name, &Parser::template_args},
    };
    for (const Form& form : kForms)
        if (accept(form.code)) return phrase_of(form.text, form.first, form.second, form.third);
    if (accept("tr")) return phrase("throw");
    if (accept("il")) return as_primary(phrase_of("{%}", values));
    if (accept("tl")) return as_primary(phrase_of("%{%}", a_type, values));
    if (accept("sp")) return make(Kind::Expansion, expression());
    if (accept("sZ")) return make(Kind::PackSize, make(Kind::List, make(Kind::Expansion, expression())));
    if (accept("sP")) return make(Kind::PackSize, template_args());
    if (accept("cl")) {
        const Node* callee = expression();
        return phrase("@(%)", callee->kind == Kind::Function ? callee->first : callee, expressions());
    }
    if (accept("cv")) {
        const Node* target = type();
        return phrase("(%)@", target, accept("_") ? expressions() : expression());
    }
    if (at("rq") || at("rQ")) {
        if (take(2) == "rQ") list_until("_", a_type);
        return phrase("requires {%}", list_until("E", &Parser::requirement));
    }
    return nullptr;
}

const Node* Parser::operator_expression() {
    const Operator* found = find_operator(take(2));
    if (!found || !found->operands) throw Unreadable{};
    const Node* sign = identifier(found->spelling);
    const Node* left = expression();
    // Without parentheses, > would seem to end the template arguments.
    if (found->operands == 2) return phrase(found->code == "gt" ? "(@%@)" : "@%@", left, sign, expression());
    bool is_plain_member = left->kind == Kind::Function && left->first->kind == Kind::Scoped && !left->second->third;
    if (found->code == "ad" && is_plain_member) left = left->first;
    return phrase(is_lower(found->spelling[0]) ? "% @" : "%@", sign, left);
}

const Node* Parser::fold_expression() {
    char form = take(1)[0];
    const Operator* found = find_operator(take(2));
    if (!found || !is_one_of(form, "lrLR")) throw Unreadable{};
    const Node* sign = identifier(found->spelling);
    const Node* first = expression();
    if (form == 'l') return phrase("(...%@)", sign, first);
    if (form == 'r') return phrase("(@%...)", first, sign);
    return phrase("(@%@)", first, phrase("%...%", sign, sign), expression());
}

const Node* Parser::new_expression() {
    take(2);
    const Node* placement = list_until("_", &Parser::expression);
    const Node* node = placement->first ? phrase("new (%) %", placement, type()) : phrase("new %", type());
    if (accept("E")) return node;
    return phrase("%@", node, accept("pi") ? expressions() : expression());
}

const Node* Parser::requirement() {
    if (accept("T")) return phrase("typename %", type());
    if (accept("Q")) return phrase("requires %", expression());
    expect("X");
    const Node* node = expression();
    if (accept("N")) node = phrase("{%} noexcept", node);
    return accept("R") ? phrase("{%} -> %", node, name().node) : node;
}

const Node* Parser::function_param() {
    if (accept("fpT")) return identifier("this");
    if (take(2) == "fL") {
        number();
        expect("p");
    }
    function_qualifiers();
    return as_primary(worded(Kind::Phrase, "{parm#$}", nullptr, ordinal() + 1));
}

const Node* Parser::literal() {
    expect("L");
    if (accept("_Z") || accept("Z")) {
        const Node* entity = encoding();
        expect("E");
        return entity;
    }
    const Node* of_type = type();
    bool is_negative = accept("n");
    std::string_view text = take(rest_.find('E'));
    expect("E");
    if (text.empty()) return of_type;
    const Node* value = is_negative ? phrase("-%", identifier(text)) : identifier(text);
    u32 letter = of_type->kind == Kind::Builtin ? of_type->number : 0;
    if (letter == 'b' && !is_negative && (text == "0" || text == "1")) return phrase(text == "1" ? "true" : "false");
    if (std::string_view form = suffixed_number(letter); !form.empty()) return phrase(form, value);
    // A floating-point value is mangled as its bytes, in hexadecimal.
    return phrase(is_one_of(static_cast<char>(letter), "defg") ? "(%)[%]" : "(%)%", of_type, value);
}

const Node* Parser::unresolved_name() {
    if (!is_digit(peek())) return base_unresolved_name(type());
    dialect_mattered_ = true;
    return base_unresolved_name(dialect_ == Dialect::Standard ? prefix(false) : type());
}

const Node* Parser::base_unresolved_name(const Node* scope) {
    const Node* node;
    if (accept("dn")) {
        node = phrase("~%", is_digit(peek()) ? source_name() : type());
    } else {
        accept("on");
        node = unqualified_name();
    }
    node = with_template_args(node);
    return scope ? make(Kind::Scoped, scope, node) : node;
}

}  // namespace offperf::demangle
