// C++ wraps a type around what it declares, as in `void (*name)(int)`. So each node is written in two halves,
// `before` and `after` that place. Only declarators have a second half.
#include "demangle/printer.hpp"

#include <utility>

namespace offperf::demangle {
namespace {

// Back references can double a name's length again and again.
constexpr size_t kMaxBytes = 4 << 20;
constexpr size_t kMaxSteps = 4 << 20;

constexpr u32 kWholePack = ~u32{0};

// Gives template parameters their meaning. A back reference to a parameter means the parameter in that position of
// whichever function it is printed in, so it cannot be settled while parsing.
struct Scope {
    const Node* arguments;  // In a lambda's signature, the declarations of its template parameters.
    const Scope* outer;
    bool is_lambda = false;
};

// A node with the circumstances in which it is printed.
struct Term {
    const Node* node;
    const Scope* scope = nullptr;
    u32 pack_index = kWholePack;

    const Node* operator->() const { return node; }
    Term with(const Node* other) const { return {other, scope, pack_index}; }
    Term within(const Scope* inner) const { return {node, inner, pack_index}; }
    Term first() const { return with(node->first); }
    Term second() const { return with(node->second); }
};

class Printer {
public:
    std::string text;

    void whole(Term term) {
        before(term);
        after(term);
    }

private:
    void step() {
        if (++steps_ > kMaxSteps || text.size() > kMaxBytes) throw Unreadable{};
    }
    char last() const { return text.empty() ? '\0' : text.back(); }

    // Null if the list is shorter.
    const Node* item(const Node* list, u32 index) {
        for (; list && index; --index, step()) list = list->second;
        return list ? list->first : nullptr;
    }
    u32 length(const Node* list) {
        u32 count = 0;
        for (; list && list->first; list = list->second, step()) ++count;
        return count;
    }

    // Replaces a template parameter with its argument.
    Term resolved(Term term) {
        while (term->kind == Kind::Parameter && !(term.scope && term.scope->is_lambda)) {
            const Node* argument = term.scope ? item(term.scope->arguments, term->number) : nullptr;
            if (argument && argument->kind == Kind::Pack && term.pack_index != kWholePack)
                argument = item(argument->first, term.pack_index);
            if (!argument) throw Unreadable{};
            term = {argument, term.scope->outer};
            step();
        }
        return term;
    }

    // What a pointer or reference leads to. A reference to a reference is one, and is && only if both are.
    Term target(Term term, u32& ampersands) {
        ampersands = term->number;
        Term inner = resolved(term.first());
        for (; term->kind == Kind::Reference && inner->kind == Kind::Reference; step()) {
            if (inner->number == 1) ampersands = 1;
            inner = resolved(inner.first());
        }
        return inner;
    }

    Kind unqualified_kind(Term term) {
        for (term = resolved(term); term->kind == Kind::Qualified; step()) term = resolved(term.first());
        return term->kind;
    }

    bool has_second_half(Term term) {
        for (;; term = term.first(), step()) {
            switch ((term = resolved(term))->kind) {
                case Kind::Signature:
                case Kind::Array: return true;
                case Kind::Pointer:
                case Kind::Reference:
                case Kind::MemberPointer:
                case Kind::Qualified: break;
                default: return false;
            }
        }
    }

    // `outer_qualifiers` will be written by the caller, so that `const T` does not repeat a const of T's.
    void before(Term term, u32 outer_qualifiers = 0) {
        Descent descent(depth_);
        step();
        term = resolved(term);
        switch (term->kind) {
            case Kind::Identifier:
            case Kind::Builtin: text += term->text; break;
            case Kind::Phrase: phrase(term); break;
            case Kind::List: list(term); break;
            case Kind::Pack: list(term.first()); break;
            case Kind::Scoped:
            case Kind::Local:
                whole(term.first());
                text += "::";
                whole(term.second());
                break;
            case Kind::Tagged:
                whole(term.first());
                text.append("[abi:").append(term->text) += ']';
                break;
            case Kind::Structor: text.append(term->text).append(term->first->text); break;
            case Kind::Conversion:
                text += "operator ";
                whole(term.first());
                break;
            case Kind::Lambda: lambda(term); break;
            case Kind::Template: specialization(term); break;
            case Kind::Parameter: lambda_parameter(term); break;
            case Kind::Expansion: expansion(term); break;
            case Kind::PackSize: pack_size(term); break;
            case Kind::Function: function(term); break;
            case Kind::Signature:
                if (!term->first) break;
                before(term.first());
                if (!has_second_half(term.first())) text += ' ';
                break;
            case Kind::Array: before(term.first(), outer_qualifiers); break;
            case Kind::Pointer:
            case Kind::Reference:
            case Kind::MemberPointer: open_indirection(term); break;
            case Kind::Qualified:
                before(term.first(), outer_qualifiers | term->number);
                // A function type takes no qualifier from a template that it is passed to.
                if (!(outer_qualifiers & term->number) && unqualified_kind(term) != Kind::Signature) text += term->text;
                break;
        }
    }

