// hot_chain.js SECONDS: half of the time in a chain of functions, half in native code below it.
// Run with --no-turbo-inlining, because a perf map does not tell of inlined functions.
'use strict';
const crypto = require('crypto');

const block = Buffer.alloc(1 << 18);

function leaf(x) {
    for (let i = 0; i < 20000; i++)
        x = (x * 31 + i) | 0;
    return x;
}

function digest() {
    return crypto.createHash('md5').update(block).digest()[0];
}

function middle(x) {
    for (let i = 0; i < 10; i++)
        x = leaf(x);
    return x + digest();
}

function outer(x) {
    return middle(x) + 1;
}

function runFor(seconds) {
    const cpuSeconds = () => process.cpuUsage().user / 1e6;
    for (let x = 0, end = cpuSeconds() + seconds; cpuSeconds() < end;)
        x = outer(x);
}

runFor(0.3);
console.log('warm');
runFor(Number(process.argv[2]));
