/* Two fibers of Boost.Context that switch often. */
#include <boost/context/fiber.hpp>

using boost::context::fiber;

static volatile unsigned total;

static fiber count(fiber &&caller)
{
    for (;;) {
        for (unsigned i = 0; i < 100; i++)
            total += i;
        caller = std::move(caller).resume();
    }
}

int main()
{
    fiber fibers[] = {fiber(count), fiber(count)};
    for (int round = 0; round < 2000000; round++)
        fibers[round % 2] = std::move(fibers[round % 2]).resume();
}
