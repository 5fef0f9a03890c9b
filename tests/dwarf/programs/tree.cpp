#include <map>

int unused_template_user(int key) {
    std::map<int, int> discarded{{key, key}};
    return discarded.rbegin()->second + discarded.erase(key);
}

template <class Visit>
__attribute__((noinline)) void repeat(int count, Visit* visit) {
    while (count--) (*visit)(count);
}

int main(int count, char**) {
    std::map<long, long> squares;
    auto add = [&](long key) __attribute__((noinline)) { squares[key * 7919 % 1000] += key * key; };
    repeat(count * 100000, &add);
    squares.erase(count);
    return squares.empty();
}
