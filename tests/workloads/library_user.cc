// Never run. Compiling it takes g++ through the parser, templates, the optimizer and debug info.
#include <algorithm>
#include <filesystem>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <variant>

template <class T> static size_t count(const std::string &key)
{
    std::map<std::string, std::vector<T>> lists;
    std::unordered_map<T, std::set<T>> sets;
    sets[T(1)].insert(T(2));
    lists[key].push_back(T(3));
    std::stable_sort(lists[key].begin(), lists[key].end());
    std::ostringstream text;
    text << lists.size();
    return text.str().size() + sets.size();
}

int main(int argc, char **argv)
{
    std::mt19937 random(argc);
    std::vector<std::tuple<std::string, double>> files;
    for (const auto &entry : std::filesystem::directory_iterator(argv[1]))
        files.emplace_back(entry.path().string(), std::normal_distribution<>()(random));
    std::sort(files.begin(), files.end());

    std::variant<int, double, char> value = argc;
    auto counted = std::async([&] {
        return std::visit([&](auto held) { return count<decltype(held)>(argv[0]); }, value);
    });
    return std::regex_match(argv[2], std::regex(argv[1])) + counted.get();
}
