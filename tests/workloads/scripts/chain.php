<?php
// Known call chains. While one runs, the thread has its name. A short round comes first, in which
// smolder reads the files. Each line that a test looks for ends in a comment.

namespace Shop;

function phase(string $name): void
{
    file_put_contents('/proc/thread-self/comm', $GLOBALS['warming'] ? 'warming' : $name);
}

function deadline(): float
{
    return microtime(true) + ($GLOBALS['warming'] ? 0.03 : 0.12) * (getenv('SLOWNESS') ?: 1);
}

function spin(string $name): int
{
    phase($name);
    for ($sum = 0, $end = deadline(); microtime(true) < $end;) {
        for ($i = 0; $i < 20000; $i++) { $sum = ($sum + $i * $i) % 1000003; } // spin
    }
    phase('between');
    return $sum;
}

class Cart
{
    public function total(): array
    {
        $price = function (int $item): int { // closure begins
            return spin('callback') + $item; // closure
        };
        return array_map($price, [1]); // total
    }

    public static function items(): \Generator
    {
        yield spin('generator'); // items
    }

    public static function shelf(): \Generator
    {
        yield from self::items();
    }

    public static function store(): \Generator
    {
        yield from self::shelf();
    }
}

function browse(): void
{
    foreach (Cart::store() as $item) {
        continue;
    }
}

function in_fiber(): void
{
    \Fiber::suspend();
    spin('fiber');
}

function outer_fiber(): void
{
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    $fiber->resume();
}

function compare(int $a, int $b): int
{
    return $a <=> $b;
}

function sort_often(): void
{
    $numbers = range(1, 2000);
    phase('often');
    for ($end = deadline(); microtime(true) < $end; shuffle($numbers)) {
        usort($numbers, 'Shop\compare');
    }
    phase('between');
}

function search(): void
{
    $text = str_repeat('lorem ipsum dolor ', 5000);
    phase('regexp');
    for ($end = deadline(); microtime(true) < $end;) {
        preg_match('/(\w+) (\w+) \1\d/', $text);
    }
    phase('between');
}

function nap(): void
{
    phase('nap');
    echo "started\n";
    usleep((int) (getenv('NAP') * 1e6));
}

if (ini_get('opcache.enable_cli') && (opcache_get_status()['jit']['on'] ?? false)) {
    echo "jit\n";
}
foreach ([true, false] as $warming) {
    (new Cart())->total();
    browse();
    if (PHP_VERSION_ID >= 80100) {
        (new \Fiber('Shop\outer_fiber'))->start();
    }
    sort_often();
    search();
    usleep($warming ? 300000 : 0);
}
nap();
