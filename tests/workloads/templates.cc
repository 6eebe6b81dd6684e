// Spends its time in std::sort over nested templates, for SECONDS of CPU.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <utility>
#include <vector>

namespace shop
{

template <typename Key, typename Value> struct Shelf {
    std::vector<std::pair<Key, std::vector<Value>>> items;

    __attribute__((noinline)) void shuffle_and_sort()
    {
        for (auto &item : items)
            item.first = std::rand();
        std::sort(items.begin(), items.end(),
                  [](const auto &a, const auto &b) { return a.first < b.first; });
    }
};

} // namespace shop

int main(int argc, char **argv)
{
    shop::Shelf<int, std::pair<long, double>> shelf;
    shelf.items.resize(10000);
    while (argc > 1 && std::clock() < std::atof(argv[1]) * CLOCKS_PER_SEC)
        shelf.shuffle_and_sort();
}
