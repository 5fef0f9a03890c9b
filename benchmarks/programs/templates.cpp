// One unit of a large library: much template code, and so much DWARF. Each linked copy registers its own work.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>

extern "C" void register_work(long (*work)());

static long work() {
    std::ostringstream text;
    for (int number = 0; number < 200; ++number) text << "key" << number * 7919 % 101 << '=' << number << ' ';
    const std::string pairs = text.str();
    const std::regex pattern(R"((\w+)=(\d+))");
    std::map<std::string, std::vector<long>> ordered;
    for (std::sregex_iterator match(pairs.begin(), pairs.end(), pattern), end; match != end; ++match)
        ordered[(*match)[1]].push_back(std::stol((*match)[2]));
    std::unordered_map<long, std::string> largest;
    for (auto& [key, values] : ordered) {
        std::sort(values.begin(), values.end(), std::greater<>());
        largest[values.front()] = key;
    }
    return largest.size();
}

static const bool registered = (register_work(work), true);
