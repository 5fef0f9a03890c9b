// What a mangled C++ name says, between the parser and the printer. A back reference shares the node that it names,
// so the tree stays as small as the mangled name however long its text is.
#pragma once

#include <string_view>

#include "common/cursor.hpp"

namespace offperf::demangle {

enum class Kind : u8 {
    Identifier,     // text
    Builtin,        // text; `number` is its letter in the mangling, if it has just one
    Phrase,         // text, in which % is the next child, @ the same as an operand, and $ is `number`
    List,           // first, and the rest of the list in second; no children when empty
    Scoped,         // first::second
    Local,          // second, declared inside the function first
    Tagged,         // first[abi:text]
    Structor,       // text (nothing or ~) and the class's name in first
    Conversion,     // operator first
    Lambda,         // parameters in first, declared template parameters in second; the number-th of its scope
    Template,       // first<second>
    Parameter,      // the number-th argument of the function template that is being printed
    Pack,           // a template argument that is the list first
    Expansion,      // first, once for each element of the pack that it mentions
    PackSize,       // sizeof...(first)
    Function,       // the name first with the Signature second
    Signature,      // returns first (if told), takes second, and ends with the phrase third (if any)
    Array,          // first [second]
    Pointer,        // first*
    Reference,      // first&, or first&& if `number` is 2
    MemberPointer,  // first second::*
    Qualified,      // first and text; `number` is a bit that tells const, volatile and restrict apart
};

struct Node {
    Kind kind;
    bool is_primary = false;  // Needs no parentheses as an operand.
    u32 number = 0;
    std::string_view text;
    const Node* first = nullptr;
    const Node* second = nullptr;
    const Node* third = nullptr;
};

// The name breaks the grammar, or a limit.
struct Unreadable {};

// Counts one level of recursion for as long as it lives, so that no name can exhaust the stack.
class Descent {
public:
    explicit Descent(unsigned& depth) : depth_(depth) {
        if (depth_ == kMaxDepth) throw Unreadable{};
        ++depth_;
    }
    ~Descent() { --depth_; }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;

private:
    static constexpr unsigned kMaxDepth = 1024;
    unsigned& depth_;
};

// The innermost part of a name: g<int> of f()::g<int>.
inline const Node* declared_entity(const Node* name) {
    while (name->kind == Kind::Local) name = name->second;
    return name;
}

// The last component of a name: f of A::f[abi:x].
inline const Node* last_component(const Node* name) {
    while (name->kind == Kind::Scoped || name->kind == Kind::Tagged)
        name = name->kind == Kind::Scoped ? name->second : name->first;
    return name;
}

}  // namespace offperf::demangle
