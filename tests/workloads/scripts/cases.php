<?php
// cases.php CASE ARGUMENT runs the function of that name. The damage is for PHP 7.4 to 8.4.

function work(string $name, float $seconds = 0.15): void
{
    file_put_contents('/proc/thread-self/comm', $name);
    for ($end = microtime(true) + $seconds; microtime(true) < $end;) {
        for ($i = 0; $i < 20000; $i++);
    }
    file_put_contents('/proc/thread-self/comm', 'rest');
}

function job(string $number): void
{
    eval("function job_$number() { work('job_$number', 0.04); } job_$number();");
}

function dive(int $depth): void
{
    $depth ? dive($depth - 1) : work('work');
}

function switch_often(): void
{
    $fiber = new Fiber(function () { for (;;) Fiber::suspend(); });
    file_put_contents('/proc/thread-self/comm', 'work');
    for ($fiber->start(), $end = microtime(true) + 0.2; microtime(true) < $end;) $fiber->resume();
    file_put_contents('/proc/thread-self/comm', 'rest');
}

// Damages its caller's frame, and so can never return.
function spoil(string $part): void
{
    $c = FFI::cdef('extern void **executor_globals[62]; void _exit(int);');
    $victim = FFI::cast('void **', $c->executor_globals[61][6]);
    $words = FFI::cast('uintptr_t *', $victim);
    if ($part == 'cycle') {
        $victim[6] = $victim;
    } else {
        $words[['code' => 3, 'caller' => 6][$part]] = 16;
    }
    work('work');
    $c->_exit(0);
}

function victim(string $part): void
{
    spoil($part);
}

function garbage(string $part): void
{
    victim($part);
}

function warm(): void
{
    work('start', 0.03);
    usleep(300000);
}

$argv[1] == 'job' || warm();
$argv[1]($argv[2]);
