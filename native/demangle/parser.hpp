// Reads the grammar of the Itanium C++ ABI by recursive descent. Its rules are in names.cpp, types.cpp and
// expressions.cpp, under the ABI's names for them. Each throws Unreadable on input that it does not match.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "demangle/tree.hpp"

namespace offperf::demangle {

// GCC writes A::x in an expression as sr1A1x, and the ABI as sr1AE1x. Only the rest of a name tells which it uses.
enum class Dialect { Standard, OldGcc };

struct Operator {
    std::string_view code;
    std::string_view spelling;
    unsigned operands;  // 0 for those with a grammar of their own.
};

// Null if there is none with this two-letter code.
const Operator* find_operator(std::string_view code);

class Parser {
public:
    Parser(std::string_view mangled, Dialect dialect) : rest_(mangled), dialect_(dialect) {}

    // The tree lives as long as the parser and the mangled text.
    const Node* symbol();
    bool dialect_mattered() const { return dialect_mattered_; }

private:
    using Rule = const Node* (Parser::*)();
    struct Name {
        const Node* node;
        const Node* qualifiers = nullptr;  // Those of a member function, as in " const &".
    };

    const Node* encoding(bool shows_return_type = true);
    const Node* special_name();
    void call_offset();
    const Node* clone_suffix(const Node* function);
    Name name();
    Name nested_name();
    Name local_name();
    const Node* prefix(bool is_substitutable);
    const Node* unqualified_name();
    const Node* source_name();
    const Node* operator_name();
    const Node* structor_name();
    const Node* closure_name();
    const Node* abi_tags(const Node* name);
    void discriminator();
    const Node* substitution();
    const Node* standard_abbreviation();

    const Node* type();
    const Node* builtin_type();
    const Node* compound_type();
    const Node* extended_type();
    const Node* qualified_type();
    const Node* function_qualifiers();
    const Node* ref_qualifier(const Node* qualifiers);
    const Node* function_type();
    const Node* parameter_types();
    const Node* array_type();
    const Node* template_param();
    bool at_template_param_decl() const;
    const Node* template_param_decl(u32 position);
    const Node* with_template_args(const Node* name);
    const Node* template_arg();
    void skip_constraint();

    const Node* expression();
    const Node* keyword_expression();
    const Node* operator_expression();
    const Node* fold_expression();
    const Node* new_expression();
    const Node* requirement();
    const Node* function_param();
    const Node* literal();
    const Node* unresolved_name();
    const Node* base_unresolved_name(const Node* scope = nullptr);

    static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
    static bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
    static bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != letters.npos; }

    char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
    bool at(std::string_view code) const { return rest_.substr(0, code.size()) == code; }
    bool accept(std::string_view code) {
        if (!at(code)) return false;
        rest_.remove_prefix(code.size());
        return true;
    }
    void expect(std::string_view code) {
        if (!accept(code)) throw Unreadable{};
    }
    std::string_view take(size_t size) {
        if (size > rest_.size()) throw Unreadable{};
        std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    std::string_view digits() {
        size_t size = 0;
        while (is_digit(peek(size))) ++size;
        return take(size);
    }
    u32 number() {
        std::string_view text = digits();
        if (text.empty() || text.size() > 9) throw Unreadable{};
        u32 value = 0;
        for (char digit : text) value = value * 10 + static_cast<u32>(digit - '0');
        return value;
    }
    // _ is 0, 0_ is 1, and so on.
    u32 ordinal() {
        u32 value = peek() == '_' ? 0 : number() + 1;
        expect("_");
        return value;
    }

    Node* make(Kind kind, const Node* first = nullptr, const Node* second = nullptr, const Node* third = nullptr) {
        bool is_primary = kind == Kind::Identifier || kind == Kind::Scoped;
        return &nodes_.emplace_back(Node{kind, is_primary, 0, {}, first, second, third});
    }
    Node* worded(Kind kind, std::string_view text, const Node* first = nullptr, u32 number = 0) {
        Node* node = make(kind, first);
        node->text = text;
        node->number = number;
        return node;
    }
    Node* identifier(std::string_view text) { return worded(Kind::Identifier, text); }
    // C++ evaluates arguments in any order, so no call may parse more than one of its own.
    Node* phrase(std::string_view text, const Node* first = nullptr, const Node* second = nullptr,
                 const Node* third = nullptr) {
        Node* node = make(Kind::Phrase, first, second, third);
        node->text = text;
        return node;
    }
    // A phrase whose children are parsed by these rules, in order.
    Node* phrase_of(std::string_view text, Rule first, Rule second = nullptr, Rule third = nullptr) {
        Node* node = phrase(text, (this->*first)());
        if (second) node->second = (this->*second)();
        if (third) node->third = (this->*third)();
        return node;
    }
    template <class More, class Item>
    const Node* list_while(More more, Item item) {
        Node* head = make(Kind::List);
        for (Node* tail = head; more();) {
            if (tail->first) {
                Node* next = make(Kind::List);
                tail->second = next;
                tail = next;
            }
            tail->first = item();
        }
        return head;
    }
    const Node* list_until(std::string_view end, Rule item) {
        return list_while([&] { return !accept(end); }, [&] { return (this->*item)(); });
    }
    const Node* expressions() { return list_until("E", &Parser::expression); }
    const Node* template_args() { return list_until("E", &Parser::template_arg); }
    const Node* remember(const Node* node) { return substitutions_.emplace_back(node); }

    std::string_view rest_;
    Dialect dialect_;
    bool dialect_mattered_ = false;
    bool in_conversion_ = false;
    unsigned depth_ = 0;
    const Node* class_name_ = nullptr;  // What a constructor or destructor at this point would be called.
    std::deque<Node> nodes_;
    std::vector<const Node*> substitutions_;
};

}  // namespace offperf::demangle
