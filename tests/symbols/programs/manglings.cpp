// Makes a compiler mangle the corners of the language: declarators, packs, lambdas, operators and expressions.
#include <cstddef>

namespace zoo {
struct Cage {
    int size;
    int feed(int) const&;
    void clean() volatile&& {}
    template <class T> operator T*() const { return nullptr; }
    template <class T> bool operator<(T) { return true; }
    int operator[](long) { return 0; }
    void* operator new[](std::size_t) noexcept { return nullptr; }
    struct { void open() {} } door;
};
struct Left { virtual Left* twin(); virtual ~Left(); };
struct Right { virtual Right* twin(); virtual ~Right(); };
struct Both : Left, virtual Right { Both* twin() override; ~Both() override; };
Both* Both::twin() { return this; }
Both::~Both() {}
struct [[gnu::abi_tag("v2")]] Tagged { Tagged(); };
Tagged::Tagged() {}
enum class Colour { red = -2 };
using Lanes = float __attribute__((vector_size(16)));
int operator""_km(unsigned long long) { return 0; }
thread_local int visits = Cage().size + 1_km;

void declarators(int (*)[3][4], int (&)[2], void (*(*)(int))(char), void (*(&)[2])(), char* (*)(long, ...)) {}
void members(int Cage::*, int (Cage::*)(int) const&, void (*)() noexcept, int (Cage::**)[2]) {}
void builtins(char8_t, char16_t, wchar_t, __int128, long double, decltype(nullptr), Lanes, const volatile int*) {}

template <class T> void (*returns_function(T))(int) { return nullptr; }
template <class T> T (&returns_array(T (&array)[2]))[2] { return array; }
template <class T> void constant(const T&) {}
template <class... T> struct Pack {};
template <class... T> void forward(T&&...) {}
template <class... T> Pack<Pack<T>...> nest(Pack<T...>, Pack<Pack<int>, T...>) { return {}; }
template <auto... V> void values() {}
template <template <class...> class C> void holder(C<int>) {}
template <int N> void bound(char (*)[N * 2 + 1]) {}
template <class T> auto arithmetic(T a, T b) -> decltype(a > b ? -a : (b << 1) % ++a + b--) { return a; }
template <class T> auto member(T a) -> decltype(a.size + (&a)->size + a[1]) { return 0; }
template <class T> auto casts(T a) -> decltype(static_cast<long>(a) + (char)a + sizeof(T) + sizeof a + T{1}) { return 0; }
template <class T> auto create(T a) -> decltype(new T(a)) { return nullptr; }
template <class T> auto destroy(T* a) -> decltype(delete a) {}
template <class... T> auto folds(T... a) -> decltype((a + ...) + (1 * ... * a) + sizeof...(T)) { return 0; }
template <class... T> auto call(T... a) -> decltype(forward(a...)) {}
template <class T> struct Trait { static constexpr int value = 1; };
template <class T> Trait<char[Trait<T>::value]> dependent(T) { return {}; }

inline int local(int (*callback)() = [] { return 1; }) {
    static int once = callback();
    struct Inner { ~Inner() {} } inner;
    return [](auto a, auto&... b) { return a; }(once, once);
}

void use(Cage cage) {
    int pair[2];
    const int fixed = local();
    static_cast<Cage&&>(cage).clean();
    cage.door.open();
    char* converted = cage;
    (void)(cage < 1), (void)new Cage[1];
    returns_function(1), returns_array(pair), constant<const int>(1), constant(pair), constant("text");
    forward(), forward(fixed, 1, converted, use), nest(Pack<>{}, {}), nest(Pack<int, char>{}, {});
    values<1, -1L, 2U, 3ULL, 'a', true, Colour::red, nullptr, &Cage::size, &use>();
    holder(Pack<int>{}), bound<2>(nullptr), arithmetic(1, 2), member(cage), casts(1), destroy(create(1));
    folds(1, 2), call(1, 'a'), dependent(1);
}
}  // namespace zoo