    void after(Term term, bool follows_bound = false) {
        Descent descent(depth_);
        term = resolved(term);
        switch (term->kind) {
            case Kind::Signature:
                text += '(';
                list(term.second());
                text += ')';
                if (term->third) whole(term.with(term->third));
                if (term->first) after(term.first());
                break;
            case Kind::Array:
                text += follows_bound ? "[" : " [";
                whole(term.second());
                text += ']';
                after(term.first(), true);
                break;
            case Kind::Pointer:
            case Kind::Reference:
            case Kind::MemberPointer: {
                u32 ampersands;
                Term inner = target(term, ampersands);
                if (Kind kind = unqualified_kind(inner); kind == Kind::Signature || kind == Kind::Array) text += ')';
                after(inner);
                break;
            }
            case Kind::Qualified: after(term.first(), follows_bound); break;
            default: break;
        }
    }

    void open_indirection(Term term) {
        u32 ampersands;
        Term inner = target(term, ampersands);
        before(inner);
        bool is_member = term->kind == Kind::MemberPointer;
        if (Kind kind = unqualified_kind(inner); kind == Kind::Array) {
            text += " (";
        } else if (kind == Kind::Signature) {
            text += last() == ' ' || (last() == '*' && !is_member) ? "(" : " (";
        } else if (is_member) {
            text += ' ';
        }
        if (is_member) whole(term.second());
        text += is_member ? "::*" : ampersands == 0 ? "*" : ampersands == 1 ? "&" : "&&";
    }

    void phrase(Term term) {
        const Node* children[] = {term->first, term->second, term->third};
        const Node** next = children;
        for (char letter : term->text) {
            if (letter == '%') whole(term.with(*next++));
            else if (letter == '@') operand(term.with(*next++));
            else if (letter == '$') text += std::to_string(term->number);
            else text += letter;
        }
    }

    void operand(Term term) {
        if (!term->is_primary) text += '(';
        whole(term);
        if (!term->is_primary) text += ')';
    }

    // As in GNU's spelling, an empty pack takes its comma away only at the end of a list.
    void list(Term term) {
        size_t end = text.size();
        for (const Node* cell = term.node; cell && cell->first; cell = cell->second) {
            if (cell != term.node) text += ", ";
            size_t start = text.size();
            whole(term.with(cell->first));
            if (text.size() > start) end = text.size();
        }
        if (end < text.size()) empty_pack_at_ = end;
        text.resize(end);
    }

    void specialization(Term term) {
        // The type that a conversion operator is named after is written in terms of the operator's own arguments.
        Scope own{term->second, term.scope};
        whole(last_component(term->first)->kind == Kind::Conversion ? term.first().within(&own) : term.first());
        text += last() == '<' ? " <" : "<";
        list(term.second());
        // GNU's spelling keeps > and > apart, unless an empty pack stands between them.
        text += last() == '>' && empty_pack_at_ != text.size() ? " >" : ">";
    }

    void function(Term term) {
        const Node* entity = declared_entity(term->first);
        Scope own{entity->second, term.scope};
        Term signature = entity->kind == Kind::Template ? Term{term->second, &own} : term.second();
        before(signature);
        whole(term.first());
        after(signature);
    }

    void lambda(Term term) {
        Scope own{term->second, term.scope, true};
        text += "{lambda";
        if (term->second->first) {
            text += '<';
            list(term.second().within(&own));
            text += '>';
        }
        text += '(';
        list(term.first().within(&own));
        text.append(")#").append(std::to_string(term->number)) += '}';
    }

    void lambda_parameter(Term term) {
        if (const Node* declaration = item(term.scope->arguments, term->number)) whole(term.with(declaration->second));
        else text.append("auto:").append(std::to_string(term->number + 1));
    }

    // The first pack that a pattern mentions and does not expand itself; null if there is none.
    const Node* find_pack(Term term) {
        if (!term.node || term->kind == Kind::Expansion || term->kind == Kind::Lambda) return nullptr;
        Descent descent(depth_);
        step();
        if (term->kind == Kind::Parameter) {
            const Node* argument = resolved({term.node, term.scope}).node;
            return argument->kind == Kind::Pack ? argument : nullptr;
        }
        for (const Node* child : {term->first, term->second, term->third})
            if (const Node* pack = find_pack(term.with(child))) return pack;
        return nullptr;
    }

    void expansion(Term term) {
        const Node* pack = find_pack(term.first());
        if (!pack) {
            operand(term.first());
            text += "...";
            return;
        }
        for (u32 index = 0, count = length(pack->first); index < count; ++index) {
            if (index) text += ", ";
            whole({term->first, term.scope, index});
        }
    }

    void pack_size(Term term) {
        u32 count = 0;
        for (const Node* cell = term->first; cell && cell->first; cell = cell->second, step()) {
            if (cell->first->kind != Kind::Expansion) {
                ++count;
            } else if (const Node* pack = find_pack(term.with(cell->first->first))) {
                count += length(pack->first);
            } else {
                text += "sizeof...(";
                whole(term.with(cell->first->first));
                text += ')';
                return;
            }
        }
        text += std::to_string(count);
    }

    size_t steps_ = 0;
    size_t empty_pack_at_ = 0;
    unsigned depth_ = 0;
};

}  // namespace

std::string print(const Node* symbol) {
    Printer printer;
    printer.whole({symbol});
    return std::move(printer.text);
}

}  // namespace offperf::demangle
