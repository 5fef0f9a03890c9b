// GCC describes the lambda's class, and so its operator, before the calls that are inlined into `arrange`.
#include <algorithm>
#include <vector>

__attribute__((noinline)) void arrange(std::vector<long>& values) {
    std::sort(values.begin(), values.end(), [](long a, long b) { return a % 1000 < b % 1000; });
}

int main(int count, char**) {
    std::vector<long> values(count);
    arrange(values);
    return values[0];
}
